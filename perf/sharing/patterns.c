/* The patterns. A worker's peer is the worker of the same index on the other of two ranks,
 * or itself on one rank. With a peer each, rank 0 has a worker for each other rank, and those have one. */
#include "perf/sharing/patterns.h"

#include <mpi-ext.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    FACES = 6,
    FACE_ROOM = 4096,
    STRIDED = -1,        /* in place of a face's bytes */
    LARGE_BYTES = 40960, /* above the default eager limit */
    LARGE_EVERY = 16,    /* rounds */
    BUFFER_BYTES = NEIGHBOURS * FACE_ROOM + LARGE_BYTES,
    PARTITIONS = 4,
    PARTITION_BYTES = 256,
    TARGET_BYTES = 2 * FACE_ROOM
};

static int worker_count;
static MPI_Datatype strided; /* used by all threads, as a program's face type is */
static const Worker *first_worker;
static MPI_Request whole_send, whole_receive;
static char *whole_out, *whole_in;

static char *buffer_new(size_t size)
{
    char *buffer = aligned_alloc(FACE_ROOM, size);
    if (!buffer)
        abort();
    return memset(buffer, 0, size);
}

/* Halos */

typedef struct {
    int offset, count, tag;
    MPI_Datatype type;
} Face;

/* Six faces that take different ways through the library, and then small edges and corners. */
static Face face_of(const Worker *worker, int index)
{
    static const int bytes[FACES] = {8, 64, 256, 1024, STRIDED, FACE_ROOM};
    Face face = {index * FACE_ROOM, index < FACES ? bytes[index] : 24, worker->first_tag + index, MPI_BYTE};
    if (face.count == STRIDED) {
        face.count = 1;
        face.type = strided;
    } else if (face.count == FACE_ROOM && worker->round % LARGE_EVERY == LARGE_EVERY - 1) {
        face.offset = NEIGHBOURS * FACE_ROOM;
        face.count = LARGE_BYTES;
    }
    return face;
}

static void post_receives(Worker *worker, bool one_tag)
{
    for (int i = 0; i < worker->faces; i++) {
        const Face face = face_of(worker, i);
        MPI_Irecv(worker->in + face.offset, face.count, face.type,
                  worker->any_source ? MPI_ANY_SOURCE : worker->peer,
                  worker->any_tag ? MPI_ANY_TAG
                  : one_tag       ? 0
                                  : face.tag,
                  worker->comm, &worker->requests[i]);
    }
}

static void post_sends(Worker *worker, bool one_tag)
{
    for (int i = 0; i < worker->faces; i++) {
        const Face face = face_of(worker, i);
        MPI_Isend(worker->out + face.offset, face.count, face.type, worker->peer, one_tag ? 0 : face.tag,
                  worker->comm, &worker->requests[worker->faces + i]);
    }
}

/* One round in three sends first, and probes, so that messages are unexpected. */
static int exchange(Worker *worker, bool one_tag)
{
    if (worker->round % 3 == 2) {
        post_sends(worker, one_tag);
        MPI_Probe(worker->any_source ? MPI_ANY_SOURCE : worker->peer,
                  worker->any_tag ? MPI_ANY_TAG : worker->first_tag, worker->comm, MPI_STATUS_IGNORE);
        post_receives(worker, one_tag);
    } else {
        post_receives(worker, one_tag);
        post_sends(worker, one_tag);
    }
    MPI_Waitall(2 * worker->faces, worker->requests, MPI_STATUSES_IGNORE);
    return 2 * worker->faces;
}

static int halo(Worker *worker)
{
    return exchange(worker, false);
}

static int one_tag_halo(Worker *worker)
{
    return exchange(worker, true);
}

/* Completion callbacks */

static void continuations_open(Worker *worker)
{
    MPIX_Continue_init(0, 0, MPI_INFO_NULL, &worker->continuations);
    MPI_Start(&worker->continuations);
}

static void continuations_close(Worker *worker)
{
    MPI_Request_free(&worker->continuations);
}

