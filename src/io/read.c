/* The entry points that read a file. */
#include "src/io/access.h"

int PMPI_File_read_at(MPI_File fh, MPI_Offset offset, void *buf, int count, MPI_Datatype datatype,
                      MPI_Status *status)
{
    const AccessCall call = {ACCESS_READ | ACCESS_AT, fh, offset, buf, count, datatype};
    return access_blocking(call, status, __func__);
}
MPI_ALIAS(MPI_File_read_at);

int PMPI_File_read_at_c(MPI_File fh, MPI_Offset offset, void *buf, MPI_Count count, MPI_Datatype datatype,
                        MPI_Status *status)
{
    const AccessCall call = {ACCESS_READ | ACCESS_AT, fh, offset, buf, count, datatype};
    return access_blocking(call, status, __func__);
}
MPI_ALIAS(MPI_File_read_at_c);

int PMPI_File_iread_at(MPI_File fh, MPI_Offset offset, void *buf, int count, MPI_Datatype datatype,
                       MPI_Request *request)
{
    const AccessCall call = {ACCESS_READ | ACCESS_AT, fh, offset, buf, count, datatype};
    return access_nonblocking(call, request, __func__);
}
MPI_ALIAS(MPI_File_iread_at);

int PMPI_File_iread_at_c(MPI_File fh, MPI_Offset offset, void *buf, MPI_Count count, MPI_Datatype datatype,
                         MPI_Request *request)
{
    const AccessCall call = {ACCESS_READ | ACCESS_AT, fh, offset, buf, count, datatype};
    return access_nonblocking(call, request, __func__);
}
MPI_ALIAS(MPI_File_iread_at_c);

int PMPI_File_read_at_all(MPI_File fh, MPI_Offset offset, void *buf, int count, MPI_Datatype datatype,
                          MPI_Status *status)
{
    const AccessCall call = {ACCESS_READ | ACCESS_AT | ACCESS_ALL, fh, offset, buf, count, datatype};
    return access_blocking(call, status, __func__);
}
MPI_ALIAS(MPI_File_read_at_all);

int PMPI_File_read_at_all_c(MPI_File fh, MPI_Offset offset, void *buf, MPI_Count count, MPI_Datatype datatype,
                            MPI_Status *status)
{
    const AccessCall call = {ACCESS_READ | ACCESS_AT | ACCESS_ALL, fh, offset, buf, count, datatype};
    return access_blocking(call, status, __func__);
}
MPI_ALIAS(MPI_File_read_at_all_c);

int PMPI_File_iread_at_all(MPI_File fh, MPI_Offset offset, void *buf, int count, MPI_Datatype datatype,
                           MPI_Request *request)
{
    const AccessCall call = {ACCESS_READ | ACCESS_AT | ACCESS_ALL, fh, offset, buf, count, datatype};
    return access_nonblocking(call, request, __func__);
}
MPI_ALIAS(MPI_File_iread_at_all);

int PMPI_File_iread_at_all_c(MPI_File fh, MPI_Offset offset, void *buf, MPI_Count count,
                             MPI_Datatype datatype, MPI_Request *request)
{
    const AccessCall call = {ACCESS_READ | ACCESS_AT | ACCESS_ALL, fh, offset, buf, count, datatype};
    return access_nonblocking(call, request, __func__);
}
MPI_ALIAS(MPI_File_iread_at_all_c);

int PMPI_File_read_at_all_begin(MPI_File fh, MPI_Offset offset, void *buf, int count, MPI_Datatype datatype)
{
    const AccessCall call = {ACCESS_READ | ACCESS_AT | ACCESS_ALL, fh, offset, buf, count, datatype};
    return access_begin(call, __func__);
}
MPI_ALIAS(MPI_File_read_at_all_begin);

