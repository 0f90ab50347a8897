/* MPI_Pack and MPI_Unpack, native and external. The native form is the data bytes alone, as in a message.
 * Any thread may enter. */
#include "src/comm/comm.h"
#include "src/datatype/internal.h"

typedef enum { FORM_NATIVE, FORM_EXTERNAL } Form;
typedef enum { PACK, UNPACK } Direction;

/* The data of a call, and the buffer of its packed form. */
typedef struct {
    const void *base;
    MPI_Count count;
    MPI_Datatype datatype;
    const void *packed;
    MPI_Count room;
} Packing;

static int datarep_check(const char *datarep)
{
    if (!datarep)
        return error_null("datarep");
    if (strcmp(datarep, "external32") != 0)
        return error_new(MPI_ERR_UNSUPPORTED_DATAREP,
                         "datarep is \"%.64s\", but only \"external32\" can be packed", datarep);
    return MPI_SUCCESS;
}

static int room_check(const Packing *packing, Direction direction, int64_t position, int64_t size)
{
    const char *side = direction == PACK ? "out" : "in";
    if (packing->room < 0)
        return error_new(MPI_ERR_ARG, "%ssize is %lld, which is negative", side, (long long)packing->room);
    if (position < 0 || position > packing->room)
        return error_new(MPI_ERR_ARG, "position is %lld, but %ssize is %lld", (long long)position, side,
                         (long long)packing->room);
    if (size > packing->room - position)
        return error_new(MPI_ERR_TRUNCATE, "the data takes %lld bytes from position %lld, but %ssize is %lld",
                         (long long)size, (long long)position, side, (long long)packing->room);
    return size && !packing->packed ? error_new(MPI_ERR_BUFFER, "%sbuf is NULL", side) : MPI_SUCCESS;
}

static int convert(const Packing *packing, Form form, Direction direction, int64_t *position)
{
    PIN_UNTIL_RETURN(packing->datatype);
    if (!position)
        return error_null("position");
    Datatype *type;
    Buffer buffer;
    int error = datatype_check_buffer(packing->base, packing->count, packing->datatype, &type, &buffer);
    if (error)
        return error;
    const int64_t size = form == FORM_NATIVE ? (int64_t)buffer.size : packing->count * type->external_size;
    error = room_check(packing, direction, *position, size);
    if (error || size == 0)
        return error;

    char *packed = (char *)packing->packed + *position;
    if (form == FORM_NATIVE && direction == PACK)
        buffer_read(&buffer, 0, buffer.size, packed);
    else if (form == FORM_NATIVE)
        buffer_write(&buffer, 0, buffer.size, packed);
    else if (direction == PACK)
        datatype_pack_external(type, packing->base, 0, (int64_t)buffer.size, packed);
    else
        datatype_unpack_external(type, (void *)packing->base, 0, (int64_t)buffer.size, packed);
    *position += size;
    return MPI_SUCCESS;
}

static int convert_native(const Packing *packing, Direction direction, MPI_Count *position, MPI_Comm handle,
                          const char *function)
{
    PIN_UNTIL_RETURN(handle);
    Comm *comm;
    int error = comm_check(handle, &comm);
    if (!error)
        error = convert(packing, FORM_NATIVE, direction, position);
    return comm_raise(comm, error, function);
}

/* The position stays within the buffer's size, which is an int too. */
static int convert_narrow(const Packing *packing, Direction direction, int *position, MPI_Comm handle,
                          const char *function)
{
    if (!position)
        return convert_native(packing, direction, NULL, handle, function);
    MPI_Count wide = *position;
    const int error = convert_native(packing, direction, &wide, handle, function);
    *position = (int)wide;
    return error;
}

static int convert_external(const char *datarep, const Packing *packing, Direction direction,
                            int64_t *position, const char *function)
{
    const int error = datarep_check(datarep);
    return error_raise(error ? error : convert(packing, FORM_EXTERNAL, direction, position), function);
}

int PMPI_Pack(const void *inbuf, int incount, MPI_Datatype datatype, void *outbuf, int outsize, int *position,
              MPI_Comm comm)
{
    const Packing packing = {inbuf, incount, datatype, outbuf, outsize};
    return convert_narrow(&packing, PACK, position, comm, __func__);
}
MPI_ALIAS(MPI_Pack);

int PMPI_Pack_c(const void *inbuf, MPI_Count incount, MPI_Datatype datatype, void *outbuf, MPI_Count outsize,
                MPI_Count *position, MPI_Comm comm)
{
    const Packing packing = {inbuf, incount, datatype, outbuf, outsize};
    return convert_native(&packing, PACK, position, comm, __func__);
}
MPI_ALIAS(MPI_Pack_c);

