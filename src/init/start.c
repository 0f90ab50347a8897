/* Start-up, the holders of the runtime, and the end of the process. Threads may start sessions at once,
 * before the library's locks work, so a plain mutex orders them. It is never held while waiting for another
 * rank. */
#include "src/init/start.h"

#include "endpoints/base/checker.h"
#include "endpoints/base/thread.h"
#include "endpoints/endpoints.h"
#include "endpoints/transport/net/net.h"
#include "src/coll/coll.h"
#include "src/comm/draft.h"
#include "src/comm/session.h"
#include "src/continue/run.h"
#include "src/core/call.h"
#include "src/core/error_codes.h"
#include "src/core/request.h"
#include "src/core/runtime.h"
#include "src/core/settings.h"
#include "src/diagnostics/diagnostics.h"
#include "src/dynamic/connection.h"
#include "src/dynamic/delivery.h"
#include "src/dynamic/dynamic.h"
#include "src/environment/environment.h"
#include "src/init/arrival.h"
#include "src/init/site.h"
#include "src/io/background.h"
#include "src/launcher/launcher.h"
#include "src/launcher/watcher.h"
#include "src/p2p/buffered.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef enum { STAGE_NEW, STAGE_FAILED, STAGE_RUNNING, STAGE_STOPPED } Stage;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic Stage stage;
static pid_t owner;  /* tells a forked child that the runtime is not its own */
static bool exiting; /* the process's exit found the runtime still held */
static int active;   /* the holders that have not begun to finalise */
static bool resting; /* nothing holds the runtime, and the launcher knows */
static _Atomic bool had_sessions, reported;

static void end_on_fatal(const char *cause)
{
    runtime_abort(MPI_ERR_OTHER, cause);
}

static int local_rank(void)
{
    if (launcher_job.one_host)
        return launcher_job.rank;
    const int host = launcher_node_of(launcher_job.rank);
    int before = 0;
    for (int rank = 0; rank < launcher_job.rank; rank++)
        before += launcher_node_of(rank) == host;
    return before;
}

static EndpointsConfig describe_process(bool threaded)
{
    const int launcher = site_launcher_pid();
    return (EndpointsConfig){.rank = launcher_job.rank,
                             .size = launcher_job.size,
                             .local_rank = local_rank(),
                             .local_size = launcher_job.local_size,
                             .threaded = threaded,
                             .needs_network = setting_transport != TRANSPORT_AUTO || !launcher_job.one_host ||
                                              runtime_simulated_nodes() > 1,
                             .one_host = launcher_job.one_host,
                             .node = runtime_node_within_host(launcher_job.rank),
                             .cores = site_own_processors(&thread_processors),
                             .crowded = site_is_crowded(launcher_job.local_size, launcher),
                             .launcher_pid = launcher,
                             .launcher_socket = launcher_job.socket,
                             .node_of = runtime_node_of,
                             .fetch_card = launcher_card};
}