int PMPI_File_read_at_all_begin_c(MPI_File fh, MPI_Offset offset, void *buf, MPI_Count count,
                                  MPI_Datatype datatype)
{
    const AccessCall call = {ACCESS_READ | ACCESS_AT | ACCESS_ALL, fh, offset, buf, count, datatype};
    return access_begin(call, __func__);
}
MPI_ALIAS(MPI_File_read_at_all_begin_c);

int PMPI_File_read_at_all_end(MPI_File fh, UNUSED void *buf, MPI_Status *status)
{
    return access_end(ACCESS_READ | ACCESS_AT | ACCESS_ALL, fh, status, __func__);
}
MPI_ALIAS(MPI_File_read_at_all_end);

int PMPI_File_read(MPI_File fh, void *buf, int count, MPI_Datatype datatype, MPI_Status *status)
{
    const AccessCall call = {ACCESS_READ | ACCESS_INDIVIDUAL, fh, 0, buf, count, datatype};
    return access_blocking(call, status, __func__);
}
MPI_ALIAS(MPI_File_read);

int PMPI_File_read_c(MPI_File fh, void *buf, MPI_Count count, MPI_Datatype datatype, MPI_Status *status)
{
    const AccessCall call = {ACCESS_READ | ACCESS_INDIVIDUAL, fh, 0, buf, count, datatype};
    return access_blocking(call, status, __func__);
}
MPI_ALIAS(MPI_File_read_c);

int PMPI_File_iread(MPI_File fh, void *buf, int count, MPI_Datatype datatype, MPI_Request *request)
{
    const AccessCall call = {ACCESS_READ | ACCESS_INDIVIDUAL, fh, 0, buf, count, datatype};
    return access_nonblocking(call, request, __func__);
}
MPI_ALIAS(MPI_File_iread);

int PMPI_File_iread_c(MPI_File fh, void *buf, MPI_Count count, MPI_Datatype datatype, MPI_Request *request)
{
    const AccessCall call = {ACCESS_READ | ACCESS_INDIVIDUAL, fh, 0, buf, count, datatype};
    return access_nonblocking(call, request, __func__);
}
MPI_ALIAS(MPI_File_iread_c);

int PMPI_File_read_all(MPI_File fh, void *buf, int count, MPI_Datatype datatype, MPI_Status *status)
{
    const AccessCall call = {ACCESS_READ | ACCESS_INDIVIDUAL | ACCESS_ALL, fh, 0, buf, count, datatype};
    return access_blocking(call, status, __func__);
}
MPI_ALIAS(MPI_File_read_all);

int PMPI_File_read_all_c(MPI_File fh, void *buf, MPI_Count count, MPI_Datatype datatype, MPI_Status *status)
{
    const AccessCall call = {ACCESS_READ | ACCESS_INDIVIDUAL | ACCESS_ALL, fh, 0, buf, count, datatype};
    return access_blocking(call, status, __func__);
}
MPI_ALIAS(MPI_File_read_all_c);

int PMPI_File_iread_all(MPI_File fh, void *buf, int count, MPI_Datatype datatype, MPI_Request *request)
{
    const AccessCall call = {ACCESS_READ | ACCESS_INDIVIDUAL | ACCESS_ALL, fh, 0, buf, count, datatype};
    return access_nonblocking(call, request, __func__);
}
MPI_ALIAS(MPI_File_iread_all);

int PMPI_File_iread_all_c(MPI_File fh, void *buf, MPI_Count count, MPI_Datatype datatype,
                          MPI_Request *request)
{
    const AccessCall call = {ACCESS_READ | ACCESS_INDIVIDUAL | ACCESS_ALL, fh, 0, buf, count, datatype};
    return access_nonblocking(call, request, __func__);
}
MPI_ALIAS(MPI_File_iread_all_c);

int PMPI_File_read_all_begin(MPI_File fh, void *buf, int count, MPI_Datatype datatype)
{
    const AccessCall call = {ACCESS_READ | ACCESS_INDIVIDUAL | ACCESS_ALL, fh, 0, buf, count, datatype};
    return access_begin(call, __func__);
}
MPI_ALIAS(MPI_File_read_all_begin);

