/* Jobs that come and go. Each of their processes gets an order from each parent, and answers it with a burst
 * of messages. */
#include "tests/soak/soak.h"

enum { CHILDREN_MAX = 2, RESULTS = 20 };

typedef struct {
    int serial, tag, size;
} Order;

static unsigned serial_of(const Order *order, int child, int result)
{
    return (unsigned)(order->serial + child * RESULTS + result);
}

void serve_parent(MPI_Comm parent)
{
    int rank, parents;
    MPI_Comm_rank(parent, &rank);
    MPI_Comm_remote_size(parent, &parents);
    for (int served = 0; served < parents; served++) {
        Order order;
        MPI_Status status;
        MPI_Recv(&order, sizeof order, MPI_BYTE, MPI_ANY_SOURCE, 0, parent, &status);
        for (int i = 0; i < RESULTS; i++) {
            unsigned char *result = pattern_new(serial_of(&order, rank, i), order.size + i);
            MPI_Send(result, order.size + i, MPI_BYTE, status.MPI_SOURCE, order.tag + i, parent);
            free(result);
        }
    }
    MPI_Comm_disconnect(&parent);
}

static void check_results(MPI_Comm children, int child, const Order *order)
{
    MPI_Send(order, sizeof *order, MPI_BYTE, child, 0, children);
    for (int i = 0; i < RESULTS; i++) {
        MPI_Status status;
        unsigned char *result = test_alloc(order->size + i);
        MPI_Recv(result, order->size + i, MPI_BYTE, child, MPI_ANY_TAG, children, &status);
        CHECK(status_is(&status, child, order->tag + i, order->size + i));
        CHECK(pattern_holds(result, serial_of(order, child, i), order->size + i));
        free(result);
    }
}

void spawn_and_check(const char *program, MPI_Comm comm, uint64_t *random)
{
    const int count = 1 + (int)test_random(random, CHILDREN_MAX), root = (int)test_random(random, ring.size);
    const bool alone = test_random(random, 2);
    Order order = {.serial = (int)test_random(random, 1 << 20) + ring.rank};
    order.tag = (int)test_random(random, 30000);
    order.size = (int)test_random(random, BYTES_MAX / 4);
    if (alone && ring.rank != root)
        return;
    MPI_Comm children;
    MPI_Comm_spawn(program, MPI_ARGV_NULL, count, MPI_INFO_NULL, alone ? 0 : root,
                   alone ? MPI_COMM_SELF : comm, &children, MPI_ERRCODES_IGNORE);
    for (int child = 0; child < count; child++)
        check_results(children, child, &order);
    MPI_Comm_disconnect(&children);
}
