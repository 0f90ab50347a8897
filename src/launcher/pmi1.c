/* The PMI-1 client, for our mpiexec, Hydra and Slurm's pmi2. One thread starts it; any may then get.
 *
 * Under another launcher a rank that starts with a session offers its card instead of entering the first
 * barrier, and enters that only with MPI_Init. One that waits there for long looks for the sign of such
 * ranks, and then goes by the offers too. */
#include "endpoints/base/clock.h"
#include "endpoints/base/hash.h"
#include "endpoints/base/memory.h"
#include "src/launcher/deputy.h"
#include "src/launcher/mapping.h"
#include "src/launcher/offers.h"
#include "src/launcher/pieces.h"
#include "src/launcher/pmi_socket.h"

#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PUT_WORDS_MAX = 64 }; /* the characters of a request to put, but for the store's name and the value */

/* In nanoseconds. Looks for a sign go to the launcher's head, so ordinary starts make none or few. */
static const uint64_t FIRST_LOOK = 500000000, LOOK_PAUSE_MOST = 4000000000;
static const uint64_t OUTPUT_PATIENCE = 1000000000;

static PmiLink server;
static bool own_mpiexec;
static char own_card[LAUNCHER_VALUE_MAX];
static _Atomic bool entered_first_barrier, past_first_barrier;
static char store[256];
static int piece_max;
static PmiMapping mapping;
static int *hosts; /* of each rank, where the launcher has no mapping */

static Result put(const char *key, const char *value)
{
    for (int piece = 0, left = (int)strlen(value); piece == 0 || left > 0; piece++) {
        const int length = left < piece_max ? left : piece_max;
        PmiReply reply;
        const Result result = pmi_link_call(
            &server, &reply, "put_result", "cmd=put kvsname=%s key=%s-%d-%d value=%c%.*s\n", store, key,
            launcher_job.rank, piece, length < left ? PIECE_MORE : PIECE_LAST, length, value);
        if (result != RESULT_OK)
            return result;
        if (reply.refused)
            return result_fail("the launcher refused to store '%s'", key);
        value += length;
        left -= length;
    }
    return RESULT_OK;
}

/* Sets *value to text inside `reply`, or to NULL if nothing has that key. */
static Result fetch(const char *key, PmiReply *reply, const char **value)
{
    const Result result =
        pmi_link_call(&server, reply, "get_result", "cmd=get kvsname=%s key=%s\n", store, key);
    *value = result == RESULT_OK && !reply->refused ? pmi_field(&reply->message, "value") : NULL;
    return result;
}

static Result get(int rank, const char *key, char value[LAUNCHER_VALUE_MAX])
{
    size_t length = 0;
    Result result = RESULT_RETRY;
    for (int piece = 0; result == RESULT_RETRY; piece++) {
        char name[PMI_KEY_MAX];
        snprintf(name, sizeof name, "%s-%d-%d", key, rank, piece);
        PmiReply reply;
        const char *text;
        if ((result = fetch(name, &reply, &text)) != RESULT_OK)
            return result;
        if (!text)
            return result_fail("the launcher has no '%s' of rank %d", key, rank);
        result = piece_append(value, &length, text);
    }
    return result;
}

static Result fence_enter(void)
{
    return pmi_link_barrier_enter(&server, "cmd=barrier_in\n");
}

static Result fence_test(void)
{
    const Result result = entered_first_barrier ? pmi_link_barrier_test(&server) : RESULT_RETRY;
    if (result == RESULT_OK)
        past_first_barrier = true;
    return result;
}

static int descriptor(void)
{
    return server.fd;
}

static bool says_it_needs_all; /* to our mpiexec */

static Result enter_first_barrier(bool needs_all)
{
    says_it_needs_all = needs_all;
    const Result result = own_mpiexec && !needs_all
                              ? pmi_link_barrier_enter(&server, "cmd=barrier_in needs_all=0\n")
                              : fence_enter();
    entered_first_barrier = result == RESULT_OK;
    return result;
}

static Result announce(const char *card, bool needs_all)
{
    snprintf(own_card, sizeof own_card, "%s", card);
    const Result result = put("card", card);
    if (result != RESULT_OK || (!own_mpiexec && !needs_all && offers_join(&server, card, OFFER_SESSIONS)))
        return result;
    return enter_first_barrier(needs_all);
}

/* -1 stands for all, and is never granted. */
static Result ask_own_mpiexec_for(int rank)
{
    PmiReply reply;
    const Result result =
        pmi_link_call(&server, &reply, "strand_await_result", "cmd=strand_await rank=%d\n", rank);
    return result == RESULT_OK && reply.refused ? RESULT_RETRY : result;
}

static Result has_announced(int rank)
{
    if (own_mpiexec)
        return ask_own_mpiexec_for(rank);
    offers_join(&server, own_card, OFFER_SESSIONS);
    return offers_find(&server, rank, NULL);
}

static bool sessions_have_shown(void)
{
    static uint64_t since, due;
    const uint64_t now = clock_nanoseconds();
    if (!since) {
        since = now;
        due = now + FIRST_LOOK;
    }
    if (now < due)
        return false;
    due = now + size_min(now - since, LOOK_PAUSE_MOST);
    return offers_show(&server, OFFER_SESSIONS);
}

