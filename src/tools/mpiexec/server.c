/* Answers the ranks' requests. A rank that sends what is not PMI, or does not read its replies, fails. */
#include "src/tools/mpiexec/server.h"

#include "src/launcher/wire.h"
#include "src/tools/mpiexec/fit.h"
#include "src/tools/mpiexec/names.h"
#include "src/tools/mpiexec/ties.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { READ_BYTES = 4096 };

/* An entry of a store is its key and then its value, each with a terminator. */
static int compare_keys(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void store_put(Job *job, const char *key, const char *value)
{
    char *entry = text_format("%s%c%s", key, '\0', value);
    char **slot = must_have(tsearch(entry, &job->store, compare_keys));
    if (*slot != entry)
        free(*slot);
    *slot = entry;
}

void server_open(Job *job, const char *parent_port)
{
    char mapping[40];
    snprintf(mapping, sizeof mapping, "(vector,(0,1,%d))", job->size);
    store_put(job, "PMI_process_mapping", mapping);
    if (parent_port)
        store_put(job, "PARENT_ROOT_PORT_NAME", parent_port);
}

void server_close(Job *job)
{
    tdestroy(job->store, free);
    job->store = NULL;
}

static PRINTF_LIKE(2, 3) void reply(Rank *rank, const char *format, ...)
{
    char line[PMI_REPLY_MAX];
    va_list arguments;
    va_start(arguments, format);
    const size_t length = size_min(vsnprintf(line, sizeof line, format, arguments), sizeof line - 1);
    va_end(arguments);
    line[length] = '\n';
    const ssize_t sent = send(rank->socket.fd, line, length + 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 ? errno == EAGAIN : (size_t)sent <= length)
        rank_fail(rank, STATUS_FAILED, "does not read the replies to its PMI requests");
}

static void leave_barrier(Rank *rank)
{
    rank->job->in_barrier -= rank->in_barrier;
    rank->job->needing_all -= rank->needs_all;
    rank->in_barrier = rank->needs_all = false;
}

/* A program that uses only sessions may have ended before its first barrier did. */
static void begin_turn(Rank *rank)
{
    rank->greeter = rank->client;
    if (++rank->turn > rank->job->turn)
        rank->job->turn = rank->turn;
    leave_barrier(rank);
}

/* Each handler returns false if the request is malformed. */

static bool handle_init(Rank *rank, const PmiMessage *request)
{
    int version;
    const bool known = pmi_number(pmi_field(request, "pmi_version"), 1, 1, &version);
    if (rank->stage == RANK_STARTED)
        fit_greeted(rank, pmi_field(request, "strand"));
    if (known) {
        rank->job->initialised += rank->stage == RANK_STARTED;
        rank->stage = RANK_INITIALISED;
        if (rank->greeter != rank->client)
            begin_turn(rank);
    }
    reply(rank, "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=%d", known ? 0 : -1);
    return true;
}

static bool handle_maxes(Rank *rank, UNUSED const PmiMessage *request)
{
    reply(rank, "cmd=maxes kvsname_max=256 keylen_max=%d vallen_max=%d rc=0", PMI_KEY_MAX, PMI_VALUE_MAX);
    return true;
}

static bool handle_appnum(Rank *rank, UNUSED const PmiMessage *request)
{
    reply(rank, "cmd=appnum appnum=%d rc=0", rank->appnum);
    return true;
}

static bool handle_universe(Rank *rank, UNUSED const PmiMessage *request)
{
    reply(rank, "cmd=universe_size size=%d rc=0", rank->job->universe_size);
    return true;
}

/* The library knows our mpiexec by how this name starts, and takes the rest for the job's id. */
static bool handle_store_name(Rank *rank, UNUSED const PmiMessage *request)
{
    reply(rank, "cmd=my_kvsname kvsname=strand_%" PRIx64 " rc=0", rank->job->id);
    return true;
}

static bool handle_put(Rank *rank, const PmiMessage *request)
{
    const char *key = pmi_field(request, "key"), *value = pmi_field(request, "value");
    if (!key || !value)
        return false;
    const bool fits = strlen(key) <= PMI_KEY_MAX && strlen(value) <= PMI_VALUE_MAX;
    if (fits)
        store_put(rank->job, key, value);
    reply(rank, "cmd=put_result %s", fits ? "rc=0" : "rc=-1 msg=too_long");
    return true;
}

static bool handle_get(Rank *rank, const PmiMessage *request)
{
    const char *key = pmi_field(request, "key");
    if (!key)
        return false;
    char *const *entry = tfind(key, &rank->job->store, compare_keys);
    if (entry)
        reply(rank, "cmd=get_result rc=0 value=%s", *entry + strlen(key) + 1);
    else
        reply(rank, "cmd=get_result rc=-1 msg=no_such_key");
    return true;
}

static bool has_deserted(const Rank *rank, int turn)
{
    return rank->ended && (rank->stage != RANK_FINALISED || rank->turn < turn);
}

static void blame_deserter(Rank *rank)
{
    rank_fail(rank, STATUS_FAILED, "exited %s, while other ranks wait for it",
              rank->stage == RANK_STARTED     ? "without calling MPI_Init"
              : rank->stage == RANK_FINALISED ? "without running another MPI program"
                                              : "early");
}

/* Each turn has barriers of its own. Those of the earliest come first. */
static int turn_of_barrier(const Job *job)
{
    int turn = job->turn;
    for (int i = 0; i < job->size; i++)
        if (job->ranks[i].in_barrier && !job->ranks[i].ended && job->ranks[i].turn < turn)
            turn = job->ranks[i].turn;
    return turn;
}

void server_check_barrier(Job *job)
{
    /* A full count is needed only once some rank has gone, or gone on to another program. */
    if (job->in_barrier == 0 || (job->in_barrier < job->size && job->running == job->size && job->turn <= 1))
        return;
    const int turn = turn_of_barrier(job);
    bool complete = true;
    for (int i = 0; i < job->size; i++) {
        Rank *rank = &job->ranks[i];
        if (has_deserted(rank, turn)) {
            if (job->needing_all > 0)
                blame_deserter(rank);
            return;
        }
        complete &= rank->in_barrier || rank->ended || rank->turn > turn;
    }
    for (Rank *rank = job->ranks; complete && rank < job->ranks + job->size; rank++) {
        if (rank->turn > turn)
            continue;
        leave_barrier(rank);
        if (!rank->ended)
            reply(rank, "cmd=barrier_out rc=0");
    }
}

static void need_all(Rank *rank)
{
    rank->job->needing_all += rank->in_barrier && !rank->needs_all;
    rank->needs_all = rank->in_barrier;
}

/* A rank that starts with a session enters the first barrier without waiting in it. */
static bool handle_barrier(Rank *rank, const PmiMessage *request)
{
    if (rank->in_barrier)
        return false;
    rank->in_barrier = true;
    rank->announced = rank->turn;
    rank->job->in_barrier++;
    if (!pmi_number(pmi_field(request, "needs_all"), 0, 0, &(int){0}))
        need_all(rank);
    server_check_barrier(rank->job);
    return true;
}

/* Such a rank asks whether another has got that far, or with -1 says that it now waits for the barrier. */
static bool handle_await(Rank *rank, const PmiMessage *request)
{
    int number;
    if (!pmi_number(pmi_field(request, "rank"), -1, rank->job->size - 1, &number))
        return false;
    Rank *other = number < 0 ? NULL : &rank->job->ranks[number];
    reply(rank, "cmd=strand_await_result rc=%d", !other || other->announced < rank->turn);
    if (!other) {
        need_all(rank);
        server_check_barrier(rank->job);
    } else if (has_deserted(other, rank->turn)) {
        blame_deserter(other);
    }
    return true;
}

static bool handle_finalize(Rank *rank, UNUSED const PmiMessage *request)
{
    rank->stage = RANK_FINALISED;
    reply(rank, "cmd=finalize_ack rc=0");
    return true;
}

static bool handle_abort(Rank *rank, const PmiMessage *request)
{
    int code = STATUS_FAILED;
    pmi_number(pmi_field(request, "exitcode"), INT_MIN, INT_MAX, &code);
    rank_fail(rank, code == 0 || code & 0xff ? code & 0xff : STATUS_FAILED, "aborted the job with status %d",
              code);
    return true;
}

static bool handle_publish(Rank *rank, const PmiMessage *request)
{
    const char *service = pmi_field(request, "service"), *port = pmi_field(request, "port");
    if (!service || !port || strlen(port) > 3 * (size_t)PMI_VALUE_MAX)
        return false;
    reply(rank, "cmd=publish_result %s", names_publish(service, port) ? "rc=0" : "rc=1 msg=name_is_taken");
    return true;
}

static bool handle_unpublish(Rank *rank, const PmiMessage *request)
{
    const char *service = pmi_field(request, "service");
    if (service)
        reply(rank, "cmd=unpublish_result %s", names_unpublish(service) ? "rc=0" : "rc=1 msg=no_such_name");
    return service;
}

static bool handle_lookup(Rank *rank, const PmiMessage *request)
{
    const char *service = pmi_field(request, "service"), *port = service ? names_lookup(service) : NULL;
    if (port)
        reply(rank, "cmd=lookup_result rc=0 port=%s", port);
    else if (service)
        reply(rank, "cmd=lookup_result rc=1 msg=no_such_name");
    return service;
}

static void refuse(Rank *rank, const char *answer, const char *why)
{
    char shortened[PMI_VALUE_MAX], escaped[3 * PMI_VALUE_MAX];
    snprintf(shortened, sizeof shortened, "%s", why);
    pmi_escape(escaped, shortened);
    reply(rank, "cmd=%s rc=1 msg=%s", answer, escaped);
}

static bool handle_spawn(Rank *rank, const PmiMessage *request)
{
    const char *port = pmi_field(request, "port");
    Plan plan = {0};
    uint64_t id;
    if (pmi_job_id(pmi_field(request, "job"), &id))
        job_set_id(rank->job, id);
    if (!port || strlen(port) >= PMI_VALUE_MAX || !plan_decode(&plan, pmi_field(request, "programs"))) {
        plan_free(&plan);
        return false;
    }
    char *why = NULL;
    const Job *job = job_spawn(rank, &plan, port, &why);
    if (job)
        reply(rank, "cmd=strand_spawn_result rc=0 job=%" PRIx64, job->id);
    else
        refuse(rank, "strand_spawn_result", why);
    free(why);
    return true;
}

/* A parent asks this while it waits for its children to connect. */
static bool handle_spawn_check(Rank *rank, const PmiMessage *request)
{
    uint64_t id;
    if (!pmi_job_id(pmi_field(request, "job"), &id))
        return false;
    Job *job = job_with_id(id);
    if (job && !job->failure)
        reply(rank, "cmd=strand_check_result rc=0");
    else
        refuse(rank, "strand_check_result", job ? job->failure : "it ended without calling MPI_Init");
    if (job && job->failure)
        job_tell_failure(job);
    return true;
}

/* A rank has come to be connected to a job, or no longer is. The answer says whether that job is ours. */
static bool handle_tie(Rank *rank, const PmiMessage *request)
{
    uint64_t id;
    int tied;
    if (!pmi_job_id(pmi_field(request, "job"), &id) || !pmi_number(pmi_field(request, "tied"), 0, 1, &tied))
        return false;
    Job *other = job_with_id(id);
    if (other)
        tie_set(rank, other, tied);
    reply(rank, "cmd=strand_tie_result rc=%d", !other);
    return true;
}

/* It gets no reply: the rank exits. */
static bool handle_mismatch(Rank *rank, const PmiMessage *request)
{
    const Abi built = abi_named(pmi_field(request, "built"));
    if (built != ABI_NONE)
        fit_refuse(rank, built);
    return built != ABI_NONE;
}

/* Nor does this, since any thread may send it. */
static bool handle_reported(Rank *rank, UNUSED const PmiMessage *request)
{
    return rank->job->reported = true;
}

static const struct {
    const char *command;
    bool (*handle)(Rank *rank, const PmiMessage *request);
} handlers[] = {
    {"get", handle_get},
    {"put", handle_put},
    {"init", handle_init},
    {"get_maxes", handle_maxes},
    {"get_appnum", handle_appnum},
    {"get_universe_size", handle_universe},
    {"get_my_kvsname", handle_store_name},
    {"barrier_in", handle_barrier},
    {"finalize", handle_finalize},
    {"abort", handle_abort},
    {"publish_name", handle_publish},
    {"unpublish_name", handle_unpublish},
    {"lookup_name", handle_lookup},
    {"strand_spawn", handle_spawn},
    {"strand_check", handle_spawn_check},
    {"strand_tie", handle_tie},
    {"strand_await", handle_await},
    {"strand_mismatch", handle_mismatch},
    {"strand_reported", handle_reported},
};

static bool handle_line(Rank *rank, char *line, size_t length)
{
    PmiMessage request;
    if (!pmi_parse(line, length, &request)) {
        rank_fail(rank, STATUS_FAILED, "sent a malformed PMI line");
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(handlers); i++)
        if (strcmp(request.command, handlers[i].command) == 0 && handlers[i].handle(rank, &request))
            return true;
    rank_fail(rank, STATUS_FAILED, "sent an unknown or malformed PMI request, '%.40s'", request.command);
    return false;
}

/* Also learns from the kernel which process is speaking. */
static ssize_t receive(Rank *rank)
{
    rank->input = must_have(realloc(rank->input, rank->used + READ_BYTES));
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))];
    struct msghdr message = {.msg_iov = &(struct iovec){rank->input + rank->used, READ_BYTES},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    const ssize_t got = recvmsg(rank->socket.fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    const struct cmsghdr *header = got > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (header && header->cmsg_type == SCM_CREDENTIALS) {
        struct ucred sender;
        memcpy(&sender, CMSG_DATA(header), sizeof sender);
        rank->client = sender.pid;
    }
    return got;
}

/* Returns whether there may be more to read. */
static bool serve(Rank *rank)
{
    const ssize_t got = receive(rank);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    bool good = got > 0;
    if (good) {
        char *line = rank->input, *unseen = line + rank->used, *const end = unseen + got;
        for (char *newline; good && (newline = memchr(unseen, '\n', end - unseen));
             line = unseen = newline + 1)
            good = handle_line(rank, line, newline - line);
        rank->used = end - line;
        memmove(rank->input, line, rank->used);
    }
    if (good && rank->used > PMI_REQUEST_MAX) {
        rank_fail(rank, STATUS_FAILED, "sent a PMI line of over %d bytes", PMI_REQUEST_MAX);
        good = false;
    }
    if (!good) {
        server_detach(rank);
        rank_disconnected(rank);
    }
    return good;
}

static void readable(Watch *watch)
{
    serve(CONTAINER_OF(watch, Rank, socket));
}

void server_drain(Rank *rank)
{
    shutdown(rank->socket.fd, SHUT_RD); /* a process that it left behind could send for ever */
    while (rank->socket.fd >= 0 && serve(rank))
        continue;
}

void server_attach(Rank *rank, int socket)
{
    setsockopt(socket, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
    rank->socket = (Watch){socket, readable};
    watch_add(&rank->socket);
}

void server_detach(Rank *rank)
{
    watch_close(&rank->socket);
    free(rank->input);
    rank->input = NULL;
    rank->used = 0;
}
