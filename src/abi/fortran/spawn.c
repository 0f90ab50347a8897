/* Spawning, whose commands and arguments are arrays of strings that only the root may read. Any thread may
 * enter. */
#include "bodies.h"

#include <string.h>

static void strings_free(char **strings)
{
    for (char **string = strings; string && *string; string++)
        free(*string);
    free(strings);
}

/* A list that ends with NULL, of `count` strings that lie `stride` strings apart. NULL without memory. */
static char **strings_take(const char *first, size_t length, size_t stride, size_t count)
{
    char **strings = calloc(count + 1, sizeof *strings);
    for (size_t i = 0; strings && i < count; i++) {
        const char *text = first + i * stride * length;
        const size_t used = string_bounds(&text, length, true);
        if (!(strings[i] = strndup(text, used))) {
            strings_free(strings);
            return NULL;
        }
    }
    return strings;
}

/* A command's arguments end at a blank one. */
static char **arguments_take(const char *first, size_t length, size_t stride, bool wanted)
{
    const bool special = first == strand_special_.argv_null || first == strand_special_.argvs_null;
    size_t count = 0;
    for (const char *text = first; wanted && !special && string_bounds(&text, length, false);
         text += stride * length)
        count++;
    return strings_take(first, length, stride, count);
}

static int *codes_in(int *codes)
{
    return codes == &strand_special_.errcodes_ignore ? MPI_ERRCODES_IGNORE : codes;
}

int fortran_Comm_spawn(__typeof__(PMPI_Comm_spawn) *call, const char *command, const char *argv,
                       const int *maxprocs, const int *info, const int *root, const int *comm, int *intercomm,
                       int *array_of_errcodes, size_t command_length, size_t argv_length)
{
    const int at_root = strand_count_at_root(integer_handle(*comm), *root, 1);
    char **commands = strings_take(command, command_length, 1, (size_t)at_root);
    char **arguments = arguments_take(argv, argv_length, 1, at_root);
    MPI_Comm made = NULL;
    const int error = commands && arguments
                          ? call(commands[0], arguments, *maxprocs, integer_handle(*info), *root,
                                 integer_handle(*comm), &made, codes_in(array_of_errcodes))
                          : refuse_memory(OBJECT_COMM, *comm, "PMPI_Comm_spawn");
    if (made)
        *intercomm = integer_of(made);
    strings_free(commands);
    strings_free(arguments);
    return error;
}

int fortran_Comm_spawn_multiple(__typeof__(PMPI_Comm_spawn_multiple) *call, const int *count,
                                const char *array_of_commands, const char *array_of_argv,
                                const int *array_of_maxprocs, const int *array_of_info, const int *root,
                                const int *comm, int *intercomm, int *array_of_errcodes,
                                size_t array_of_commands_length, size_t array_of_argv_length)
{
    const size_t used = *count > 0 ? (size_t)strand_count_at_root(integer_handle(*comm), *root, *count) : 0;
    const bool no_arguments = array_of_argv == strand_special_.argvs_null;
    char **commands = strings_take(array_of_commands, array_of_commands_length, 1, used);
    char ***arguments = calloc(used + 1, sizeof *arguments);
    MPI_Info *infos = calloc(used + 1, sizeof *infos);
    bool complete = commands && arguments && infos;
    for (size_t i = 0; complete && i < used; i++) {
        infos[i] = integer_handle(array_of_info[i]);
        /* A command's arguments are a row of the array. */
        arguments[i] = arguments_take(array_of_argv + i * array_of_argv_length, array_of_argv_length, used,
                                      !no_arguments);
        complete = arguments[i];
    }
    MPI_Comm made = NULL;
    const int error = complete ? call(*count, commands, arguments, array_of_maxprocs, infos, *root,
                                      integer_handle(*comm), &made, codes_in(array_of_errcodes))
                               : refuse_memory(OBJECT_COMM, *comm, "PMPI_Comm_spawn_multiple");
    if (made)
        *intercomm = integer_of(made);
    for (size_t i = 0; arguments && i < used; i++)
        strings_free(arguments[i]);
    free(arguments);
    free(infos);
    strings_free(commands);
    return error;
}