static void shared_open(Worker *worker)
{
    if (worker->index == 0)
        continuations_open(worker);
    worker->continuations = first_worker->continuations;
}

static void shared_close(Worker *worker)
{
    if (worker->index == 0)
        continuations_close(worker);
}

static int count_callback(int error, void *worker)
{
    ((Worker *)worker)->pending--;
    return error;
}

/* Each receive has a callback, and the sends have one together. */
static void post_with_callbacks(Worker *worker)
{
    worker->pending = worker->faces + 1;
    post_receives(worker, false);
    for (int i = 0; i < worker->faces; i++)
        MPIX_Continue(&worker->requests[i], count_callback, worker, 0, MPI_STATUS_IGNORE,
                      worker->continuations);
    post_sends(worker, false);
    MPIX_Continueall(worker->faces, &worker->requests[worker->faces], count_callback, worker, 0,
                     MPI_STATUSES_IGNORE, worker->continuations);
}

static int callbacks(Worker *worker)
{
    post_with_callbacks(worker);
    MPI_Wait(&worker->continuations, MPI_STATUS_IGNORE);
    MPI_Start(&worker->continuations);
    return 2 * worker->faces;
}

/* Threads may not all wait for one request, but a probe that finds nothing runs callbacks too. */
static int shared_callbacks(Worker *worker)
{
    post_with_callbacks(worker);
    while (worker->pending)
        MPI_Iprobe(worker->peer, worker->first_tag, worker->comm, &(int){0}, MPI_STATUS_IGNORE);
    return 2 * worker->faces;
}

/* Persistent and partitioned requests */

static void persistent_open(Worker *worker)
{
    for (int i = 0; i < worker->faces; i++) {
        const Face face = face_of(worker, i);
        MPI_Recv_init(worker->in + face.offset, face.count, face.type, worker->peer, face.tag, worker->comm,
                      &worker->requests[i]);
        MPI_Send_init(worker->out + face.offset, face.count, face.type, worker->peer, face.tag, worker->comm,
                      &worker->requests[worker->faces + i]);
    }
}

static int persistent(Worker *worker)
{
    MPI_Startall(2 * worker->faces, worker->requests);
    MPI_Waitall(2 * worker->faces, worker->requests, MPI_STATUSES_IGNORE);
    return 2 * worker->faces;
}

static void requests_free(Worker *worker)
{
    for (int i = 0; i < 2 * worker->faces; i++)
        MPI_Request_free(&worker->requests[i]);
}

static void partitioned_open(Worker *worker)
{
    MPI_Precv_init(worker->in, PARTITIONS, PARTITION_BYTES, MPI_BYTE, worker->peer, worker->first_tag,
                   worker->comm, MPI_INFO_NULL, &worker->requests[0]);
    MPI_Psend_init(worker->out, PARTITIONS, PARTITION_BYTES, MPI_BYTE, worker->peer, worker->first_tag,
                   worker->comm, MPI_INFO_NULL, &worker->requests[1]);
}

static int partitioned(Worker *worker)
{
    int arrived;
    MPI_Startall(2, worker->requests);
    for (int i = 0; i < PARTITIONS; i++)
        MPI_Pready(i, worker->requests[1]);
    MPI_Parrived(worker->requests[0], 0, &arrived);
    MPI_Waitall(2, worker->requests, MPI_STATUSES_IGNORE);
    return 2 * PARTITIONS;
}

static void partitions_open(Worker *worker)
{
    if (worker->index > 0)
        return;
    whole_out = buffer_new((size_t)THREADS * PARTITION_BYTES);
    whole_in = buffer_new((size_t)THREADS * PARTITION_BYTES);
    MPI_Precv_init(whole_in, worker_count, PARTITION_BYTES, MPI_BYTE, worker->peer, 0, worker->comm,
                   MPI_INFO_NULL, &whole_receive);
    MPI_Psend_init(whole_out, worker_count, PARTITION_BYTES, MPI_BYTE, worker->peer, 0, worker->comm,
                   MPI_INFO_NULL, &whole_send);
}

