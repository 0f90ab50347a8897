/* C recognises Fortran's ignored statuses. */
#include "tests/support/test.h"

void check_ignored_statuses_(void *one, void *many)
{
    CHECK(one == MPI_F_STATUS_IGNORE && one == MPI_F08_STATUS_IGNORE);
    CHECK(many == MPI_F_STATUSES_IGNORE && many == MPI_F08_STATUSES_IGNORE);
    MPI_Status status;
    test_return_errors();
    CHECK_ERROR(MPI_Status_f2c(one, &status), MPI_ERR_ARG, "MPI_STATUS_IGNORE");
    CHECK_ERROR(MPI_Status_f082c(many, &status), MPI_ERR_ARG, "MPI_STATUS_IGNORE");
}
