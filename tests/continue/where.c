/* Which threads and calls run callbacks, and what a callback may wait for. Rank 1 serves rank 0's callbacks.
 */
#include "tests/continue/counting.h"

#include <semaphore.h>

enum { QUESTION, ANSWER, GO, ROUNDS = 20, SETTLING_MICROSECONDS = 30000 };

static sem_t ran, provided;
static MPI_Request continuations;

static int answer(int error, void *data)
{
    signal_rank(1, ANSWER);
    return data ? note_call(error, data) : error;
}

static void ask(void)
{
    signal_rank(0, QUESTION);
    await_rank(0, ANSWER);
}

/* Rank 0's blocking call ends only after its callback has run. */
static void inside_other_calls(void)
{
    for (int call = 0; call < 3; call++) {
        if (world_rank == 0)
            receive_then(answer, NULL, 1, QUESTION, continuations);
        else
            ask();
        if (call == 0) {
            MPI_Barrier(MPI_COMM_WORLD);
        } else if (world_rank == 1) {
            signal_rank(0, GO);
        } else {
            if (call == 1)
                MPI_Probe(1, GO, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            await_rank(1, GO);
        }
    }
}

static int wait_for_collective(int error, void *data)
{
    MPI_Request request;
    int sum;
    MPI_Iallreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(sum, 2);
    sem_post(&ran);
    return data ? note_call(error, data) : error;
}

static void blocking_in_callback(bool outside_mpi)
{
    if (world_rank == 0) {
        receive_then(wait_for_collective, NULL, 1, QUESTION, continuations);
    } else {
        signal_rank(0, QUESTION);
        wait_for_collective(MPI_SUCCESS, NULL);
    }
    if (!outside_mpi) {
        MPI_Wait(&continuations, MPI_STATUS_IGNORE);
        MPI_Start(&continuations);
    }
    sem_wait(&ran);
}

static int answer_and_post(int error, void *data)
{
    error = answer(error, data);
    sem_post(&ran);
    return error;
}

static void outside_mpi(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        if (world_rank == 1) {
            ask();
            continue;
        }
        Seen seen = {0};
        receive_then(answer_and_post, &seen, 1, QUESTION, continuations);
        sem_wait(&ran);
        CHECK(!pthread_equal(seen.thread, pthread_self()));
    }
}

/* MPI_Comm_dup runs no callbacks itself, and is asleep when the question comes. */
static void beside_a_constructor(void)
{
    MPI_Comm copy;
    if (world_rank == 0) {
        receive_then(answer, NULL, 1, QUESTION, continuations);
    } else {
        usleep(SETTLING_MICROSECONDS);
        ask();
    }
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Comm_free(&copy);
}

static int await_provider(int error, void *data)
{
    sem_wait(data);
    sem_post(&ran);
    return error;
}

static int provide(int error, void *data)
{
    sem_post(data);
    return error;
}

static void one_waits_for_another(void)
{
    if (world_rank == 1) {
        signal_rank(0, QUESTION);
        signal_rank(0, GO);
        return;
    }
    receive_then(await_provider, &provided, 1, QUESTION, continuations);
    receive_then(provide, &provided, 1, GO, continuations);
    sem_wait(&ran);
}

static MPI_Request started_for(int flags, const char *threads)
{
    MPI_Info info;
    MPI_Request own;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_continue_thread", threads);
    MPIX_Continue_init(flags, 0, info, &own);
    MPI_Info_free(&info);
    MPI_Start(&own);
    return own;
}

static void *attach_and_leave(void *own)
{
    receive_then(answer, NULL, 1, QUESTION, *(MPI_Request *)own);
    return NULL;
}

/* The callback is ready at another endpoint than that of the thread which has to run it. */
static void after_its_thread_has_left(void)
{
    MPI_Request own = started_for(0, "application");
    if (world_rank == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, attach_and_leave, (void *)&own);
        pthread_join(thread, NULL);
        await_rank(1, GO);
    } else {
        ask();
        signal_rank(0, GO);
    }
    MPI_Request_free(&own);
}

static void only_in_the_program(int flags, const char *threads)
{
    Seen seen = {0};
    MPI_Request own = started_for(flags, threads);
    receive_then(note_call, &seen, 1 - world_rank, GO, own);
    signal_rank(1 - world_rank, GO);
    usleep(SETTLING_MICROSECONDS);
    CHECK_EQUAL(seen.calls, 0);
    MPI_Wait(&own, MPI_STATUS_IGNORE);
    CHECK(seen.calls == 1 && pthread_equal(seen.thread, pthread_self()));
    MPI_Request_free(&own);
}

int main(int argc, char **argv)
{
    const bool multiple = start_by_argument(argc, argv);
    sem_init(&ran, 0, 0);
    sem_init(&provided, 0, 0);
    continuations = started_continuations(0);
    inside_other_calls();
    blocking_in_callback(false);
    if (multiple) {
        outside_mpi();
        blocking_in_callback(true);
        beside_a_constructor();
        one_waits_for_another();
        after_its_thread_has_left();
        only_in_the_program(MPIX_CONT_POLL_ONLY, "all");
    }
    only_in_the_program(0, multiple ? " Application" : "all");
    MPI_Wait(&continuations, MPI_STATUS_IGNORE);
    MPI_Request_free(&continuations);
    return test_finish();
}
