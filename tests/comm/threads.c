/* Threads make communicators at the same time, from different parents or with different tags, and in a
 * different order in each process. They also share one communicator's attributes, name and handler. */
#include "tests/comm/members.h"

#include <stdatomic.h>

enum { THREADS = 4, ROUNDS = 12, KINDS = 6 };

static MPI_Comm parents[THREADS];
static Members everyone;
static _Atomic int deleted;
static uint64_t first_seed;

static MPI_Comm through_intercommunicator(MPI_Comm parent)
{
    MPI_Comm side, inter, merged;
    MPI_Comm_split(parent, world_rank > 0, 0, &side);
    MPI_Intercomm_create(side, 0, parent, world_rank > 0 ? 0 : 1, 0, &inter);
    MPI_Intercomm_merge(inter, world_rank > 0, &merged);
    MPI_Comm_free(&side);
    MPI_Comm_free(&inter);
    return merged;
}

static MPI_Comm make(int thread, int kind)
{
    MPI_Group group = members_group(&everyone);
    MPI_Comm made;
    MPI_Request request = MPI_REQUEST_NULL;
    const char stringtag[] = {(char)('a' + thread), '\0'};
    if (kind == 0)
        MPI_Comm_dup(parents[thread], &made);
    else if (kind == 1)
        MPI_Comm_idup(parents[thread], &made, &request);
    else if (kind == 2)
        MPI_Comm_create(parents[thread], group, &made);
    else if (kind == 3)
        MPI_Comm_create_group(MPI_COMM_WORLD, group, thread, &made);
    else if (kind == 4)
        MPI_Comm_create_from_group(group, stringtag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made);
    else
        made = through_intercommunicator(parents[thread]);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Group_free(&group);
    return made;
}

static void create_at_once(int thread)
{
    uint64_t seed = first_seed + thread + THREADS * world_rank;
    for (int round = 0; round < ROUNDS * KINDS; round++) {
        usleep(test_random(&seed, 100));
        MPI_Comm made = make(thread, (round + thread / 2) % KINDS);
        int heard;
        MPI_Sendrecv(&thread, 1, MPI_INT, (world_rank + 1) % world_size, 0, &heard, 1, MPI_INT,
                     MPI_ANY_SOURCE, 0, made, MPI_STATUS_IGNORE);
        CHECK_EQUAL(heard, thread);
        check_and_free(made, &everyone, NULL);
    }
}

/* Rank 0 makes all in threads; the others make them in turn, so no creation may wait for another. */
static void create_one(int thread)
{
    check_and_free(make(thread, 0), &everyone, NULL);
}

static int count_deletion(MPI_Comm comm, int keyval, void *value, void *extra)
{
    (void)comm, (void)keyval;
    CHECK(value == extra);
    deleted++;
    return MPI_SUCCESS;
}

static void ignore_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
}

static void share_one(int thread)
{
    char name[MPI_MAX_OBJECT_NAME];
    for (int round = 0; round < 20 * ROUNDS; round++) {
        int keyval, flag, length;
        void *value;
        MPI_Errhandler handler;
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, count_deletion, &keyval, name);
        MPI_Comm_set_attr(parents[0], keyval, name);
        MPI_Comm_get_attr(parents[0], keyval, &value, &flag);
        CHECK(flag && value == name);
        MPI_Comm_delete_attr(parents[0], keyval);
        MPI_Comm_free_keyval(&keyval);
        MPI_Comm_set_name(parents[0], thread % 2 ? "odd" : "even");
        MPI_Comm_get_name(parents[0], name, &length);
        CHECK(strcmp(name, length == 3 ? "odd" : "even") == 0);
        MPI_Comm_create_errhandler(ignore_error, &handler);
        MPI_Comm_set_errhandler(parents[0], handler);
        MPI_Errhandler_free(&handler);
        CHECK_ERROR(MPI_Comm_rank(parents[0], NULL), MPI_ERR_ARG, "");
    }
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    first_seed = test_seed();
    everyone = members_from(0, 1);
    for (int thread = 0; thread < THREADS; thread++)
        MPI_Comm_dup(MPI_COMM_WORLD, &parents[thread]);
    test_threads(THREADS, create_at_once);
    if (world_rank == 0)
        test_threads(THREADS, create_one);
    for (int thread = THREADS - 1; world_rank > 0 && thread >= 0; thread--)
        create_one(thread);
    test_threads(THREADS, share_one);
    CHECK_EQUAL(deleted, THREADS * 20 * ROUNDS);
    for (int thread = 0; thread < THREADS; thread++)
        MPI_Comm_free(&parents[thread]);
    return test_finish();
}
