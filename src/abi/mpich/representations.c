/* The callbacks of the data representations that a program registers. Any thread may enter. */
#include "translation.h"

/* At most one is set. */
typedef struct {
    MpichDatarep_conversion_function *function;
    MpichDatarep_conversion_function_c *large_function;
} Converter;

/* Lasts as long as the process, as a representation does. */
typedef struct {
    Converter read, write;
    MpichDatarep_extent_function *extent;
    void *extra_state;
} Callbacks;

static int read_small(void *buffer, MPI_Datatype type, int count, void *stored, MPI_Offset position,
                      void *state)
{
    const Callbacks *callbacks = state;
    return error_in(callbacks->read.function(buffer, Datatype_out(type), count, stored, position,
                                             callbacks->extra_state));
}

static int write_small(void *buffer, MPI_Datatype type, int count, void *stored, MPI_Offset position,
                       void *state)
{
    const Callbacks *callbacks = state;
    return error_in(callbacks->write.function(buffer, Datatype_out(type), count, stored, position,
                                              callbacks->extra_state));
}

static int read_large(void *buffer, MPI_Datatype type, MPI_Count count, void *stored, MPI_Offset position,
                      void *state)
{
    const Callbacks *callbacks = state;
    return error_in(callbacks->read.large_function(buffer, Datatype_out(type), count, stored, position,
                                                   callbacks->extra_state));
}

static int write_large(void *buffer, MPI_Datatype type, MPI_Count count, void *stored, MPI_Offset position,
                       void *state)
{
    const Callbacks *callbacks = state;
    return error_in(callbacks->write.large_function(buffer, Datatype_out(type), count, stored, position,
                                                    callbacks->extra_state));
}

static int give_extent(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    const Callbacks *callbacks = state;
    return error_in(callbacks->extent(Datatype_out(type), extent, callbacks->extra_state));
}

static int register_callbacks(const char *name, Callbacks given, bool large)
{
    Callbacks *kept = malloc(sizeof *kept);
    if (!kept)
        return refuse_memory("PMPI_Register_datarep");
    *kept = given;
    MPI_Datarep_extent_function *extent = given.extent ? give_extent : NULL;
    const int error =
        large ? native.Register_datarep_c(name, given.read.large_function ? read_large : NULL,
                                          given.write.large_function ? write_large : NULL, extent, kept)
              : native.Register_datarep(name, given.read.function ? read_small : NULL,
                                        given.write.function ? write_small : NULL, extent, kept);
    if (error)
        free(kept);
    return result_out(error);
}

int mpich_Register_datarep(const char *name, MpichDatarep_conversion_function *read,
                           MpichDatarep_conversion_function *write, MpichDatarep_extent_function *extent,
                           void *extra_state)
{
    return register_callbacks(name, (Callbacks){{read, NULL}, {write, NULL}, extent, extra_state}, false);
}

int mpich_Register_datarep_c(const char *name, MpichDatarep_conversion_function_c *read,
                             MpichDatarep_conversion_function_c *write, MpichDatarep_extent_function *extent,
                             void *extra_state)
{
    return register_callbacks(name, (Callbacks){{NULL, read}, {NULL, write}, extent, extra_state}, true);
}
