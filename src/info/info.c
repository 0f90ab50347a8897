/* Info objects. Each has a plain mutex,
 * because threads may share one before the library's locks work. */
#include "src/info/info.h"

#include "endpoints/base/memory.h"
#include "src/info/pairs.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { PAIRS_OF_SMALL_INFO = 4 };

struct Info {
    Object object;
    pthread_mutex_t mutex;
    Pairs pairs;
    bool incomplete; /* an info_put found no memory */
};

Info info_env = {.mutex = PTHREAD_MUTEX_INITIALIZER};

__attribute__((constructor)) static void predefine_info(void)
{
    object_predefine(&info_env.object, OBJECT_INFO, MPI_INFO_ENV);
}

int info_check(MPI_Info handle, Info **info)
{
    *info = object_from(handle, OBJECT_INFO);
    if (*info || handle == MPI_INFO_NULL)
        return MPI_SUCCESS;
    return error_new(MPI_ERR_INFO, "info is %p, which is not an info object", (void *)handle);
}

static void info_lock(const Info *info)
{
    pthread_mutex_lock((pthread_mutex_t *)&info->mutex);
}

static void info_unlock(const Info *info)
{
    pthread_mutex_unlock((pthread_mutex_t *)&info->mutex);
}

bool info_get(const Info *info, const char *key, char *value, size_t size)
{
    if (!info)
        return false;
    info_lock(info);
    const char *found = pairs_find(&info->pairs, key);
    if (found)
        snprintf(value, size, "%s", found);
    info_unlock(info);
    return found;
}

bool info_get_choice(const Info *info, const char *key, const char *choices, int *index)
{
    char value[MPI_MAX_INFO_VAL + 1];
    if (!info_get(info, key, value, sizeof value))
        return false;
    for (int i = 0; *choices; i++) {
        const size_t length = strcspn(choices, "|");
        if (text_is_part(value, choices, length)) {
            *index = i;
            return true;
        }
        choices += length + (choices[length] == '|');
    }
    return false;
}

bool info_get_bool(const Info *info, const char *key, bool *value)
{
    int index;
    if (!info_get_choice(info, key, "false|true", &index))
        return false;
    *value = index;
    return true;
}

bool info_get_number(const Info *info, const char *key, int64_t *value)
{
    char text[MPI_MAX_INFO_VAL + 1], *end;
    if (!info_get(info, key, text, sizeof text))
        return false;
    errno = 0;
    const long long number = strtoll(text, &end, 10);
    if (errno || end == text || *text_skip_spaces(end))
        return false;
    *value = number;
    return true;
}

int info_count(const Info *info)
{
    if (!info)
        return 0;
    info_lock(info);
    const int count = info->pairs.count;
    info_unlock(info);
    return count;
}

bool info_key(const Info *info, int index, char key[MPI_MAX_INFO_KEY + 1])
{
    if (!info)
        return false;
    info_lock(info);
    const bool found = index >= 0 && index < info->pairs.count;
    if (found)
        snprintf(key, MPI_MAX_INFO_KEY, "%s", pairs_key(&info->pairs, index));
    info_unlock(info);
    return found;
}

static void info_destroy(Object *object)
{
    Info *info = (Info *)object;
    pairs_clear(&info->pairs);
    free(info);
}

Info *info_new(void)
{
    Info *info = memory_alloc(sizeof *info);
    if (info) {
        *info = (Info){.mutex = PTHREAD_MUTEX_INITIALIZER};
        object_init(&info->object, OBJECT_INFO, info_destroy);
    }
    return info;
}

void info_free(Info *info)
{
    if (!info)
        return;
    /* The pairs tell the heap of themselves. Only an object with few of them is sure to be small. */
    object_weigh(&info->object, sizeof *info, info_count(info) <= PAIRS_OF_SMALL_INFO);
    object_release(&info->object);
}

static bool store_locked(Info *info, const char *key, const char *value)
{
    return pairs_set(&info->pairs, key, value, MPI_MAX_INFO_VAL);
}

int info_set(Info *info, const char *key, const char *value)
{
    info_lock(info);
    const bool stored = store_locked(info, key, value);
    info_unlock(info);
    return stored ? MPI_SUCCESS : error_no_memory();
}

bool info_remove(Info *info, const char *key)
{
    info_lock(info);
    const bool found = pairs_remove(&info->pairs, key);
    info_unlock(info);
    return found;
}

void info_put(Info *info, const char *key, const char *value)
{
    if (!info)
        return;
    info_lock(info);
    info->incomplete |= !store_locked(info, key, value);
    info_unlock(info);
}

void info_put_bool(Info *info, const char *key, bool value)
{
    info_put(info, key, value ? "true" : "false");
}

void info_put_number(Info *info, const char *key, int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%lld", (long long)value);
    info_put(info, key, text);
}

void info_put_all(Info *info, const Info *from)
{
    if (!info || !from)
        return;
    info_lock(from);
    for (int i = 0; i < from->pairs.count; i++) {
        const char *key = pairs_key(&from->pairs, i);
        info->incomplete |= !store_locked(info, key, pairs_value_of(key));
    }
    info_unlock(from);
}

int info_finish(Info *info, MPI_Info *handle)
{
    if (handle && info && !info->incomplete) {
        *handle = object_handle(&info->object);
        return MPI_SUCCESS;
    }
    info_free(info);
    return handle ? error_no_memory() : error_null("the pointer for the new info");
}
