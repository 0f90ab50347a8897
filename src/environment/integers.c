/* Handles as integers, for Fortran and other languages. Any thread may enter.
 *
 * These functions cannot report an error. An integer that names no object becomes a handle that every other
 * function refuses. */
#include "src/core/api.h"

int PMPI_Comm_toint(MPI_Comm comm)
{
    return object_to_integer(comm);
}
MPI_ALIAS(MPI_Comm_toint);

MPI_Comm PMPI_Comm_fromint(int comm)
{
    return object_from_integer(comm);
}
MPI_ALIAS(MPI_Comm_fromint);

int PMPI_Errhandler_toint(MPI_Errhandler errhandler)
{
    return object_to_integer(errhandler);
}
MPI_ALIAS(MPI_Errhandler_toint);

MPI_Errhandler PMPI_Errhandler_fromint(int errhandler)
{
    return object_from_integer(errhandler);
}
MPI_ALIAS(MPI_Errhandler_fromint);

int PMPI_File_toint(MPI_File file)
{
    return object_to_integer(file);
}
MPI_ALIAS(MPI_File_toint);

MPI_File PMPI_File_fromint(int file)
{
    return object_from_integer(file);
}
MPI_ALIAS(MPI_File_fromint);

int PMPI_Group_toint(MPI_Group group)
{
    return object_to_integer(group);
}
MPI_ALIAS(MPI_Group_toint);

MPI_Group PMPI_Group_fromint(int group)
{
    return object_from_integer(group);
}
MPI_ALIAS(MPI_Group_fromint);

int PMPI_Info_toint(MPI_Info info)
{
    return object_to_integer(info);
}
MPI_ALIAS(MPI_Info_toint);

MPI_Info PMPI_Info_fromint(int info)
{
    return object_from_integer(info);
}
MPI_ALIAS(MPI_Info_fromint);

int PMPI_Message_toint(MPI_Message message)
{
    return object_to_integer(message);
}
MPI_ALIAS(MPI_Message_toint);

MPI_Message PMPI_Message_fromint(int message)
{
    return object_from_integer(message);
}
MPI_ALIAS(MPI_Message_fromint);

int PMPI_Op_toint(MPI_Op op)
{
    return object_to_integer(op);
}
MPI_ALIAS(MPI_Op_toint);

MPI_Op PMPI_Op_fromint(int op)
{
    return object_from_integer(op);
}
MPI_ALIAS(MPI_Op_fromint);

int PMPI_Request_toint(MPI_Request request)
{
    return object_to_integer(request);
}
MPI_ALIAS(MPI_Request_toint);

MPI_Request PMPI_Request_fromint(int request)
{
    return object_from_integer(request);
}
MPI_ALIAS(MPI_Request_fromint);

int PMPI_Session_toint(MPI_Session session)
{
    return object_to_integer(session);
}
MPI_ALIAS(MPI_Session_toint);

MPI_Session PMPI_Session_fromint(int session)
{
    return object_from_integer(session);
}
MPI_ALIAS(MPI_Session_fromint);

int PMPI_Type_toint(MPI_Datatype datatype)
{
    return object_to_integer(datatype);
}
MPI_ALIAS(MPI_Type_toint);

MPI_Datatype PMPI_Type_fromint(int datatype)
{
    return object_from_integer(datatype);
}
MPI_ALIAS(MPI_Type_fromint);

int PMPI_Win_toint(MPI_Win win)
{
    return object_to_integer(win);
}
MPI_ALIAS(MPI_Win_toint);

MPI_Win PMPI_Win_fromint(int win)
{
    return object_from_integer(win);
}
MPI_ALIAS(MPI_Win_fromint);
