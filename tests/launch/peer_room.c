/* What is kept for a peer does not grow with the longest card that there may be. */
#include "endpoints/transport/peer.h"
#include "tests/support/test.h"

#include <malloc.h>

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    Peer *peer = peer_get(!world_rank);
    CHECK(malloc_usable_size(peer) < sizeof *peer + strlen(peer->card) + 4 * CACHE_LINE);
    return test_finish();
}
