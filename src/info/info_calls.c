/* The MPI_Info_* entry points. */
#include "src/info/info.h"

#include <stdio.h>
#include <string.h>

static int check_object(MPI_Info handle, Info **info)
{
    const int error = info_check(handle, info);
    return error || *info ? error : error_new(MPI_ERR_INFO, "info is MPI_INFO_NULL");
}

static int check_object_and_key(MPI_Info handle, const char *key, Info **info)
{
    const int error = check_object(handle, info);
    if (error)
        return error;
    if (!key || !*key)
        return error_new(MPI_ERR_INFO_KEY, "key is %s", key ? "empty" : "NULL");
    if (strlen(key) >= MPI_MAX_INFO_KEY)
        return error_new(MPI_ERR_INFO_KEY, "key has %zu characters, and the limit is %d", strlen(key),
                         MPI_MAX_INFO_KEY - 1);
    return MPI_SUCCESS;
}

/* Stores what fits of the value in `room` bytes, and its full length. Without the key it only sets *flag. */
static int get_value(MPI_Info handle, const char *key, size_t room, char *value, int *length, int *flag)
{
    Info *info;
    const int error = check_object_and_key(handle, key, &info);
    if (error)
        return error;
    if (!flag || (room && !value))
        return error_null(flag ? "value" : "flag");
    char found[MPI_MAX_INFO_VAL + 1];
    *flag = info_get(info, key, found, sizeof found);
    if (*flag)
        *length = snprintf(value, size_min(room, sizeof found), "%s", found);
    return MPI_SUCCESS;
}

static int check_length(int length, const char *argument)
{
    return length < 0 ? error_new(MPI_ERR_ARG, "%s is %d, which is negative", argument, length) : MPI_SUCCESS;
}

int PMPI_Info_create(MPI_Info *info)
{
    return error_raise(info ? info_finish(info_new(), info) : error_null("info"), __func__);
}
MPI_ALIAS(MPI_Info_create);

int PMPI_Info_dup(MPI_Info info, MPI_Info *newinfo)
{
    Info *from;
    const int error = newinfo ? check_object(info, &from) : error_null("newinfo");
    if (error)
        return error_raise(error, __func__);
    Info *copy = info_new();
    info_put_all(copy, from);
    return error_raise(info_finish(copy, newinfo), __func__);
}
MPI_ALIAS(MPI_Info_dup);

int PMPI_Info_free(MPI_Info *info)
{
    Info *found;
    const int error = info ? check_object(*info, &found) : error_null("info");
    if (error)
        return error_raise(error, __func__);
    if (found == &info_env)
        return error_raise(error_new(MPI_ERR_INFO, "info is MPI_INFO_ENV, which cannot be freed"), __func__);
    info_free(found);
    *info = MPI_INFO_NULL;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Info_free);

int PMPI_Info_set(MPI_Info info, const char *key, const char *value)
{
    Info *found;
    int error = check_object_and_key(info, key, &found);
    if (!error && !value)
        error = error_new(MPI_ERR_INFO_VALUE, "value is NULL");
    if (!error && strlen(value) > MPI_MAX_INFO_VAL)
        error = error_new(MPI_ERR_INFO_VALUE, "value has %zu characters, and the limit is %d", strlen(value),
                          MPI_MAX_INFO_VAL);
    return error_raise(error ? error : info_set(found, key, value), __func__);
}
MPI_ALIAS(MPI_Info_set);

int PMPI_Info_delete(MPI_Info info, const char *key)
{
    Info *found;
    int error = check_object_and_key(info, key, &found);
    if (!error && !info_remove(found, key))
        error = error_new(MPI_ERR_INFO_NOKEY, "key is '%s', which is not set", key);
    return error_raise(error, __func__);
}
MPI_ALIAS(MPI_Info_delete);

int PMPI_Info_get(MPI_Info info, const char *key, int valuelen, char *value, int *flag)
{
    int length;
    const int error = check_length(valuelen, "valuelen");
    return error_raise(error ? error : get_value(info, key, (size_t)valuelen + 1, value, &length, flag),
                       __func__);
}
MPI_ALIAS(MPI_Info_get);

int PMPI_Info_get_string(MPI_Info info, const char *key, int *buflen, char *value, int *flag)
{
    int error = buflen ? check_length(*buflen, "buflen") : error_null("buflen");
    if (!error)
        error = get_value(info, key, (size_t)*buflen, value, buflen, flag);
    if (!error && *flag)
        ++*buflen; /* which counts the terminator */
    return error_raise(error, __func__);
}
MPI_ALIAS(MPI_Info_get_string);

int PMPI_Info_get_valuelen(MPI_Info info, const char *key, int *valuelen, int *flag)
{
    return error_raise(valuelen ? get_value(info, key, 0, NULL, valuelen, flag) : error_null("valuelen"),
                       __func__);
}
MPI_ALIAS(MPI_Info_get_valuelen);

int PMPI_Info_get_nkeys(MPI_Info info, int *nkeys)
{
    Info *found;
    const int error = nkeys ? check_object(info, &found) : error_null("nkeys");
    if (!error)
        *nkeys = info_count(found);
    return error_raise(error, __func__);
}
MPI_ALIAS(MPI_Info_get_nkeys);

int PMPI_Info_get_nthkey(MPI_Info info, int n, char *key)
{
    Info *found;
    int error = key ? check_object(info, &found) : error_null("key");
    if (!error && !info_key(found, n, key))
        error = error_new(MPI_ERR_ARG, "n is %d, and info has %d keys", n, info_count(found));
    return error_raise(error, __func__);
}
MPI_ALIAS(MPI_Info_get_nthkey);
