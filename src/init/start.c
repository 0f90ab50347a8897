/* Start-up, the holders of the runtime, and the end of the process. Threads may start sessions at once,
 * before the library's locks work, so a plain mutex orders them. It is held across start-up and nothing else
 * that waits. */
#include "src/init/start.h"

#include "endpoints/endpoints.h"
#include "endpoints/transport/net/net.h"
#include "src/comm/draft.h"
#include "src/core/error_codes.h"
#include "src/core/request.h"
#include "src/core/runtime.h"
#include "src/core/settings.h"
#include "src/diagnostics/diagnostics.h"
#include "src/dynamic/connection.h"
#include "src/dynamic/dynamic.h"
#include "src/environment/environment.h"
#include "src/launcher/launcher.h"
#include "src/p2p/buffered.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

typedef enum { STAGE_NEW, STAGE_FAILED, STAGE_RUNNING, STAGE_STOPPED } Stage;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic Stage stage;
static pid_t owner;  /* tells a forked child that the runtime is not its own */
static bool exiting; /* the process's exit found the runtime still held */
static bool fenced;  /* no other rank can need this one any more */

static void end_on_fatal(const char *cause)
{
    runtime_abort(MPI_ERR_OTHER, cause);
}

static Result fetch_card(int rank, char card[CARD_MAX])
{
    return launcher_get(rank, "card", card);
}

static int usable_cores(void)
{
    cpu_set_t set;
    return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : (int)sysconf(_SC_NPROCESSORS_ONLN);
}

static EndpointsConfig describe_process(bool threaded)
{
    return (EndpointsConfig){.rank = launcher_job.rank,
                             .size = launcher_job.size,
                             .threaded = threaded,
                             .needs_network = setting_transport != TRANSPORT_AUTO || !launcher_job.one_host ||
                                              runtime_simulated_nodes() > 1,
                             .one_host = launcher_job.one_host,
                             .node = runtime_node_within_host(launcher_job.rank),
                             .cores = usable_cores(),
                             .crowded = launcher_job.local_size > sysconf(_SC_NPROCESSORS_ONLN),
                             .fetch_card = fetch_card};
}

static Result publish_job_id(void)
{
    uint64_t job;
    if (getrandom(&job, sizeof job, 0) != sizeof job)
        return result_fail("getrandom: %s", strerror(errno));
    char text[20];
    snprintf(text, sizeof text, "%" PRIx64, job);
    return launcher_put("job", text);
}

static Result join_job(bool threaded)
{
    const EndpointsConfig config = describe_process(threaded);
    char text[CARD_MAX];
    Result result = endpoints_start(&config);
    if (result != RESULT_OK)
        return result;
    peer_own_card(text);
    result = launcher_put("card", text);
    if (result == RESULT_OK && config.rank == 0)
        result = publish_job_id();
    if (result == RESULT_OK)
        result = launcher_fence(NULL);
    if (result == RESULT_OK)
        result = launcher_get(0, "job", text);
    if (result != RESULT_OK)
        return result;
    endpoints_join(strtoull(text, NULL, 16));
    /* Hosts watch each other in a ring, so that a cut link is noticed also between ranks that never talk. */
    const int next = (config.rank + 1) % config.size;
    if (launcher_node_of(next) != launcher_node_of(config.rank))
        net_watch_peer(peer_get(next));
    return RESULT_OK;
}

static bool serve_peers(void)
{
    diagnostics_await_others();
    return progress_poll(TOPIC_ANY_ENDPOINT);
}

/* Peers open this process's memory only when they first need it, so it may not go before they are done. */
static void stop(void)
{
    stage = STAGE_STOPPED;
    if (!fenced) {
        diagnostics_finish();
        endpoints_let_peers_leave(true);
        launcher_fence(serve_peers);
    }
    endpoints_stop();
    launcher_finish();
}

/* Exit handlers and destructors that run later may still finalise, and then stop the runtime themselves. */
static void stop_at_exit(void)
{
    if (getpid() != owner)
        return;
    pthread_mutex_lock(&mutex);
    exiting = true;
    const bool idle = runtime.holders == 0;
    pthread_mutex_unlock(&mutex);
    if (idle)
        stop();
}

static int start_locked(int thread_level)
{
    int error = settings_read();
    if (!error)
        error = errhandler_initial_check();
    if (!error)
        error = error_from(launcher_start());
    if (error)
        return error;
    runtime.identified = true;
    result_on_fatal = end_on_fatal;
    stage = STAGE_FAILED;
    error = error_from(join_job(thread_level == MPI_THREAD_MULTIPLE));
    if (error)
        return error;
    comms_start(launcher_job.rank, launcher_job.size);
    environment_publish(thread_level);
    owner = getpid();
    atexit(stop_at_exit);
    diagnostics_start();
    stage = STAGE_RUNNING;
    return MPI_SUCCESS;
}

/* Between MPI_Finalize and a later session, the end of this or any other process is no fault. */
static void rest(bool resting)
{
    launcher_rest(resting);
    net_rest(resting);
}

int runtime_acquire(int thread_level)
{
    pthread_mutex_lock(&mutex);
    if (thread_level == MPI_THREAD_MULTIPLE && !lock_needed())
        lock_enable();
    int error = MPI_SUCCESS;
    if (stage == STAGE_NEW)
        error = start_locked(thread_level);
    else if (stage != STAGE_RUNNING)
        error = error_new(MPI_ERR_OTHER, "MPI cannot start: %s",
                          stage == STAGE_FAILED ? "an earlier attempt failed" : "the process is exiting");
    if (!error) {
        if (fenced)
            rest(false);
        endpoints_let_peers_leave(false);
        runtime.holders++;
        fenced = false;
    }
    pthread_mutex_unlock(&mutex);
    return error;
}

int runtime_release(bool world)
{
    /* The process's buffer and its freed requests may belong to another holder, and wait for its next calls.
     */
    if (world || runtime.holders == 1) {
        buffered_finalize(NULL);
        requests_drain();
        connections_finalize(runtime.holders == 1);
    }
    endpoints_drain();
    int error = MPI_SUCCESS;
    if (world) {
        diagnostics_finish();
        endpoints_let_peers_leave(runtime.holders == 1);
        error = error_from(launcher_fence(serve_peers));
    }
    objects_collect();

    pthread_mutex_lock(&mutex);
    const bool last = --runtime.holders == 0, stopping = last && exiting;
    fenced = world && last;
    if (fenced && !stopping)
        rest(true); /* the program may leave by _exit or exec, which run no exit handler */
    pthread_mutex_unlock(&mutex);
    if (last)
        dynamic_stop();
    if (stopping)
        stop();
    return error;
}
