/* When the kernel starts to deny a rank cross-memory copies, its large messages still arrive: it receives
 * them in a pipeline, and the other rank copies all of those that it sends. */
#include "endpoints/base/settings.h"
#include "endpoints/transport/packet.h"
#include "tests/endpoints/copying.h"
#include "tests/support/seccomp.h"

enum { COPIED_ALONE = 65400, COPIED_TOGETHER = 4 << 20, ROUNDS = 4, FRAGMENTS_LEAST = 8 };

static uint64_t packets_sent(void)
{
    Channel *channel = channel_of(peer_get(1 - world_rank), endpoint_of_thread());
    lock_acquire(&channel->lock, LOCK_CHANNEL);
    const uint64_t sent = channel->sent;
    lock_release(&channel->lock);
    return sent;
}

static void check_scheme(int sender, bool pipelined)
{
    CHECK(COPIED_ALONE / setting_fragment_bytes >= FRAGMENTS_LEAST);
    for (int i = 0; i < 2 * ROUNDS; i++) {
        const uint64_t before = packets_sent();
        check_transfer(sender, i % 2 ? COPIED_TOGETHER : COPIED_ALONE);
        if (world_rank == sender)
            CHECK_EQUAL(packets_sent() - before >= FRAGMENTS_LEAST, pipelined);
    }
}

int main(void)
{
    bool possible = start_copying();
    if (possible) {
        check_scheme(0, false);
        possible = world_rank == 0 || deny_cross_copies(EPERM);
        MPI_Bcast(&possible, 1, MPI_C_BOOL, 1, MPI_COMM_WORLD);
    }
    if (possible) {
        check_scheme(1, false);
        check_scheme(0, true);
    }
    test_finish();
    return possible ? 0 : TEST_SKIPPED;
}