/* One pair of requests, with a partition for each thread. Threads meet between rounds, so it takes three: the
 * main thread starts the requests, all mark their partitions, and the main thread waits. */
static int partitions(Worker *worker)
{
    if (worker->round % 3 == 1) {
        int arrived;
        MPI_Pready(worker->index, whole_send);
        MPI_Parrived(whole_receive, worker->index, &arrived);
        return 2;
    }
    if (worker->index == 0 && worker->round % 3 == 0)
        MPI_Startall(2, (MPI_Request[]){whole_receive, whole_send});
    else if (worker->index == 0)
        MPI_Waitall(2, (MPI_Request[]){whole_receive, whole_send}, MPI_STATUSES_IGNORE);
    return 0;
}

static void partitions_close(Worker *worker)
{
    if (worker->index > 0)
        return;
    MPI_Request_free(&whole_receive);
    MPI_Request_free(&whole_send);
    free(whole_out);
    free(whole_in);
}

/* Collectives */

static int collectives(Worker *worker)
{
    switch (worker->round % 6) {
    case 0:
        MPI_Barrier(worker->comm);
        break;
    case 1:
        MPI_Allreduce(worker->out, worker->in, 1, MPI_DOUBLE, MPI_SUM, worker->comm);
        break;
    case 2:
        MPI_Bcast(worker->in, 256, MPI_BYTE, 0, worker->comm);
        break;
    case 3:
        MPI_Allreduce(worker->out, worker->in, 512, MPI_DOUBLE, MPI_SUM, worker->comm);
        break;
    case 4:
        MPI_Alltoall(worker->out, 64, MPI_BYTE, worker->in, 64, MPI_BYTE, worker->comm);
        break;
    default:
        MPI_Iallreduce(worker->out, worker->in, 8, MPI_DOUBLE, MPI_MAX, worker->comm, &worker->requests[0]);
        MPI_Wait(&worker->requests[0], MPI_STATUS_IGNORE);
    }
    return 1;
}

/* One-sided operations: one target, in whose window each thread has its own pages */

static bool opens_window(const Worker *worker)
{
    return worker->index == 0 || worker->comm != MPI_COMM_WORLD;
}

static void window_open(Worker *worker)
{
    if (!opens_window(worker)) {
        worker->window = first_worker->window;
        return;
    }
    void *base;
    MPI_Win_allocate((MPI_Aint)worker_count * TARGET_BYTES, 1, MPI_INFO_NULL, worker->comm, &base,
                     &worker->window);
    memset(base, 0, (size_t)worker_count * TARGET_BYTES);
    MPI_Barrier(worker->comm);
    MPI_Win_lock_all(0, worker->window);
}

static MPI_Aint place(const Worker *worker, int offset)
{
    return (MPI_Aint)worker->index * TARGET_BYTES + offset;
}

static int put(Worker *worker)
{
    MPI_Put(worker->out, 8, MPI_BYTE, worker->peer, place(worker, 0), 8, MPI_BYTE, worker->window);
    MPI_Put(worker->out, 1024, MPI_BYTE, worker->peer, place(worker, 1024), 1024, MPI_BYTE, worker->window);
    MPI_Get(worker->in, 64, MPI_BYTE, worker->peer, place(worker, 2048), 64, MPI_BYTE, worker->window);
    MPI_Win_flush(worker->peer, worker->window);
    return 3;
}

static int accumulate(Worker *worker)
{
    MPI_Accumulate(worker->out, 1, MPI_INT64_T, worker->peer, place(worker, 0), 1, MPI_INT64_T, MPI_SUM,
                   worker->window);
    MPI_Accumulate(worker->out, 128, MPI_DOUBLE, worker->peer, place(worker, 1024), 128, MPI_DOUBLE, MPI_SUM,
                   worker->window);
    MPI_Fetch_and_op(worker->out, worker->in, MPI_INT64_T, worker->peer, place(worker, 2048), MPI_SUM,
                     worker->window);
    MPI_Win_flush(worker->peer, worker->window);
    return 3;
}

