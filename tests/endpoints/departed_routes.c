/* The context on which communicators are made from groups is never closed. Its routes to a process of another
 * job end all the same once that has left. */
#include "endpoints/protocol/route.h"
#include "src/comm/participants.h"
#include "tests/support/test.h"

enum { THREADS = 2, ROUNDS = 300, LOOKS_MOST = 2000 };

static MPI_Group both;
static pthread_barrier_t in_step;

/* So many tags make the route's table grow, and so the tidier knows it. */
static void create_from_group(int thread)
{
    for (int round = 0; round < ROUNDS; round++) {
        char tag[32];
        MPI_Comm comm;
        snprintf(tag, sizeof tag, "%d %d", thread, round);
        pthread_barrier_wait(&in_step);
        MPI_Comm_create_from_group(both, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        MPI_Comm_disconnect(&comm);
    }
}

static uint32_t count_routes(void)
{
    Routes *routes = groups_context.routes;
    CHECK(routes);
    lock_acquire(&routes->lock, LOCK_ROUTES);
    const uint32_t count = routes->by_peer.count;
    lock_release(&routes->lock);
    return count;
}

int main(int argc, char **argv)
{
    MPI_Comm inter, merged;
    CHECK_EQUAL(argc, 1);
    test_start(MPI_THREAD_MULTIPLE);
    pthread_barrier_init(&in_step, NULL, THREADS);
    MPI_Comm_get_parent(&inter);
    const bool parent = inter == MPI_COMM_NULL;
    if (parent)
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter,
                       MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(inter, !parent, &merged);
    MPI_Comm_group(merged, &both);
    test_threads(THREADS, create_from_group);
    CHECK_EQUAL(count_routes(), 1);
    MPI_Group_free(&both);
    MPI_Comm_disconnect(&merged);
    MPI_Comm_disconnect(&inter);
    for (int looks = 0; parent && count_routes(); looks++) {
        CHECK(looks < LOOKS_MOST);
        MPI_Iprobe(0, 0, MPI_COMM_SELF, &(int){0}, MPI_STATUS_IGNORE);
        usleep(10000);
    }
    return test_finish();
}
