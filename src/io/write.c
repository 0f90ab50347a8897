/* The entry points that write a file. */
#include "src/io/access.h"

int PMPI_File_write_at(MPI_File fh, MPI_Offset offset, const void *buf, int count, MPI_Datatype datatype,
                       MPI_Status *status)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_AT, fh, offset, buf, count, datatype};
    return access_blocking(call, status, __func__);
}
MPI_ALIAS(MPI_File_write_at);

int PMPI_File_write_at_c(MPI_File fh, MPI_Offset offset, const void *buf, MPI_Count count,
                         MPI_Datatype datatype, MPI_Status *status)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_AT, fh, offset, buf, count, datatype};
    return access_blocking(call, status, __func__);
}
MPI_ALIAS(MPI_File_write_at_c);

int PMPI_File_iwrite_at(MPI_File fh, MPI_Offset offset, const void *buf, int count, MPI_Datatype datatype,
                        MPI_Request *request)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_AT, fh, offset, buf, count, datatype};
    return access_nonblocking(call, request, __func__);
}
MPI_ALIAS(MPI_File_iwrite_at);

int PMPI_File_iwrite_at_c(MPI_File fh, MPI_Offset offset, const void *buf, MPI_Count count,
                          MPI_Datatype datatype, MPI_Request *request)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_AT, fh, offset, buf, count, datatype};
    return access_nonblocking(call, request, __func__);
}
MPI_ALIAS(MPI_File_iwrite_at_c);

int PMPI_File_write_at_all(MPI_File fh, MPI_Offset offset, const void *buf, int count, MPI_Datatype datatype,
                           MPI_Status *status)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_AT | ACCESS_ALL, fh, offset, buf, count, datatype};
    return access_blocking(call, status, __func__);
}
MPI_ALIAS(MPI_File_write_at_all);

int PMPI_File_write_at_all_c(MPI_File fh, MPI_Offset offset, const void *buf, MPI_Count count,
                             MPI_Datatype datatype, MPI_Status *status)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_AT | ACCESS_ALL, fh, offset, buf, count, datatype};
    return access_blocking(call, status, __func__);
}
MPI_ALIAS(MPI_File_write_at_all_c);

int PMPI_File_iwrite_at_all(MPI_File fh, MPI_Offset offset, const void *buf, int count, MPI_Datatype datatype,
                            MPI_Request *request)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_AT | ACCESS_ALL, fh, offset, buf, count, datatype};
    return access_nonblocking(call, request, __func__);
}
MPI_ALIAS(MPI_File_iwrite_at_all);

int PMPI_File_iwrite_at_all_c(MPI_File fh, MPI_Offset offset, const void *buf, MPI_Count count,
                              MPI_Datatype datatype, MPI_Request *request)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_AT | ACCESS_ALL, fh, offset, buf, count, datatype};
    return access_nonblocking(call, request, __func__);
}
MPI_ALIAS(MPI_File_iwrite_at_all_c);

int PMPI_File_write_at_all_begin(MPI_File fh, MPI_Offset offset, const void *buf, int count,
                                 MPI_Datatype datatype)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_AT | ACCESS_ALL, fh, offset, buf, count, datatype};
    return access_begin(call, __func__);
}
MPI_ALIAS(MPI_File_write_at_all_begin);

int PMPI_File_write_at_all_begin_c(MPI_File fh, MPI_Offset offset, const void *buf, MPI_Count count,
                                   MPI_Datatype datatype)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_AT | ACCESS_ALL, fh, offset, buf, count, datatype};
    return access_begin(call, __func__);
}
MPI_ALIAS(MPI_File_write_at_all_begin_c);

int PMPI_File_write_at_all_end(MPI_File fh, UNUSED const void *buf, MPI_Status *status)
{
    return access_end(ACCESS_WRITE | ACCESS_AT | ACCESS_ALL, fh, status, __func__);
}
MPI_ALIAS(MPI_File_write_at_all_end);

int PMPI_File_write(MPI_File fh, const void *buf, int count, MPI_Datatype datatype, MPI_Status *status)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_INDIVIDUAL, fh, 0, buf, count, datatype};
    return access_blocking(call, status, __func__);
}
MPI_ALIAS(MPI_File_write);

int PMPI_File_write_c(MPI_File fh, const void *buf, MPI_Count count, MPI_Datatype datatype,
                      MPI_Status *status)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_INDIVIDUAL, fh, 0, buf, count, datatype};
    return access_blocking(call, status, __func__);
}
MPI_ALIAS(MPI_File_write_c);

int PMPI_File_iwrite(MPI_File fh, const void *buf, int count, MPI_Datatype datatype, MPI_Request *request)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_INDIVIDUAL, fh, 0, buf, count, datatype};
    return access_nonblocking(call, request, __func__);
}
MPI_ALIAS(MPI_File_iwrite);

int PMPI_File_iwrite_c(MPI_File fh, const void *buf, MPI_Count count, MPI_Datatype datatype,
                       MPI_Request *request)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_INDIVIDUAL, fh, 0, buf, count, datatype};
    return access_nonblocking(call, request, __func__);
}
MPI_ALIAS(MPI_File_iwrite_c);

