/* Traffic that shows an intercommunicator to work. */
#pragma once

#include "tests/support/test.h"

/* Collective over both groups: a large message between every pair, then a sum on the merged communicator. */
static inline void check_connected(MPI_Comm inter, int remote_size)
{
    enum { COUNT = 20000, REMOTE_MAX = 8 };
    int rank, size, found;
    MPI_Comm_rank(inter, &rank);
    MPI_Comm_size(inter, &size);
    MPI_Comm_remote_size(inter, &found);
    CHECK_EQUAL(found, remote_size);
    CHECK(remote_size <= REMOTE_MAX);

    int *sent = test_alloc(COUNT * sizeof(int)), *got = test_alloc(COUNT * sizeof(int));
    for (int i = 0; i < COUNT; i++)
        sent[i] = rank * COUNT + i;
    MPI_Request requests[REMOTE_MAX];
    for (int peer = 0; peer < remote_size; peer++)
        CHECK_EQUAL(MPI_Isend(sent, COUNT, MPI_INT, peer, rank, inter, &requests[peer]), MPI_SUCCESS);
    for (int peer = 0; peer < remote_size; peer++) {
        MPI_Status status;
        CHECK_EQUAL(MPI_Recv(got, COUNT, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, inter, &status), MPI_SUCCESS);
        CHECK_EQUAL(status.MPI_TAG, status.MPI_SOURCE);
        for (int i = 0; i < COUNT; i++)
            CHECK_EQUAL(got[i], status.MPI_SOURCE * COUNT + i);
    }
    CHECK_EQUAL(MPI_Waitall(remote_size, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
    free(sent);
    free(got);

    MPI_Comm merged;
    CHECK_EQUAL(MPI_Intercomm_merge(inter, 0, &merged), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Allreduce(&(int){1}, &found, 1, MPI_INT, MPI_SUM, merged), MPI_SUCCESS);
    CHECK_EQUAL(found, size + remote_size);
    MPI_Comm_free(&merged);
}

static inline void check_and_disconnect(MPI_Comm inter, int remote_size)
{
    check_connected(inter, remote_size);
    CHECK_EQUAL(MPI_Comm_disconnect(&inter), MPI_SUCCESS);
    CHECK(inter == MPI_COMM_NULL);
}

static inline MPI_Info info_with(const char *key, const char *value)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}
