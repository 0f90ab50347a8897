/* A loop on any call that tests, probes or waits moves all pending work, also when the call finds its own
 * work done. Unless it only completes its own requests, it yields its core, or naps if yields lose it a time
 * slice. */
#include "tests/support/test.h"

#include <sched.h>
#include <sys/syscall.h>
#include <time.h>

enum { TAG_SELF, TAG_WORK };

#define SELF MPI_COMM_SELF

static _Atomic int yields, naps;
static bool yields_are_lost;

/* These two stand in for the C library's. */
int sched_yield(void)
{
    yields++;
    return (int)(yields_are_lost ? syscall(SYS_nanosleep, &(struct timespec){0, 3000000}, NULL)
                                 : syscall(SYS_sched_yield));
}

int nanosleep(const struct timespec *requested_time, struct timespec *remaining)
{
    naps++;
    return (int)syscall(SYS_nanosleep, requested_time, remaining);
}

static void loop_until_changed(void (*call)(void), _Atomic int *word, int before)
{
    for (const time_t deadline = time(NULL) + 30; *word == before; call())
        CHECK(time(NULL) < deadline);
}

static MPI_Request finished_send(void)
{
    MPI_Request request;
    MPI_Isend(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, SELF, &request);
    return request;
}

static void call_wait(void)
{
    MPI_Wait(&(MPI_Request){finished_send()}, MPI_STATUS_IGNORE);
}

static void call_waitall(void)
{
    MPI_Waitall(1, &(MPI_Request){finished_send()}, MPI_STATUSES_IGNORE);
}

static void call_waitany(void)
{
    MPI_Waitany(1, &(MPI_Request){finished_send()}, &(int){0}, MPI_STATUS_IGNORE);
}

static void call_waitsome(void)
{
    MPI_Waitsome(1, &(MPI_Request){finished_send()}, &(int){0}, &(int){0}, MPI_STATUSES_IGNORE);
}

static void call_test_null(void)
{
    MPI_Test(&(MPI_Request){MPI_REQUEST_NULL}, &(int){0}, MPI_STATUS_IGNORE);
}

static void call_testall(void)
{
    MPI_Testall(1, &(MPI_Request){finished_send()}, &(int){0}, MPI_STATUSES_IGNORE);
}

static void call_probe(void)
{
    MPI_Probe(0, TAG_SELF, SELF, MPI_STATUS_IGNORE);
}

static void call_iprobe_finding(void)
{
    MPI_Iprobe(0, TAG_SELF, SELF, &(int){0}, MPI_STATUS_IGNORE);
}

static void call_iprobe_in_vain(void)
{
    MPI_Iprobe(0, TAG_WORK, SELF, &(int){0}, MPI_STATUS_IGNORE);
}

/* Rank 0 learns of the end without MPI. Rank 1 gets there only if rank 0 answers a synchronous send and takes
 * its steps of a collective. */
static void loop_beside_work(void (*call)(void), _Atomic int *over)
{
    MPI_Request requests[2];
    int sum = 1;
    const int before = *over;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &requests[0]);
    if (world_rank == 0) {
        MPI_Irecv(NULL, 0, MPI_BYTE, 1, TAG_WORK, MPI_COMM_WORLD, &requests[1]);
        loop_until_changed(call, over, before);
    } else {
        MPI_Issend(NULL, 0, MPI_BYTE, 0, TAG_WORK, MPI_COMM_WORLD, &requests[1]);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK_EQUAL(sum, 2);
    *over += world_rank;
    MPI_Barrier(MPI_COMM_WORLD);
}

/* It goes on yielding after the first time. */
static void loop_until_it_gives_way(void (*call)(void), _Atomic int *count)
{
    for (int i = 0; world_rank == 0 && i < 3; i++)
        loop_until_changed(call, count, *count);
}

int main(void)
{
    void (*const calls[])(void) = {call_wait,     call_waitall,        call_waitany,
                                   call_waitsome, call_test_null,      call_testall,
                                   call_probe,    call_iprobe_finding, call_iprobe_in_vain};
    test_start(MPI_THREAD_SINGLE);
    _Atomic int *over;
    MPI_Win window;
    MPI_Win_allocate_shared(sizeof *over, 1, MPI_INFO_NULL, MPI_COMM_WORLD, (void *)&over, &window);
    MPI_Win_shared_query(window, 0, &(MPI_Aint){0}, &(int){0}, (void *)&over);
    if (world_rank == 0)
        *over = 0;
    MPI_Send(NULL, 0, MPI_BYTE, 0, TAG_SELF, SELF);
    MPI_Barrier(MPI_COMM_WORLD);
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        loop_beside_work(calls[i], over);
        if (calls[i] != call_wait && calls[i] != call_waitall)
            loop_until_it_gives_way(calls[i], &yields);
    }
    yields_are_lost = true;
    loop_until_it_gives_way(call_iprobe_in_vain, &naps);
    loop_until_it_gives_way(call_test_null, &naps);
    MPI_Recv(NULL, 0, MPI_BYTE, 0, TAG_SELF, SELF, MPI_STATUS_IGNORE);
    MPI_Win_free(&window);
    return test_finish();
}