static void window_close(Worker *worker)
{
    if (!opens_window(worker))
        return;
    MPI_Win_unlock_all(worker->window);
    MPI_Win_free(&worker->window);
}

static const Pattern patterns[] = {
    {"comms", OWN_COMM, FACES, .round = halo},
    {"comms-any-source", OWN_COMM, FACES, halo, .any_source = true},
    {"comms-any-tag", OWN_COMM, FACES, halo, .any_tag = true},
    {"comms-any-both", OWN_COMM, FACES, halo, .any_source = true, .any_tag = true},
    {"comms-main-first", OWN_COMM, FACES, halo, .first_user = MAIN_THREAD},
    {"comms-traded", OWN_COMM, FACES, halo, .first_user = NEXT_THREAD},
    {"tags", OWN_TAGS, FACES, .round = halo},
    {"tags-26", OWN_TAGS, NEIGHBOURS, .round = halo},
    {"tags-any-source", OWN_TAGS, FACES, halo, .any_source = true},
    {"tags-main-first", OWN_TAGS, FACES, halo, .first_user = MAIN_THREAD},
    {"tags-traded", OWN_TAGS, FACES, halo, .first_user = NEXT_THREAD},
    {"peers", OWN_PEER, FACES, .round = one_tag_halo},
    {"callbacks", OWN_TAGS, FACES, callbacks, continuations_open, .close = continuations_close},
    {"callbacks-shared", OWN_TAGS, FACES, shared_callbacks, shared_open, .close = shared_close},
    {"persistent", OWN_TAGS, FACES, persistent, persistent_open, .close = requests_free},
    {"partitioned", OWN_TAGS, 1, partitioned, partitioned_open, .close = requests_free},
    {"partitions", OWN_TAGS, 0, partitions, partitions_open, .close = partitions_close},
    {"collectives", OWN_COMM, 0, .round = collectives},
    {"put", OWN_TAGS, 0, put, window_open, .close = window_close},
    {"put-windows", OWN_COMM, 0, put, window_open, .close = window_close},
    {"accumulate-windows", OWN_COMM, 0, accumulate, window_open, .close = window_close},
    {"accumulate", OWN_TAGS, 0, accumulate, window_open, .close = window_close},
};

const Pattern *pattern_find(const char *name)
{
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        if (strcmp(name, patterns[i].name) == 0)
            return &patterns[i];
    return NULL;
}

int pattern_open(const Pattern *pattern, Worker *workers, int most)
{
    int rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Type_vector(16, 1, 4, MPI_DOUBLE, &strided);
    MPI_Type_commit(&strided);
    first_worker = workers;
    worker_count = pattern->separation != OWN_PEER ? most
                   : rank > 0                      ? 1
                   : ranks - 1 < most              ? ranks - 1
                                                   : most;
    for (int i = 0; i < worker_count; i++) {
        Worker *worker = &workers[i];
        *worker = (Worker){.index = i,
                           .peer = pattern->separation != OWN_PEER ? ranks - 1 - rank
                                   : rank > 0                      ? 0
                                                                   : i + 1,
                           .comm = MPI_COMM_WORLD,
                           .first_tag = pattern->separation == OWN_TAGS ? NEIGHBOURS * i : 0,
                           .faces = pattern->faces,
                           .any_source = pattern->any_source,
                           .any_tag = pattern->any_tag,
                           .out = buffer_new(BUFFER_BYTES),
                           .in = buffer_new(BUFFER_BYTES)};
        if (pattern->separation == OWN_COMM)
            MPI_Comm_dup(MPI_COMM_WORLD, &worker->comm);
        if (pattern->open)
            pattern->open(worker);
    }
    return worker_count;
}

void pattern_close(const Pattern *pattern, Worker *workers, int count)
{
    for (int i = 0; i < count; i++) {
        if (pattern->close)
            pattern->close(&workers[i]);
        if (pattern->separation == OWN_COMM)
            MPI_Comm_free(&workers[i].comm);
        free(workers[i].out);
        free(workers[i].in);
    }
    MPI_Type_free(&strided);
}
