/* The mistakes of errors.F90, made in C. */
#include <mpi.h>

static int make_mistake(int mistake)
{
    int x[2] = {0}, one = 1, zero = 0;
    void *value;
    MPI_Request request;
    MPI_Datatype datatype = MPI_INTEGER;
    switch (mistake) {
    case 1:
        return MPI_Send(x, 1, MPI_INTEGER, 9, 0, MPI_COMM_WORLD);
    case 2:
        return MPI_Irecv(x, -1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, &request);
    case 3:
        return MPI_Bcast(x, 1, MPI_DATATYPE_NULL, 0, MPI_COMM_WORLD);
    case 4:
        return MPI_Waitall(-1, &request, MPI_STATUSES_IGNORE);
    case 5:
        return MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_KEYVAL_INVALID, &value, x);
    case 6:
        return MPI_Alltoallw(x, &one, &zero, &datatype, x + 1, &one, &zero, &datatype, MPI_COMM_NULL);
    case 7:
        return MPI_Info_set(MPI_INFO_NULL, "key", "value");
    case 8:
        return MPI_Op_free(&(MPI_Op){MPI_SUM});
    default:
        MPI_Type_contiguous(2, MPI_INTEGER, &datatype);
        const int code = MPI_Send(x, 1, datatype, 0, 0, MPI_COMM_WORLD);
        MPI_Type_free(&datatype);
        return code;
    }
}

void make_mistake_in_c_(const MPI_Fint *mistake, MPI_Fint *code)
{
    *code = make_mistake(*mistake);
}
