/* When the kernel starts to deny a rank cross-memory copies, its large messages still arrive: it receives
 * them in a pipeline, and the other rank copies all of those that it sends. */
#include "endpoints/base/settings.h"
#include "endpoints/transport/packet.h"
#include "tests/endpoints/copying.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { COPIED_ALONE = 65400, COPIED_TOGETHER = 4 << 20, ROUNDS = 4, FRAGMENTS_LEAST = 8 };

/* As a container's profile would. */
static bool deny_own_copies(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(rules), rules}) == 0;
}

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
        possible = world_rank == 0 || deny_own_copies();
        MPI_Bcast(&possible, 1, MPI_C_BOOL, 1, MPI_COMM_WORLD);
    }
    if (possible) {
        check_scheme(1, false);
        check_scheme(0, true);
    }
    test_finish();
    return possible ? 0 : TEST_SKIPPED;
}
