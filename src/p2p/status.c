/* Reading and writing the fields of a status. Any thread may enter. */
#include "src/core/status.h"

#include "src/core/api.h"

int PMPI_Status_get_source(const MPI_Status *status, int *source)
{
    if (!status || !source)
        return error_raise(error_null(status ? "source" : "status"), __func__);
    *source = status->MPI_SOURCE;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Status_get_source);

int PMPI_Status_set_source(MPI_Status *status, int source)
{
    if (!status)
        return error_raise(error_null("status"), __func__);
    status->MPI_SOURCE = source;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Status_set_source);

int PMPI_Status_get_tag(const MPI_Status *status, int *tag)
{
    if (!status || !tag)
        return error_raise(error_null(status ? "tag" : "status"), __func__);
    *tag = status->MPI_TAG;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Status_get_tag);

int PMPI_Status_set_tag(MPI_Status *status, int tag)
{
    if (!status)
        return error_raise(error_null("status"), __func__);
    status->MPI_TAG = tag;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Status_set_tag);

int PMPI_Status_get_error(const MPI_Status *status, int *error)
{
    if (!status || !error)
        return error_raise(error_null(status ? "error" : "status"), __func__);
    *error = status->MPI_ERROR;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Status_get_error);

int PMPI_Status_set_error(MPI_Status *status, int error)
{
    if (!status)
        return error_raise(error_null("status"), __func__);
    status->MPI_ERROR = error;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Status_set_error);

int PMPI_Test_cancelled(const MPI_Status *status, int *flag)
{
    if (!status || !flag)
        return error_raise(error_null(status ? "flag" : "status"), __func__);
    *flag = status_cancelled(status);
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Test_cancelled);

int PMPI_Status_set_cancelled(MPI_Status *status, int flag)
{
    if (!status)
        return error_raise(error_null("status"), __func__);
    status_set_cancelled(status, flag);
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Status_set_cancelled);
