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

/* What both forms of the call give to C. */
typedef struct {
    char near[NEAR_ELEMENTS], *name;
    Callbacks *state;
} Registration;

static int registration_end(Registration *registration, int error)
{
    if (error)
        free(registration->state);
    array_give_back(registration->name, registration->near);
    return error;
}

/* Returns false without memory. */
static bool registration_start(Registration *registration, const char *datarep, size_t length,
                               Callbacks callbacks)
{
    registration->name = string_take(registration->near, datarep, length, false);
    registration->state = malloc(sizeof callbacks);
    if (registration->name && registration->state) {
        *registration->state = callbacks;
        return true;
    }
    registration_end(registration, MPI_ERR_NO_MEM);
    return false;
}

int fortran_Register_datarep(__typeof__(PMPI_Register_datarep) *call, const char *datarep,
                             FortranDatarep_conversion_function *read_conversion_fn,
                             FortranDatarep_conversion_function *write_conversion_fn,
                             FortranDatarep_extent_function *dtype_file_extent_fn,
                             const MPI_Aint *extra_state, size_t datarep_length)
{
    const Callbacks callbacks = {{.function = read_conversion_fn},
                                 {.function = write_conversion_fn},
                                 dtype_file_extent_fn,
                                 *extra_state};
    Registration made;
    if (!registration_start(&made, datarep, datarep_length, callbacks))
        return refuse_memory(OBJECT_FILE, 0, "PMPI_Register_datarep");
    return registration_end(&made, call(made.name, converts(read_conversion_fn) ? read_small : NULL,
                                        converts(write_conversion_fn) ? write_small : NULL, extent_in_file,
                                        made.state));
}

int fortran_Register_datarep_c(__typeof__(PMPI_Register_datarep_c) *call, const char *datarep,
                               FortranDatarep_conversion_function_c *read_conversion_fn,
                               FortranDatarep_conversion_function_c *write_conversion_fn,
                               FortranDatarep_extent_function *dtype_file_extent_fn,
                               const MPI_Aint *extra_state, size_t datarep_length)
{
    const Callbacks callbacks = {{.large_function = read_conversion_fn},
                                 {.large_function = write_conversion_fn},
                                 dtype_file_extent_fn,
                                 *extra_state};
    Registration made;
    if (!registration_start(&made, datarep, datarep_length, callbacks))
        return refuse_memory(OBJECT_FILE, 0, "PMPI_Register_datarep_c");
    return registration_end(&made, call(made.name, converts(read_conversion_fn) ? read_large : NULL,
                                        converts(write_conversion_fn) ? write_large : NULL, extent_in_file,
                                        made.state));
}