int PMPI_File_write_all(MPI_File fh, const void *buf, int count, MPI_Datatype datatype, MPI_Status *status)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_INDIVIDUAL | ACCESS_ALL, fh, 0, buf, count, datatype};
    return access_blocking(call, status, __func__);
}
MPI_ALIAS(MPI_File_write_all);

int PMPI_File_write_all_c(MPI_File fh, const void *buf, MPI_Count count, MPI_Datatype datatype,
                          MPI_Status *status)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_INDIVIDUAL | ACCESS_ALL, fh, 0, buf, count, datatype};
    return access_blocking(call, status, __func__);
}
MPI_ALIAS(MPI_File_write_all_c);

int PMPI_File_iwrite_all(MPI_File fh, const void *buf, int count, MPI_Datatype datatype, MPI_Request *request)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_INDIVIDUAL | ACCESS_ALL, fh, 0, buf, count, datatype};
    return access_nonblocking(call, request, __func__);
}
MPI_ALIAS(MPI_File_iwrite_all);

int PMPI_File_iwrite_all_c(MPI_File fh, const void *buf, MPI_Count count, MPI_Datatype datatype,
                           MPI_Request *request)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_INDIVIDUAL | ACCESS_ALL, fh, 0, buf, count, datatype};
    return access_nonblocking(call, request, __func__);
}
MPI_ALIAS(MPI_File_iwrite_all_c);

int PMPI_File_write_all_begin(MPI_File fh, const void *buf, int count, MPI_Datatype datatype)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_INDIVIDUAL | ACCESS_ALL, fh, 0, buf, count, datatype};
    return access_begin(call, __func__);
}
MPI_ALIAS(MPI_File_write_all_begin);

int PMPI_File_write_all_begin_c(MPI_File fh, const void *buf, MPI_Count count, MPI_Datatype datatype)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_INDIVIDUAL | ACCESS_ALL, fh, 0, buf, count, datatype};
    return access_begin(call, __func__);
}
MPI_ALIAS(MPI_File_write_all_begin_c);

int PMPI_File_write_all_end(MPI_File fh, UNUSED const void *buf, MPI_Status *status)
{
    return access_end(ACCESS_WRITE | ACCESS_INDIVIDUAL | ACCESS_ALL, fh, status, __func__);
}
MPI_ALIAS(MPI_File_write_all_end);

int PMPI_File_write_shared(MPI_File fh, const void *buf, int count, MPI_Datatype datatype, MPI_Status *status)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_SHARED, fh, 0, buf, count, datatype};
    return access_blocking(call, status, __func__);
}
MPI_ALIAS(MPI_File_write_shared);

int PMPI_File_write_shared_c(MPI_File fh, const void *buf, MPI_Count count, MPI_Datatype datatype,
                             MPI_Status *status)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_SHARED, fh, 0, buf, count, datatype};
    return access_blocking(call, status, __func__);
}
MPI_ALIAS(MPI_File_write_shared_c);

int PMPI_File_iwrite_shared(MPI_File fh, const void *buf, int count, MPI_Datatype datatype,
                            MPI_Request *request)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_SHARED, fh, 0, buf, count, datatype};
    return access_nonblocking(call, request, __func__);
}
MPI_ALIAS(MPI_File_iwrite_shared);

int PMPI_File_iwrite_shared_c(MPI_File fh, const void *buf, MPI_Count count, MPI_Datatype datatype,
                              MPI_Request *request)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_SHARED, fh, 0, buf, count, datatype};
    return access_nonblocking(call, request, __func__);
}
MPI_ALIAS(MPI_File_iwrite_shared_c);

int PMPI_File_write_ordered(MPI_File fh, const void *buf, int count, MPI_Datatype datatype,
                            MPI_Status *status)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_ORDERED, fh, 0, buf, count, datatype};
    return access_blocking(call, status, __func__);
}
MPI_ALIAS(MPI_File_write_ordered);

int PMPI_File_write_ordered_c(MPI_File fh, const void *buf, MPI_Count count, MPI_Datatype datatype,
                              MPI_Status *status)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_ORDERED, fh, 0, buf, count, datatype};
    return access_blocking(call, status, __func__);
}
MPI_ALIAS(MPI_File_write_ordered_c);

int PMPI_File_write_ordered_begin(MPI_File fh, const void *buf, int count, MPI_Datatype datatype)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_ORDERED, fh, 0, buf, count, datatype};
    return access_begin(call, __func__);
}
MPI_ALIAS(MPI_File_write_ordered_begin);

int PMPI_File_write_ordered_begin_c(MPI_File fh, const void *buf, MPI_Count count, MPI_Datatype datatype)
{
    const AccessCall call = {ACCESS_WRITE | ACCESS_ORDERED, fh, 0, buf, count, datatype};
    return access_begin(call, __func__);
}
MPI_ALIAS(MPI_File_write_ordered_begin_c);

int PMPI_File_write_ordered_end(MPI_File fh, UNUSED const void *buf, MPI_Status *status)
{
    return access_end(ACCESS_WRITE | ACCESS_ORDERED, fh, status, __func__);
}
MPI_ALIAS(MPI_File_write_ordered_end);
