/* Those of MPICH's MPIX_ functions that have a plain meaning in Strand, and the end of a program that calls
 * one of the rest. Any thread may enter.
 *
 * A rank that dies ends the job, so the functions for recovering from that never meet a failed process. */
#include "translation.h"

#include <err.h>
#include <stdio.h>

void end_for_missing(const char *name)
{
    warnx("%s is an extension of MPICH's that Strand does not have, and the program cannot go on without its "
          "result",
          name);
    native.Abort(MPI_COMM_WORLD, MPI_ERR_UNSUPPORTED_OPERATION);
    abort();
}

/* This has no result that could be left unset, so the program may decide. */
int mpich_Comm_revoke(int comm)
{
    const int code =
        strand_error_new(MPI_ERR_UNSUPPORTED_OPERATION, "Strand does not have this extension of MPICH's");
    return result_out(strand_error_raise(OBJECT_COMM, Comm_in(comm), code, "PMPIX_Comm_revoke"));
}

int mpich_Comm_failure_ack(int comm)
{
    int size;
    return translated_Comm_size(comm, &size);
}

int mpich_Comm_get_failed(int comm, int *group)
{
    if (!group)
        return refuse(MPI_ERR_ARG, "failedgrp is NULL", "PMPIX_Comm_get_failed");
    *group = Group_out(MPI_GROUP_EMPTY);
    return mpich_Comm_failure_ack(comm);
}

int mpich_Comm_agree(int comm, int *flag)
{
    const int mine = flag ? *flag : 0;
    return result_out(native.Allreduce(&mine, flag, 1, MPI_INT, MPI_BAND, Comm_in(comm)));
}

int mpich_Comm_shrink(int comm, int *newcomm)
{
    return translated_Comm_split(comm, 0, 0, newcomm);
}

int mpich_Comm_test_threadcomm(int comm, int *flag)
{
    const int error = translated_Comm_test_inter(comm, flag);
    if (flag)
        *flag = false;
    return error;
}

/* Returns a truth, and no code. */
int mpich_Request_is_complete(int request)
{
    int complete = false;
    native.Request_get_status(Request_in(request), &complete, MPI_STATUS_IGNORE);
    return complete;
}

int mpich_Info_set_hex(int info, const char *key, const unsigned char *value, int size)
{
    char text[MPI_MAX_INFO_VAL] = "";
    if (size < 0 || size > (MPI_MAX_INFO_VAL - 1) / 2 || (size && !value))
        return refuse(MPI_ERR_INFO_VALUE, "value is NULL, or value_size is negative or too large",
                      "PMPIX_Info_set_hex");
    for (size_t i = 0; i < (size_t)size; i++)
        snprintf(&text[2 * i], sizeof "00", "%02X", value[i]);
    return translated_Info_set(info, key, text);
}