static void stop(void)
{
    const bool hidden = checker_hide(); /* an exit handler is in no MPI call */
    stage = STAGE_STOPPED;
    if (!reported)
        diagnostics_finish();
    launcher_fence_if_awaited();
    diagnostics_rest(true);
    endpoints_stop();
    launcher_finish();
    checker_unhide(hidden);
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

static int start_locked(int thread_level, bool world)
{
    arrival_complete();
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
    const EndpointsConfig config = describe_process(thread_level == MPI_THREAD_MULTIPLE);
    if ((error = error_from(endpoints_start(&config))))
        return error;
    endpoints_join(launcher_job.id);
    diagnostics_start();
    char card[CARD_MAX];
    peer_own_card(card);
    if ((error = error_from(launcher_announce(card, world))))
        return error;
    comms_start(launcher_job.rank, launcher_job.size);
    comm_on_open = connection_open;
    constructor_hooks = coll_constructor_hooks;
    environment_publish(thread_level);
    owner = getpid();
    atexit(stop_at_exit);
    stage = STAGE_RUNNING;
    return MPI_SUCCESS;
}

/* Between the last finalisation and a later session, the end of this or any other process is no fault. */
static void rest_locked(bool wanted)
{
    if (resting == wanted)
        return;
    resting = wanted;
    diagnostics_rest(wanted);
    launcher_rest(wanted);
    endpoints_rest(wanted);
}

/* After pthread_exit in main, the process ends only with its last thread. */
static void end_idle_threads(UNUSED void *value)
{
    if (getpid() != owner)
        return;
    pthread_mutex_lock(&mutex);
    if (resting && !exiting) {
        endpoints_end_threads();
        watcher_stop();
    }
    pthread_mutex_unlock(&mutex);
}

static void end_idle_threads_with_this_one_locked(void)
{
    static pthread_key_t key;
    static bool made;
    made = made || pthread_key_create(&key, end_idle_threads) == 0;
    if (made)
        pthread_setspecific(key, &key);
}

static void describe_starting(UNUSED const void *subject, Awaited *awaited)
{
    awaited_begin(awaited, "for the other ranks to start");
}

static Result meet_job(void)
{
    call_note("MPI_Init", describe_starting, NULL);
    const Result result = launcher_await_all(had_sessions);
    /* Hosts watch each other in a ring, so that a cut link is noticed also between ranks that never talk. */
    const int next = (launcher_job.rank + 1) % launcher_job.size;
    if (result == RESULT_OK && launcher_node_of(next) != launcher_node_of(launcher_job.rank))
        net_watch_peer(peer_get(next));
    return result;
}

static void let_go(void)
{
    pthread_mutex_lock(&mutex);
    const bool last = --runtime.holders == 0, stopping = last && exiting;
    if (last)
        dynamic_stop();
    if (last && !stopping) {
        rest_locked(true); /* the program may leave by _exit or exec, which run no exit handler */
        end_idle_threads_with_this_one_locked();
    }
    pthread_mutex_unlock(&mutex);
    if (stopping)
        stop();
}

/* Returns whether no other holder is active. */
static bool deactivate(void)
{
    pthread_mutex_lock(&mutex);
    const bool last = --active == 0;
    pthread_mutex_unlock(&mutex);
    return last;
}

int runtime_acquire(int thread_level, bool world)
{
    pthread_mutex_lock(&mutex);
    if (thread_level == MPI_THREAD_MULTIPLE && !atomic_exchange(&runtime.threaded, true))
        lock_enable();
    int error = MPI_SUCCESS;
    if (stage == STAGE_NEW)
        error = start_locked(thread_level, world);
    else if (stage != STAGE_RUNNING)
        error = error_new(MPI_ERR_OTHER, "MPI cannot start: %s",
                          stage == STAGE_FAILED ? "an earlier attempt failed" : "the process is exiting");
    if (!error) {
        rest_locked(false);
        endpoints_let_peers_leave(false);
        runtime.holders++;
        active++;
        if (!world)
            had_sessions = true;
        reported = false;
    }
    pthread_mutex_unlock(&mutex);
    if (!error && world && (error = error_from(meet_job()))) {
        deactivate();
        runtime.holders--;
    }
    return error;
}

static void describe_finishing(UNUSED const void *subject, Awaited *awaited)
{
    awaited_begin(awaited, "for the other ranks to finish");
    awaited_set_members(awaited, &comm_world);
}

/* Peers open this process's memory only when they first need it, and a network that closes can take unread
 * data with it. The barrier proves that they are done with the world model's messages, but not with a
 * session's. */
static int leave_job(bool last)
{
    const bool sessions = had_sessions;
    delivery_await_all(sessions, last);
    diagnostics_finish();
    reported = last;
    call_note("MPI_Finalize", describe_finishing, NULL);
    endpoints_let_peers_leave(last);
    const Result result = launcher_fence();
    net_excuse_job(!sessions);
    return result == RESULT_OK ? coll_finalize("MPI_Finalize")
                               : error_raise(error_from(result), "MPI_Finalize");
}

static bool is_due_in(const Request *request, const void *session)
{
    const Comm *comm = request->comm;
    return comm && comm->session == session && request_is_no_receive(request, NULL);
}

static void finish_communication(Session *session)
{
    callbacks_drain(is_due_in, session);
    buffered_finalize(session);
    requests_drain_where(is_due_in, session);
    connections_finalize(session);
}

int runtime_release(Session *session)
{
    finish_communication(session);
    const bool last = deactivate();
    if (last) {
        callbacks_finalize();
        finish_communication(NULL);
        background_stop();
        requests_drain();
    }
    if (last || !session)
        endpoints_drain();
    int error = MPI_SUCCESS;
    if (!session) {
        error = leave_job(last);
    } else if (last) {
        delivery_await_all(true, true);
        endpoints_let_peers_leave(true);
    }
    objects_collect();
    let_go();
    return error;
}