int PMPI_Unpack(const void *inbuf, int insize, int *position, void *outbuf, int outcount,
                MPI_Datatype datatype, MPI_Comm comm)
{
    const Packing packing = {outbuf, outcount, datatype, inbuf, insize};
    return convert_narrow(&packing, UNPACK, position, comm, __func__);
}
MPI_ALIAS(MPI_Unpack);

int PMPI_Unpack_c(const void *inbuf, MPI_Count insize, MPI_Count *position, void *outbuf, MPI_Count outcount,
                  MPI_Datatype datatype, MPI_Comm comm)
{
    const Packing packing = {outbuf, outcount, datatype, inbuf, insize};
    return convert_native(&packing, UNPACK, position, comm, __func__);
}
MPI_ALIAS(MPI_Unpack_c);

int PMPI_Pack_external(const char *datarep, const void *inbuf, int incount, MPI_Datatype datatype,
                       void *outbuf, MPI_Aint outsize, MPI_Aint *position)
{
    const Packing packing = {inbuf, incount, datatype, outbuf, outsize};
    return convert_external(datarep, &packing, PACK, position, __func__);
}
MPI_ALIAS(MPI_Pack_external);

int PMPI_Pack_external_c(const char *datarep, const void *inbuf, MPI_Count incount, MPI_Datatype datatype,
                         void *outbuf, MPI_Count outsize, MPI_Count *position)
{
    const Packing packing = {inbuf, incount, datatype, outbuf, outsize};
    return convert_external(datarep, &packing, PACK, position, __func__);
}
MPI_ALIAS(MPI_Pack_external_c);

int PMPI_Unpack_external(const char *datarep, const void *inbuf, MPI_Aint insize, MPI_Aint *position,
                         void *outbuf, int outcount, MPI_Datatype datatype)
{
    const Packing packing = {outbuf, outcount, datatype, inbuf, insize};
    return convert_external(datarep, &packing, UNPACK, position, __func__);
}
MPI_ALIAS(MPI_Unpack_external);

int PMPI_Unpack_external_c(const char *datarep, const void *inbuf, MPI_Count insize, MPI_Count *position,
                           void *outbuf, MPI_Count outcount, MPI_Datatype datatype)
{
    const Packing packing = {outbuf, outcount, datatype, inbuf, insize};
    return convert_external(datarep, &packing, UNPACK, position, __func__);
}
MPI_ALIAS(MPI_Unpack_external_c);

static int packed_size(MPI_Count count, MPI_Datatype handle, Form form, int64_t *size)
{
    if (count == 0 && handle == MPI_DATATYPE_NULL) /* as MPI_Pack takes it */
        handle = MPI_BYTE;
    Datatype *type;
    int error = size ? datatype_check(handle, "datatype", &type) : error_null("size");
    if (!error)
        error = datatype_check_count(type, count);
    if (!error)
        *size = count * (form == FORM_NATIVE ? type->size : type->external_size);
    return error;
}

int PMPI_Pack_size(int incount, MPI_Datatype datatype, MPI_Comm handle, int *size)
{
    Comm *comm;
    MPI_Count wide;
    int error = comm_check(handle, &comm);
    if (!error)
        error = size ? packed_size(incount, datatype, FORM_NATIVE, &wide) : error_null("size");
    if (!error)
        *size = count_narrow(wide);
    return comm_raise(comm, error, __func__);
}
MPI_ALIAS(MPI_Pack_size);

int PMPI_Pack_size_c(MPI_Count incount, MPI_Datatype datatype, MPI_Comm handle, MPI_Count *size)
{
    Comm *comm;
    const int error = comm_check(handle, &comm);
    return comm_raise(comm, error ? error : packed_size(incount, datatype, FORM_NATIVE, size), __func__);
}
MPI_ALIAS(MPI_Pack_size_c);

int PMPI_Pack_external_size(const char *datarep, int incount, MPI_Datatype datatype, MPI_Aint *size)
{
    const int error = datarep_check(datarep);
    return error_raise(error ? error : packed_size(incount, datatype, FORM_EXTERNAL, size), __func__);
}
MPI_ALIAS(MPI_Pack_external_size);

int PMPI_Pack_external_size_c(const char *datarep, MPI_Count incount, MPI_Datatype datatype, MPI_Count *size)
{
    const int error = datarep_check(datarep);
    return error_raise(error ? error : packed_size(incount, datatype, FORM_EXTERNAL, size), __func__);
}
MPI_ALIAS(MPI_Pack_external_size_c);