int PMPI_File_read_all_begin_c(MPI_File fh, void *buf, MPI_Count count, MPI_Datatype datatype)
{
    const AccessCall call = {ACCESS_READ | ACCESS_INDIVIDUAL | ACCESS_ALL, fh, 0, buf, count, datatype};
    return access_begin(call, __func__);
}
MPI_ALIAS(MPI_File_read_all_begin_c);

int PMPI_File_read_all_end(MPI_File fh, UNUSED void *buf, MPI_Status *status)
{
    return access_end(ACCESS_READ | ACCESS_INDIVIDUAL | ACCESS_ALL, fh, status, __func__);
}
MPI_ALIAS(MPI_File_read_all_end);

int PMPI_File_read_shared(MPI_File fh, void *buf, int count, MPI_Datatype datatype, MPI_Status *status)
{
    const AccessCall call = {ACCESS_READ | ACCESS_SHARED, fh, 0, buf, count, datatype};
    return access_blocking(call, status, __func__);
}
MPI_ALIAS(MPI_File_read_shared);

int PMPI_File_read_shared_c(MPI_File fh, void *buf, MPI_Count count, MPI_Datatype datatype,
                            MPI_Status *status)
{
    const AccessCall call = {ACCESS_READ | ACCESS_SHARED, fh, 0, buf, count, datatype};
    return access_blocking(call, status, __func__);
}
MPI_ALIAS(MPI_File_read_shared_c);

int PMPI_File_iread_shared(MPI_File fh, void *buf, int count, MPI_Datatype datatype, MPI_Request *request)
{
    const AccessCall call = {ACCESS_READ | ACCESS_SHARED, fh, 0, buf, count, datatype};
    return access_nonblocking(call, request, __func__);
}
MPI_ALIAS(MPI_File_iread_shared);

int PMPI_File_iread_shared_c(MPI_File fh, void *buf, MPI_Count count, MPI_Datatype datatype,
                             MPI_Request *request)
{
    const AccessCall call = {ACCESS_READ | ACCESS_SHARED, fh, 0, buf, count, datatype};
    return access_nonblocking(call, request, __func__);
}
MPI_ALIAS(MPI_File_iread_shared_c);

int PMPI_File_read_ordered(MPI_File fh, void *buf, int count, MPI_Datatype datatype, MPI_Status *status)
{
    const AccessCall call = {ACCESS_READ | ACCESS_ORDERED, fh, 0, buf, count, datatype};
    return access_blocking(call, status, __func__);
}
MPI_ALIAS(MPI_File_read_ordered);

int PMPI_File_read_ordered_c(MPI_File fh, void *buf, MPI_Count count, MPI_Datatype datatype,
                             MPI_Status *status)
{
    const AccessCall call = {ACCESS_READ | ACCESS_ORDERED, fh, 0, buf, count, datatype};
    return access_blocking(call, status, __func__);
}
MPI_ALIAS(MPI_File_read_ordered_c);

int PMPI_File_read_ordered_begin(MPI_File fh, void *buf, int count, MPI_Datatype datatype)
{
    const AccessCall call = {ACCESS_READ | ACCESS_ORDERED, fh, 0, buf, count, datatype};
    return access_begin(call, __func__);
}
MPI_ALIAS(MPI_File_read_ordered_begin);

int PMPI_File_read_ordered_begin_c(MPI_File fh, void *buf, MPI_Count count, MPI_Datatype datatype)
{
    const AccessCall call = {ACCESS_READ | ACCESS_ORDERED, fh, 0, buf, count, datatype};
    return access_begin(call, __func__);
}
MPI_ALIAS(MPI_File_read_ordered_begin_c);

int PMPI_File_read_ordered_end(MPI_File fh, UNUSED void *buf, MPI_Status *status)
{
    return access_end(ACCESS_READ | ACCESS_ORDERED, fh, status, __func__);
}
MPI_ALIAS(MPI_File_read_ordered_end);
