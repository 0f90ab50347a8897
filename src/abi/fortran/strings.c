/* The procedures whose strings come with a length that the program states. Fortran's lengths do not count a
 * terminator, and C's do. Any thread may enter. */
#include "bodies.h"

/* C's room for a string of which Fortran wants `wanted` characters. A bad length is left for C to refuse. */
static int room_for(int wanted)
{
    return wanted <= 0 ? wanted : wanted < STRING_ROOM ? wanted + 1 : STRING_ROOM;
}

int fortran_Info_get(__typeof__(PMPI_Info_get) *call, const int *info, const char *key, const int *valuelen,
                     char *value, int *flag, size_t key_length, size_t value_length)
{
    char near[NEAR_ELEMENTS], found[STRING_ROOM] = "";
    char *c_key = string_take(near, key, key_length, true);
    if (!c_key)
        return refuse_memory(OBJECT_NONE, 0, "PMPI_Info_get");
    const int error = call(integer_handle(*info), c_key,
                           *valuelen < STRING_ROOM ? *valuelen : STRING_ROOM - 1, found, flag);
    if (!error && *flag)
        string_store(value, value_length, found);
    array_give_back(c_key, near);
    return error;
}

int fortran_Info_get_string(__typeof__(PMPI_Info_get_string) *call, const int *info, const char *key,
                            int *buflen, char *value, int *flag, size_t key_length, size_t value_length)
{
    char near[NEAR_ELEMENTS], found[STRING_ROOM] = "";
    char *c_key = string_take(near, key, key_length, true);
    if (!c_key)
        return refuse_memory(OBJECT_NONE, 0, "PMPI_Info_get_string");
    int room = room_for(*buflen);
    const int error = call(integer_handle(*info), c_key, &room, found, flag);
    if (!error && *flag) {
        if (*buflen)
            string_store(value, value_length, found);
        *buflen = room - 1;
    }
    array_give_back(c_key, near);
    return error;
}

int fortran_Session_get_nth_pset(__typeof__(PMPI_Session_get_nth_pset) *call, const int *session,
                                 const int *info, const int *n, int *pset_len, char *pset_name,
                                 size_t pset_name_length)
{
    char found[STRING_ROOM] = "";
    int room = room_for(*pset_len);
    const int error = call(integer_handle(*session), integer_handle(*info), *n, &room, found);
    if (error)
        return error;
    if (*pset_len)
        string_store(pset_name, pset_name_length, found);
    *pset_len = room - 1;
    return MPI_SUCCESS;
}
