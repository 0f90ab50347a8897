/* The library's state, and what follows from it. Any thread may enter at any time. */
#include "src/core/runtime.h"

#include "src/core/last_words.h"
#include "src/core/settings.h"
#include "src/launcher/launcher.h"

#include <stdio.h>
#include <unistd.h>

Runtime runtime;

const char *runtime_world_absence(void)
{
    return runtime.world < WORLD_ACTIVE ? "before MPI_Init" : "after MPI_Finalize";
}

int runtime_check(void)
{
    if (LIKELY(runtime.holders > 0))
        return MPI_SUCCESS;
    return error_new(MPI_ERR_OTHER, "MPI is not initialised: the call is %s, and no session is open",
                     runtime_world_absence());
}

int runtime_rank(void)
{
    return runtime.identified ? launcher_job.rank : 0;
}

int runtime_size(void)
{
    return runtime.identified ? launcher_job.size : 1;
}

int runtime_simulated_nodes(void)
{
    return setting_simulated_nodes ? (int)size_min(setting_simulated_nodes, launcher_job.size) : 1;
}

int runtime_node_within_host(int rank)
{
    return setting_transport == TRANSPORT_AUTO
               ? (int)((int64_t)rank * runtime_simulated_nodes() / launcher_job.size)
               : rank;
}

int runtime_node_of(int peer)
{
    if (peer >= launcher_job.size)
        return -1 - peer;
    if (setting_transport != TRANSPORT_AUTO)
        return peer;
    return launcher_node_of(peer) * runtime_simulated_nodes() + runtime_node_within_host(peer);
}

void runtime_await_peer(int peer)
{
    if (peer < launcher_job.size && !peers_reached[peer] && launcher_await_rank(peer) != RESULT_OK)
        result_fatal("cannot reach rank %d: %s", peer, result_cause());
}

_Noreturn void runtime_abort(int status, const char *cause)
{
    last_words_flush();
    /* The launcher is about to end the job, and can name the rank that failed first and give its status. */
    if (result_peer_may_have_ended)
        sleep(1);
    if (cause) {
        char line[3 * MPI_MAX_ERROR_STRING];
        if (runtime.identified)
            snprintf(line, sizeof line, "Strand: rank %d: %s\n", launcher_job.rank, cause);
        else
            snprintf(line, sizeof line, "Strand: %s\n", cause);
        last_words_say(line);
    }
    launcher_abort(status);
}
