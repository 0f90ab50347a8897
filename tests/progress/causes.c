/* The helper thread moves a long message that no rank waits for if it has a cause, and otherwise
 * leaves the cores and the locks alone. The second argument names the cause. */
#include "endpoints/base/text.h"
#include "locks/lock.h"
#include "src/core/request.h"
#include "tests/progress/busy.h"

enum { COUNT = 1 << 18 };
enum { NO_CAUSE_NANOSECONDS = 100000000, IDLE_LOOKS = 2000, LOOK_MICROSECONDS = 1000 };

static bool is_done(MPI_Request request)
{
    return request_done((const Request *)request);
}

static bool host_is_idle(void)
{
    char text[128] = "";
    text_read_file("/proc/loadavg", text, sizeof text);
    *strchr(text, '/') = '\0';
    return strtol(strrchr(text, ' '), NULL, 10) < sysconf(_SC_NPROCESSORS_ONLN);
}

/* Returns false if other programs have kept the host's cores busy. */
static bool sleep_until_done(MPI_Request request)
{
    int idle = 0;
    for (int look = 0; look < IDLE_LOOKS && !is_done(request); look++) {
        usleep(LOOK_MICROSECONDS);
        idle += host_is_idle();
    }
    CHECK(is_done(request) || idle < IDLE_LOOKS / 2);
    return is_done(request);
}

static void compute_without_cause(MPI_Request request)
{
    compute_for(NO_CAUSE_NANOSECONDS);
    CHECK(world_rank == 1 || !is_done(request));
    CHECK(!lock_needed());
}

/* The sender is neither idle in MPI nor away from it. */
static void talk_until_done(MPI_Request request)
{
    while (!is_done(request)) {
        OK(MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF));
        progress_poll(TOPIC_NONE);
        OK(MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE));
    }
}

static bool move_outside(const char *cause)
{
    static int data[2 * COUNT];
    MPI_Datatype type;
    MPI_Request request;
    OK(MPI_Type_vector(COUNT, 1, 2, MPI_INT, &type));
    OK(MPI_Type_commit(&type));
    data[2 * COUNT - 2] = world_rank == 0 ? COUNT : 0;
    if (world_rank == 0) {
        outside_wait();
        OK(MPI_Isend(data, 1, type, 1, 0, MPI_COMM_WORLD, &request));
    } else {
        OK(MPI_Irecv(data, 1, type, 0, 0, MPI_COMM_WORLD, &request));
        outside_post(0);
    }
    const bool ran = strcmp(cause, "idle") != 0 || sleep_until_done(request);
    while (strcmp(cause, "overdue") == 0 && !is_done(request))
        continue;
    if (strcmp(cause, "traffic") == 0 && world_rank == 0)
        talk_until_done(request);
    if (strcmp(cause, "none") == 0)
        compute_without_cause(request);
    outside_post(1 - world_rank);
    compute_until_posted();
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_EQUAL(data[2 * COUNT - 2], COUNT);
    OK(MPI_Type_free(&type));
    return ran;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    if (strcmp(argv[2], "idle") != 0)
        keep_to_one_core();
    outside_start(argc, argv);
    int ran = move_outside(argv[2]);
    OK(MPI_Allreduce(MPI_IN_PLACE, &ran, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD));
    const int status = outside_finish();
    return ran ? status : TEST_SKIPPED;
}
