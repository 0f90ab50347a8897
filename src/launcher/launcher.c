/* Chooses the client for the launcher that the environment shows, and passes calls on to it. */
#include "src/launcher/client.h"

#include <stdlib.h>
#include <unistd.h>

LauncherJob launcher_job;

static const LauncherClient *_Atomic client; /* NULL until started */
static _Atomic pid_t member;                 /* the process that is in the job; 0 once it has finished */

Result launcher_start(void)
{
    if (client)
        return RESULT_OK;
    /* PMI first: our mpiexec may itself run under a PMIx launcher. */
    const LauncherClient *chosen = getenv("PMI_FD")           ? &launcher_pmi
                                   : getenv("PMIX_NAMESPACE") ? &launcher_pmix
                                                              : &launcher_alone;
    launcher_job = (LauncherJob){.size = 1, .local_size = 1, .appnum = -1, .universe_size = -1};
    const Result result = chosen->start(&launcher_job);
    if (result != RESULT_OK)
        return result;
    launcher_job.one_host = launcher_job.local_size == launcher_job.size;
    member = getpid();
    client = chosen;
    return RESULT_OK;
}

Result launcher_put(const char *key, const char *value)
{
    return client->put(key, value);
}

Result launcher_fence(bool (*idle)(void))
{
    return client->fence(idle);
}

Result launcher_get(int rank, const char *key, char value[LAUNCHER_VALUE_MAX])
{
    return client->get(rank, key, value);
}

int launcher_node_of(int rank)
{
    return launcher_job.one_host ? 0 : client->node_of(rank);
}

Result launcher_name(NameAction action, NameRequest *request)
{
    return client->name(action, request);
}

_Noreturn void launcher_abort(int status)
{
    if (status != 0 && (status & 0xff) == 0)
        status = 1; /* only eight bits survive, and a failure must not read as success */
    if (member == getpid() && client->abort)
        client->abort(status & 0xff);
    _exit(status);
}

void launcher_rest(bool resting)
{
    PmiLink *link;
    if (member == getpid() && (pmi_own_mpiexec() || manager_started()) && manager_link(&link) == RESULT_OK)
        resting ? pmi_link_finalize(link) : pmi_link_greet(link);
}

void launcher_finish(void)
{
    if (member != getpid())
        return;
    member = 0;
    manager_finish();
    if (client->finish)
        client->finish();
}
