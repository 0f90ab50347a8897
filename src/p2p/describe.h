/* What pending requests wait for, for hang reports. The waiting thread calls these. */
#pragma once

#include "src/comm/comm.h"

typedef struct {
    int count;
    const MPI_Request *handles;
    const int *integers; /* in place of the handles */
} RequestList;

/* For call_note, in calls that need all of a list, or any one. */
void requests_describe(const void *list, Awaited *awaited);
void requests_describe_any(const void *list, Awaited *awaited);

/* Parts of descriptions. The first adds "rank 1 with tag 2 on NAME". */
void awaited_append_envelope(Awaited *awaited, const Comm *comm, int rank, int tag);
void receive_describe(const char *what, const Comm *comm, int source, int tag, Awaited *awaited);
