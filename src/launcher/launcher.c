/* Chooses the client for the launcher that the environment shows, and passes calls on to it. */
#include "endpoints/base/checker.h"
#include "src/launcher/client.h"

#include "endpoints/base/clock.h"
#include "endpoints/base/text.h"
#include "src/launcher/claim.h"
#include "src/launcher/correction.h"
#include "src/launcher/external_wait.h"
#include "src/launcher/watcher.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

LauncherJob launcher_job = {.socket = -1};

static const LauncherClient *_Atomic client; /* NULL until started */
static _Atomic pid_t member;                 /* the process that is in the job; 0 once it has finished */
static _Atomic bool all_announced;
static bool fenced;

enum { QUIET_MILLISECONDS = 100 };

static void take_correction(LauncherJob *job)
{
    const char *text = getenv(CORRECTION_VARIABLE);
    uint64_t appnum, universe_size, connection;
    if (text && text_read_field(&text, '.', &appnum) && text_read_field(&text, '.', &universe_size) &&
        text_read_field(&text, '.', &connection) && connection == correction_connection(job->socket)) {
        job->appnum = (int)appnum;
        job->universe_size = (int)universe_size;
    }
}

Result launcher_start(void)
{
    if (client)
        return RESULT_OK;
    static const LauncherClient *const clients[] = {[STANDING_ALONE] = &launcher_alone,
                                                    [STANDING_PMI] = &launcher_pmi,
                                                    [STANDING_PMIX] = &launcher_pmix,
                                                    [STANDING_CHILD] = &launcher_alone};
    const LauncherClient *chosen = clients[claim_rank()];
    launcher_job = (LauncherJob){.size = 1, .local_size = 1, .appnum = -1, .universe_size = -1, .socket = -1};
    const Result result = chosen->start(&launcher_job);
    if (result != RESULT_OK)
        return result;
    if (chosen != &launcher_alone)
        take_correction(&launcher_job);
    launcher_job.one_host = launcher_job.local_size == launcher_job.size;
    member = getpid();
    client = chosen;
    return RESULT_OK;
}

Result launcher_announce(const char *card, bool needs_all)
{
    all_announced = launcher_job.size == 1;
    return all_announced ? RESULT_OK : client->announce(card, needs_all);
}

static Result test_first_barrier(void)
{
    if (all_announced)
        return RESULT_OK;
    const Result result = client->fence_test();
    if (result == RESULT_OK && !atomic_exchange(&all_announced, true))
        progress_wake_all();
    return result;
}

static bool have_all_announced(UNUSED void *argument)
{
    return all_announced;
}

static struct pollfd news_of_launcher(void)
{
    return (struct pollfd){.fd = client->descriptor(), .events = POLLIN};
}

Result launcher_await_rank(int rank)
{
    if (all_announced || rank == launcher_job.rank)
        return RESULT_OK;
    Result result;
    ExternalWait wait = {.is_over = have_all_announced};
    struct pollfd news = news_of_launcher();
    while ((result = test_first_barrier()) == RESULT_RETRY &&
           (result = client->has_announced(rank)) == RESULT_RETRY)
        external_wait_step(&wait, &news, 1);
    return result;
}

Result launcher_await_all(bool progress)
{
    Result result;
    if (all_announced)
        return RESULT_OK;
    const uint64_t since = clock_nanoseconds();
    ExternalWait wait = {.is_over = have_all_announced};
    struct pollfd news = news_of_launcher();
    while ((result = test_first_barrier()) == RESULT_RETRY &&
           (!client->have_all_announced || (result = client->have_all_announced()) == RESULT_RETRY)) {
        if (progress)
            external_wait_step(&wait, &news, 1);
        else if (poll(&news, 1, QUIET_MILLISECONDS) == 0 && progress_on_sleep)
            progress_on_sleep(since);
    }
    if (result == RESULT_OK)
        all_announced = true;
    return result;
}

Result launcher_card(int rank, char card[LAUNCHER_VALUE_MAX])
{
    return client->card(rank, card);
}

static Result await_end_of_barrier(void)
{
    Result result;
    ExternalWait wait = {0};
    struct pollfd news = news_of_launcher();
    while ((result = client->fence_test()) == RESULT_RETRY)
        external_wait_step(&wait, &news, 1);
    return result;
}

Result launcher_fence(void)
{
    fenced = true;
    if (launcher_job.size == 1)
        return RESULT_OK;
    Result result = await_end_of_barrier(); /* the first may still be going on */
    if (result == RESULT_OK)
        result = client->fence_enter();
    return result == RESULT_OK ? await_end_of_barrier() : result;
}

void launcher_fence_if_awaited(void)
{
    if (!fenced && launcher_job.size > 1 && client->is_awaited && client->is_awaited() &&
        launcher_await_all(true) == RESULT_OK)
        launcher_fence();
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
    checker_exit(status);
}

bool launcher_is_foreign(void)
{
    return client != &launcher_alone && !pmi_own_mpiexec();
}

bool launcher_tell_reported(void)
{
    const PmiLink *link = pmi_own_mpiexec();
    if (link)
        pmi_link_tell(link, "cmd=strand_reported\n");
    return link;
}

/* NULL unless an mpiexec of ours knows this process. */
static PmiLink *own_mpiexec(void)
{
    PmiLink *link;
    const bool known = member == getpid() && (pmi_own_mpiexec() || manager_started());
    return known && manager_link(&link) == RESULT_OK ? link : NULL;
}

void launcher_rest(bool resting)
{
    PmiLink *link = own_mpiexec();
    if (link)
        resting ? pmi_link_finalize(link) : pmi_link_greet(link);
    if (fenced && member == getpid() && client->rest)
        client->rest(resting);
}

bool launcher_tie(uint64_t job, bool tied)
{
    PmiLink *link = own_mpiexec();
    PmiReply reply;
    return link &&
           pmi_link_call(link, &reply, "strand_tie_result", "cmd=strand_tie job=%" PRIx64 " tied=%d\n", job,
                         tied) == RESULT_OK &&
           !reply.refused;
}

void launcher_finish(void)
{
    if (member != getpid())
        return;
    member = 0;
    watcher_stop();
    manager_finish();
    if (client->finish)
        client->finish();
}
