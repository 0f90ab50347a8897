/* Data representations whose callbacks are written in Fortran. Any thread may enter. */
#include "bodies.h"

/* One of them is set. */
typedef struct {
    FortranDatarep_conversion_function *function;
    FortranDatarep_conversion_function_c *large_function;
} Converter;

/* It lasts for good, as a representation does. */
typedef struct {
    Converter read, write;
    FortranDatarep_extent_function *extent;
    MPI_Aint extra_state;
} Callbacks;

/* Only its address is of use: a program that calls it gets an error. */
void mpi_conversion_fn_null_(UNUSED void *userbuf, UNUSED int *datatype, UNUSED void *count,
                             UNUSED void *filebuf, UNUSED MPI_Offset *position, UNUSED MPI_Aint *extra_state,
                             int *ierror)
{
    *ierror = MPI_ERR_CONVERSION;
}

void mpi_conversion_fn_null_c_(void *userbuf, int *datatype, void *count, void *filebuf, MPI_Offset *position,
                               MPI_Aint *extra_state, int *ierror)
{
    mpi_conversion_fn_null_(userbuf, datatype, count, filebuf, position, extra_state, ierror);
}

static bool converts(const void *function)
{
    return function != (const void *)mpi_conversion_fn_null_ &&
           function != (const void *)mpi_conversion_fn_null_c_;
}

static int convert(Converter converter, void *userbuf, MPI_Datatype datatype, MPI_Count count, void *filebuf,
                   MPI_Offset position, MPI_Aint extra_state)
{
    int type = integer_of(datatype), code = MPI_SUCCESS;
    if (converter.function)
        converter.function(userbuf, &type, &(int){(int)count}, filebuf, &position, &extra_state, &code);
    else
        converter.large_function(userbuf, &type, &count, filebuf, &position, &extra_state, &code);
    return code;
}

static int read_large(void *userbuf, MPI_Datatype datatype, MPI_Count count, void *filebuf,
                      MPI_Offset position, void *state)
{
    const Callbacks *callbacks = state;
    return convert(callbacks->read, userbuf, datatype, count, filebuf, position, callbacks->extra_state);
}

static int write_large(void *userbuf, MPI_Datatype datatype, MPI_Count count, void *filebuf,
                       MPI_Offset position, void *state)
{
    const Callbacks *callbacks = state;
    return convert(callbacks->write, userbuf, datatype, count, filebuf, position, callbacks->extra_state);
}

static int read_small(void *userbuf, MPI_Datatype datatype, int count, void *filebuf, MPI_Offset position,
                      void *state)
{
    return read_large(userbuf, datatype, count, filebuf, position, state);
}

static int write_small(void *userbuf, MPI_Datatype datatype, int count, void *filebuf, MPI_Offset position,
                       void *state)
{
    return write_large(userbuf, datatype, count, filebuf, position, state);
}

static int extent_in_file(MPI_Datatype datatype, MPI_Aint *extent, void *state)
{
    const Callbacks *callbacks = state;
    int code = MPI_SUCCESS;
    callbacks->extent(&(int){integer_of(datatype)}, extent, &(MPI_Aint){callbacks->extra_state}, &code);
    return code;
}

/* Calls the one of C's two functions that is not NULL. */
static int register_callbacks(__typeof__(PMPI_Register_datarep) *small,
                              __typeof__(PMPI_Register_datarep_c) *large, const char *datarep, size_t length,
                              Callbacks callbacks)
{
    const bool reads =
        converts(small ? (void *)callbacks.read.function : (void *)callbacks.read.large_function);
    const bool writes =
        converts(small ? (void *)callbacks.write.function : (void *)callbacks.write.large_function);
    char near[NEAR_ELEMENTS];
    char *name = string_take(near, datarep, length, false);
    Callbacks *state = malloc(sizeof *state);
    if (state)
        *state = callbacks;
    const int error =
        !name || !state ? refuse_memory(OBJECT_FILE, 0, "PMPI_Register_datarep")
        : small ? small(name, reads ? read_small : NULL, writes ? write_small : NULL, extent_in_file, state)
                : large(name, reads ? read_large : NULL, writes ? write_large : NULL, extent_in_file, state);
    if (error)
        free(state);
    array_give_back(name, near);
    return error;
}

int fortran_Register_datarep(__typeof__(PMPI_Register_datarep) *call, const char *datarep,
                             FortranDatarep_conversion_function *read_conversion_fn,
                             FortranDatarep_conversion_function *write_conversion_fn,
                             FortranDatarep_extent_function *dtype_file_extent_fn,
                             const MPI_Aint *extra_state, size_t datarep_length)
{
    const Converter read = {.function = read_conversion_fn}, write = {.function = write_conversion_fn};
    return register_callbacks(call, NULL, datarep, datarep_length,
                              (Callbacks){read, write, dtype_file_extent_fn, *extra_state});
}

int fortran_Register_datarep_c(__typeof__(PMPI_Register_datarep_c) *call, const char *datarep,
                               FortranDatarep_conversion_function_c *read_conversion_fn,
                               FortranDatarep_conversion_function_c *write_conversion_fn,
                               FortranDatarep_extent_function *dtype_file_extent_fn,
                               const MPI_Aint *extra_state, size_t datarep_length)
{
    const Converter read = {.large_function = read_conversion_fn},
                    write = {.large_function = write_conversion_fn};
    return register_callbacks(NULL, call, datarep, datarep_length,
                              (Callbacks){read, write, dtype_file_extent_fn, *extra_state});
}