static Result have_all_announced(void)
{
    static int found;
    if (own_mpiexec && !says_it_needs_all) {
        says_it_needs_all = true;
        return ask_own_mpiexec_for(-1);
    }
    if (!entered_first_barrier && enter_first_barrier(true) != RESULT_OK)
        return RESULT_FAILED;
    if (own_mpiexec || !(offers_joined() || sessions_have_shown()) ||
        !offers_join(&server, own_card, OFFER_WORLD))
        return RESULT_RETRY;
    Result result = RESULT_OK;
    while (found < launcher_job.size && (result = offers_find(&server, found, NULL)) == RESULT_OK)
        found++;
    return result;
}

static bool is_awaited(void)
{
    return !own_mpiexec && (entered_first_barrier || offers_show(&server, OFFER_WORLD));
}

/* A rank that has offered nothing is wanted only once it has passed the first barrier, whose end is then on
 * its way here. */
static Result get_card(int rank, char card[LAUNCHER_VALUE_MAX])
{
    Result result = own_mpiexec || past_first_barrier ? RESULT_RETRY : offers_find(&server, rank, card);
    if (result != RESULT_RETRY)
        return result;
    while (!own_mpiexec && entered_first_barrier && !past_first_barrier &&
           (result = fence_test()) == RESULT_RETRY)
        poll(&(struct pollfd){.fd = server.fd, .events = POLLIN}, 1,
             10); /* another thread may read the end */
    return result == RESULT_FAILED ? result : get(rank, "card", card);
}

static int node_of(int rank)
{
    return hosts ? hosts[rank] : pmi_mapping_host(&mapping, rank);
}

/* Hydra leaves out a mapping that is too long for a value. Only then does start-up grow with the job. */
static Result exchange_host_names(LauncherJob *job)
{
    char name[HOST_NAME_MAX + 1], value[LAUNCHER_VALUE_MAX];
    gethostname(name, sizeof name);
    pmi_escape(value, name);
    Result result = put("host", value);
    if (result == RESULT_OK)
        result = fence_enter();
    if (result == RESULT_OK)
        result = pmi_link_barrier_wait(&server);
    char(*names)[3 * HOST_NAME_MAX + 1] = memory_zeroed(job->size, sizeof *names);
    hosts = memory_zeroed(job->size, sizeof *hosts);
    if (!names || !hosts)
        result = RESULT_NO_MEMORY;
    for (int rank = 0; rank < job->size && result == RESULT_OK; rank++) {
        result = get(rank, "host", value);
        value[sizeof *names - 1] = '\0';
        while (names[hosts[rank]][0] && strcmp(names[hosts[rank]], value) != 0)
            hosts[rank]++;
        memcpy(names[hosts[rank]], value, sizeof *names);
    }
    free(names);
    job->local_size = 0;
    for (int rank = 0; rank < job->size && result == RESULT_OK; rank++)
        job->local_size += hosts[rank] == hosts[job->rank];
    return result;
}

static Result fetch_mapping(int size, bool *found)
{
    /* For a step that mpiexec has laid out, srun's own mapping is false. */
    const char *given = getenv("MPIEXEC_MAPPING");
    const size_t length = strlen(store);
    if (given && strncmp(given, store, length) == 0 && given[length] == ' ') {
        *found = pmi_mapping_parse(given + length, size, &mapping);
        return RESULT_OK;
    }
    char request[sizeof store + 64];
    snprintf(request, sizeof request, "cmd=get kvsname=%s key=PMI_process_mapping\n", store);
    PmiReply reply;
    PmiLongLine line = {0};
    const Result result = pmi_link_request_long(&server, &reply, &line, "get_result", request);
    const char *text = result == RESULT_OK && !reply.refused ? pmi_field(&reply.message, "value") : NULL;
    *found = text && pmi_mapping_parse(text, size, &mapping);
    free(line.text);
    return result;
}

static Result learn_hosts(LauncherJob *job)
{
    free(hosts); /* of an attempt that failed */
    hosts = NULL;
    bool mapped;
    const Result result = fetch_mapping(job->size, &mapped);
    if (result != RESULT_OK)
        return result;
    if (!mapped)
        return exchange_host_names(job);
    job->local_size = pmi_mapping_count(&mapping, node_of(job->rank));
    return RESULT_OK;
}

/* Leaves *number as it is unless the answer has a value of at least `least`. */
static Result ask_number(const char *answer, const char *field, int least, int *number)
{
    PmiReply reply;
    const Result result = pmi_link_call(&server, &reply, answer, "cmd=get_%s\n", answer);
    if (result == RESULT_OK && !reply.refused)
        pmi_number(pmi_field(&reply.message, field), least, INT_MAX, number);
    return result;
}

