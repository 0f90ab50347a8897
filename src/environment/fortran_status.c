/* Statuses between C and Fortran. Any thread may enter, at any time.
 * A status has one layout in all three forms. */
#include "src/core/api.h"

#include <string.h>

/* libmpifort_abi sets these when it is loaded. */
MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
MPI_F08_status *MPI_F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE;

static bool is_ignored(const void *status)
{
    return !status || status == MPI_F_STATUS_IGNORE || status == MPI_F_STATUSES_IGNORE;
}

static int status_copy(const void *from, void *to, const char *function)
{
    _Static_assert(sizeof(MPI_Status) == sizeof(MPI_Fint[MPI_F_STATUS_SIZE]) &&
                       sizeof(MPI_Status) == sizeof(MPI_F08_status),
                   "one layout");
    if (is_ignored(from) || is_ignored(to))
        return error_raise(error_new(MPI_ERR_ARG, "the status to %s is NULL or MPI_STATUS_IGNORE",
                                     is_ignored(from) ? "convert" : "fill"),
                           function);
    memmove(to, from, sizeof(MPI_Status));
    return MPI_SUCCESS;
}

int PMPI_Status_c2f(const MPI_Status *c_status, MPI_Fint *f_status)
{
    return status_copy(c_status, f_status, __func__);
}
MPI_ALIAS(MPI_Status_c2f);

int PMPI_Status_c2f08(const MPI_Status *c_status, MPI_F08_status *f08_status)
{
    return status_copy(c_status, f08_status, __func__);
}
MPI_ALIAS(MPI_Status_c2f08);

int PMPI_Status_f2c(const MPI_Fint *f_status, MPI_Status *c_status)
{
    return status_copy(f_status, c_status, __func__);
}
MPI_ALIAS(MPI_Status_f2c);

int PMPI_Status_f2f08(const MPI_Fint *f_status, MPI_F08_status *f08_status)
{
    return status_copy(f_status, f08_status, __func__);
}
MPI_ALIAS(MPI_Status_f2f08);

int PMPI_Status_f082c(const MPI_F08_status *f08_status, MPI_Status *c_status)
{
    return status_copy(f08_status, c_status, __func__);
}
MPI_ALIAS(MPI_Status_f082c);

int PMPI_Status_f082f(const MPI_F08_status *f08_status, MPI_Fint *f_status)
{
    return status_copy(f08_status, f_status, __func__);
}
MPI_ALIAS(MPI_Status_f082f);
