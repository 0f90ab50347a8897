/* The functions of MPICH's ABI whose generated translation needs a correction, or that have none.
 * src/abi/interface/mpich.txt gives their public names. Any thread may enter. */
#include "src/abi/mpich/lengths.h"
#include "src/abi/mpich/status.h"

#include <string.h>

enum { MPICH_MAX_PORT_NAME = 256 };

/* Programs take a version above 0 to mean that their handles are those of the standard ABI. */
int mpich_Abi_get_version(int *abi_major, int *abi_minor)
{
    const int error = translated_Abi_get_version(abi_major, abi_minor);
    if (!error)
        *abi_major = *abi_minor = -1;
    return error;
}

int mpich_Pcontrol(const int level, ...)
{
    return result_out(native.Pcontrol(level));
}

/* After success every code is 0 in both ABIs. After a failure only the root knows how many there are. */
static void translate_spawn_codes(int commands, const int maxprocs[], int codes[])
{
    for (int i = 0; codes && maxprocs && i < commands; i++)
        for (int j = 0; j < maxprocs[i]; j++, codes++)
            *codes = error_out(*codes);
}

int mpich_Comm_spawn(const char *command, char *argv[], int maxprocs, int info, int root, int comm,
                     int *intercomm, int codes[])
{
    const int error = translated_Comm_spawn(command, argv, maxprocs, info, root, comm, intercomm, codes);
    if (error)
        translate_spawn_codes(count_at_root(comm, root, 1), &maxprocs, codes);
    return error;
}

int mpich_Comm_spawn_multiple(int count, char *commands[], char **argvs[], const int maxprocs[],
                              const int infos[], int root, int comm, int *intercomm, int codes[])
{
    const int error =
        translated_Comm_spawn_multiple(count, commands, argvs, maxprocs, infos, root, comm, intercomm, codes);
    if (error)
        translate_spawn_codes(count_at_root(comm, root, count), maxprocs, codes);
    return error;
}

static int return_port(const char *ours, char *theirs, const char *function)
{
    if (strlen(ours) >= MPICH_MAX_PORT_NAME)
        return refuse(MPI_ERR_PORT, "the port's name is longer than MPICH's MPI_MAX_PORT_NAME allows",
                      function);
    memcpy(theirs, ours, strlen(ours) + 1);
    return MPI_SUCCESS;
}

int mpich_Open_port(int info, char *port_name)
{
    char ours[MPI_MAX_PORT_NAME] = "";
    const int error = translated_Open_port(info, port_name ? ours : NULL);
    return error || !port_name ? error : return_port(ours, port_name, "PMPI_Open_port");
}

int mpich_Lookup_name(const char *service_name, int info, char *port_name)
{
    char ours[MPI_MAX_PORT_NAME] = "";
    const int error = translated_Lookup_name(service_name, info, port_name ? ours : NULL);
    return error || !port_name ? error : return_port(ours, port_name, "PMPI_Lookup_name");
}

/* An array type's integers end with its order. A distributed one's have the distributions, their arguments
 * and the sizes of the grid before that, one of each for a dimension. */
static void translate_contents(int datatype, int integers[])
{
    MPI_Count count, addresses, large_counts, datatypes;
    int combiner = MPI_COMBINER_NAMED;
    native.Type_get_envelope_c(Datatype_in(datatype), &count, &addresses, &large_counts, &datatypes,
                               &combiner);
    if (combiner != MPI_COMBINER_SUBARRAY && combiner != MPI_COMBINER_DARRAY)
        return;
    int *order = &integers[count - 1];
    *order = order_out(*order);
    const int dimensions = combiner == MPI_COMBINER_DARRAY ? integers[2] : 0;
    int *distributions = order - 3 * dimensions, *arguments = order - 2 * dimensions;
    for (int i = 0; i < dimensions; i++) {
        distributions[i] = distribution_out(distributions[i]);
        arguments[i] = distribution_argument_out(arguments[i]);
    }
}

int mpich_Type_get_contents(int datatype, int max_integers, int max_addresses, int max_datatypes,
                            int integers[], MPI_Aint addresses[], int datatypes[])
{
    const int error = translated_Type_get_contents(datatype, max_integers, max_addresses, max_datatypes,
                                                   integers, addresses, datatypes);
    if (!error)
        translate_contents(datatype, integers);
    return error;
}

int mpich_Type_get_contents_c(int datatype, MPI_Count max_integers, MPI_Count max_addresses,
                              MPI_Count max_large_counts, MPI_Count max_datatypes, int integers[],
                              MPI_Aint addresses[], MPI_Count large_counts[], int datatypes[])
{
    const int error =
        translated_Type_get_contents_c(datatype, max_integers, max_addresses, max_large_counts, max_datatypes,
                                       integers, addresses, large_counts, datatypes);
    if (!error)
        translate_contents(datatype, integers);
    return error;
}

int mpich_Type_extent(int datatype, MPI_Aint *extent)
{
    MPI_Aint lower;
    return translated_Type_get_extent(datatype, &lower, extent);
}

int mpich_Type_lb(int datatype, MPI_Aint *lower)
{
    MPI_Aint extent;
    return translated_Type_get_extent(datatype, lower, &extent);
}

int mpich_Type_ub(int datatype, MPI_Aint *upper)
{
    MPI_Aint extent;
    const int error = translated_Type_get_extent(datatype, upper, &extent);
    if (!error)
        *upper += extent;
    return error;
}

int mpich_same_integer(int handle)
{
    return handle;
}

int mpich_File_toint(MpichFile file)
{
    return file ? native.File_toint(file) : 0;
}

MpichFile mpich_File_fromint(int file)
{
    return native.File_fromint(file);
}

/* The statuses of C and of both Fortran bindings have one layout. */
int mpich_copy_status(const MpichStatus *from, MpichStatus *to)
{
    if (!statuses_given(from) || !statuses_given(to))
        return refuse(MPI_ERR_ARG, "a status to convert is NULL or MPI_STATUS_IGNORE", "PMPI_Status_c2f");
    *to = *from;
    return MPI_SUCCESS;
}