static Result learn_store(void)
{
    int value_max = 0;
    PmiReply reply;
    Result result = ask_number("maxes", "vallen_max", 0, &value_max);
    if (result == RESULT_OK)
        result = pmi_link_request(&server, &reply, "my_kvsname", "cmd=get_my_kvsname\n");
    if (result != RESULT_OK)
        return result;
    const char *name = pmi_field(&reply.message, "kvsname");
    if (value_max < 16 || !name || strlen(name) >= sizeof store)
        return result_fail("the launcher has no usable key-value store");
    memcpy(store, name, strlen(name) + 1);
    /* The limit on a value counts the mark and a terminator. */
    piece_max = (int)size_min(value_max - 2, PMI_LINE_MAX - PUT_WORDS_MAX - strlen(store));
    return RESULT_OK;
}

static Result learn_parent(LauncherJob *job)
{
    PmiReply reply;
    const char *port = NULL;
    const Result result = own_mpiexec ? fetch("PARENT_ROOT_PORT_NAME", &reply, &port) : RESULT_OK;
    snprintf(job->parent_port, sizeof job->parent_port, "%s", port ? port : "");
    return result;
}

static Result start(LauncherJob *job)
{
    job->name = "PMI-1";
    if (!pmi_number(getenv("PMI_SIZE"), 1, INT_MAX, &job->size) ||
        !pmi_number(getenv("PMI_RANK"), 0, job->size - 1, &job->rank))
        return result_fail("the launcher set PMI_FD, but no valid PMI_RANK and PMI_SIZE");

    Result result = pmi_socket_take(&job->socket);
    if (result == RESULT_OK)
        result = pmi_link_open(&server, job->socket);
    if (result == RESULT_OK)
        result = learn_store();
    /* The variable alone could have come through another launcher that a rank started. */
    own_mpiexec = result == RESULT_OK && strncmp(store, "strand_", 7) == 0;
    server.reads_singly = !own_mpiexec;
    job->id = own_mpiexec ? strtoull(store + 7, NULL, 16) : hash_text(store);
    if (result == RESULT_OK)
        result = ask_number("appnum", "appnum", 0, &job->appnum);
    if (result == RESULT_OK)
        result = ask_number("universe_size", "size", 1, &job->universe_size);
    if (result == RESULT_OK)
        result = learn_hosts(job);
    return result == RESULT_OK ? learn_parent(job) : result;
}

Result pmi_name(PmiLink *link, NameAction action, NameRequest *request)
{
    static const char *const verbs[] = {"publish", "lookup", "unpublish"};
    char service[3 * LAUNCHER_SERVICE_MAX], port[3 * LAUNCHER_PORT_MAX + 8] = "", answer[24];
    pmi_escape(service, request->service);
    if (action == NAME_PUBLISH)
        pmi_escape(stpcpy(port, " port="), request->port);
    snprintf(answer, sizeof answer, "%s_result", verbs[action]);

    PmiReply reply;
    const Result result =
        pmi_link_call(link, &reply, answer, "cmd=%s_name service=%s%s\n", verbs[action], service, port);
    if (result != RESULT_OK)
        return result;
    request->refused = reply.refused;
    if (action == NAME_LOOKUP && !reply.refused) {
        char *found = pmi_field(&reply.message, "port");
        request->refused = !found || !*found || !pmi_unescape(found);
        snprintf(request->port, sizeof request->port, "%s", request->refused ? "" : found);
    }
    return RESULT_OK;
}

static Result name(NameAction action, NameRequest *request)
{
    return pmi_name(&server, action, request);
}

PmiLink *pmi_own_mpiexec(void)
{
    return own_mpiexec ? &server : NULL;
}

static bool has_unread_output(int fd)
{
    struct stat file;
    int unread;
    return fstat(fd, &file) == 0 && S_ISFIFO(file.st_mode) && ioctl(fd, FIONREAD, &unread) == 0 && unread > 0;
}

static void abort_job(int status)
{
    /* Hydra exits as soon as it has the request, and drops the output that is still in the pipes. */
    const uint64_t deadline = clock_nanoseconds() + OUTPUT_PATIENCE;
    while (!own_mpiexec && (has_unread_output(STDOUT_FILENO) || has_unread_output(STDERR_FILENO)) &&
           clock_nanoseconds() < deadline)
        usleep(1000);
    pmi_link_abort(&server, status);
    /* Other launchers report a crash if they see the exit before they have acted on the request. */
    if (!own_mpiexec)
        poll(&(struct pollfd){.fd = server.fd}, 1, 1000);
}

/* Slurm takes any exit, and our mpiexec is told otherwise. */
static void rest(bool resting)
{
    const bool is_hydra = strncmp(store, "kvs_", 4) == 0;
    if (is_hydra)
        resting ? deputy_start(server.fd) : deputy_dismiss();
}

static void finish(void)
{
    deputy_dismiss();
    pmi_link_finalize(&server);
}

const LauncherClient launcher_pmi = {.start = start,
                                     .announce = announce,
                                     .card = get_card,
                                     .has_announced = has_announced,
                                     .have_all_announced = have_all_announced,
                                     .is_awaited = is_awaited,
                                     .fence_enter = fence_enter,
                                     .fence_test = fence_test,
                                     .descriptor = descriptor,
                                     .node_of = node_of,
                                     .name = name,
                                     .abort = abort_job,
                                     .rest = rest,
                                     .finish = finish};
