/* Handles as integers, for Fortran and other languages. Any thread may enter.
 *
 * These functions cannot report an error. An integer that names no object becomes a handle that every other
 * function refuses. */
#include "src/core/api.h"
#include "src/core/integer.h"

/* Gives a function both public names of its twin for Fortran: FORTRAN_ALIAS(MPI_Comm_c2f, MPI_Comm_toint); */
#define FORTRAN_ALIAS(name, twin)                                         \
    extern __typeof__(P##twin) P##name __attribute__((alias("P" #twin))); \
    extern __typeof__(P##twin) name __attribute__((weak, alias("P" #twin)))

int PMPI_Comm_toint(MPI_Comm comm)
{
    return integer_of(comm);
}
MPI_ALIAS(MPI_Comm_toint);
FORTRAN_ALIAS(MPI_Comm_c2f, MPI_Comm_toint);

MPI_Comm PMPI_Comm_fromint(int comm)
{
    return integer_handle(comm);
}
MPI_ALIAS(MPI_Comm_fromint);
FORTRAN_ALIAS(MPI_Comm_f2c, MPI_Comm_fromint);

int PMPI_Errhandler_toint(MPI_Errhandler errhandler)
{
    return integer_of(errhandler);
}
MPI_ALIAS(MPI_Errhandler_toint);
FORTRAN_ALIAS(MPI_Errhandler_c2f, MPI_Errhandler_toint);

MPI_Errhandler PMPI_Errhandler_fromint(int errhandler)
{
    return integer_handle(errhandler);
}
MPI_ALIAS(MPI_Errhandler_fromint);
FORTRAN_ALIAS(MPI_Errhandler_f2c, MPI_Errhandler_fromint);

int PMPI_File_toint(MPI_File file)
{
    return integer_of(file);
}
MPI_ALIAS(MPI_File_toint);
FORTRAN_ALIAS(MPI_File_c2f, MPI_File_toint);

MPI_File PMPI_File_fromint(int file)
{
    return integer_handle(file);
}
MPI_ALIAS(MPI_File_fromint);
FORTRAN_ALIAS(MPI_File_f2c, MPI_File_fromint);

int PMPI_Group_toint(MPI_Group group)
{
    return integer_of(group);
}
MPI_ALIAS(MPI_Group_toint);
FORTRAN_ALIAS(MPI_Group_c2f, MPI_Group_toint);

MPI_Group PMPI_Group_fromint(int group)
{
    return integer_handle(group);
}
MPI_ALIAS(MPI_Group_fromint);
FORTRAN_ALIAS(MPI_Group_f2c, MPI_Group_fromint);

int PMPI_Info_toint(MPI_Info info)
{
    return integer_of(info);
}
MPI_ALIAS(MPI_Info_toint);
FORTRAN_ALIAS(MPI_Info_c2f, MPI_Info_toint);

MPI_Info PMPI_Info_fromint(int info)
{
    return integer_handle(info);
}
MPI_ALIAS(MPI_Info_fromint);
FORTRAN_ALIAS(MPI_Info_f2c, MPI_Info_fromint);

int PMPI_Message_toint(MPI_Message message)
{
    return integer_of(message);
}
MPI_ALIAS(MPI_Message_toint);
FORTRAN_ALIAS(MPI_Message_c2f, MPI_Message_toint);

MPI_Message PMPI_Message_fromint(int message)
{
    return integer_handle(message);
}
MPI_ALIAS(MPI_Message_fromint);
FORTRAN_ALIAS(MPI_Message_f2c, MPI_Message_fromint);

int PMPI_Op_toint(MPI_Op op)
{
    return integer_of(op);
}
MPI_ALIAS(MPI_Op_toint);
FORTRAN_ALIAS(MPI_Op_c2f, MPI_Op_toint);

MPI_Op PMPI_Op_fromint(int op)
{
    return integer_handle(op);
}
MPI_ALIAS(MPI_Op_fromint);
FORTRAN_ALIAS(MPI_Op_f2c, MPI_Op_fromint);

int PMPI_Request_toint(MPI_Request request)
{
    return integer_of(request);
}
MPI_ALIAS(MPI_Request_toint);
FORTRAN_ALIAS(MPI_Request_c2f, MPI_Request_toint);

MPI_Request PMPI_Request_fromint(int request)
{
    return integer_handle(request);
}
MPI_ALIAS(MPI_Request_fromint);
FORTRAN_ALIAS(MPI_Request_f2c, MPI_Request_fromint);

int PMPI_Session_toint(MPI_Session session)
{
    return integer_of(session);
}
MPI_ALIAS(MPI_Session_toint);
FORTRAN_ALIAS(MPI_Session_c2f, MPI_Session_toint);

MPI_Session PMPI_Session_fromint(int session)
{
    return integer_handle(session);
}
MPI_ALIAS(MPI_Session_fromint);
FORTRAN_ALIAS(MPI_Session_f2c, MPI_Session_fromint);

int PMPI_Type_toint(MPI_Datatype datatype)
{
    return integer_of(datatype);
}
MPI_ALIAS(MPI_Type_toint);
FORTRAN_ALIAS(MPI_Type_c2f, MPI_Type_toint);

MPI_Datatype PMPI_Type_fromint(int datatype)
{
    return integer_handle(datatype);
}
MPI_ALIAS(MPI_Type_fromint);
FORTRAN_ALIAS(MPI_Type_f2c, MPI_Type_fromint);

int PMPI_Win_toint(MPI_Win win)
{
    return integer_of(win);
}
MPI_ALIAS(MPI_Win_toint);
FORTRAN_ALIAS(MPI_Win_c2f, MPI_Win_toint);

MPI_Win PMPI_Win_fromint(int win)
{
    return integer_handle(win);
}
MPI_ALIAS(MPI_Win_fromint);
FORTRAN_ALIAS(MPI_Win_f2c, MPI_Win_fromint);
