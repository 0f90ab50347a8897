/* Spawning, from both sides. The root opens a port and has an mpiexec of ours start the children, whose
 * MPI_Init connects to that port. Any thread may enter. */
#include "endpoints/base/memory.h"
#include "src/core/call.h"
#include "src/core/runtime.h"
#include "src/dynamic/dynamic.h"
#include "src/dynamic/handshake.h"
#include "src/dynamic/port.h"
#include "src/info/info.h"
#include "src/launcher/client.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* The root's arguments. */
typedef struct {
    int count;
    const char *const *commands;
    char **const *arguments; /* or NULL */
    const int *processes;
    const MPI_Info *infos;
} Order;

/* A request for mpiexec as it grows: words, each followed by a comma. plan_decode there reads it. */
typedef struct {
    char *text; /* has room for PMI_REQUEST_MAX */
    size_t length;
    bool overflowed;
    char here[PATH_MAX];
} SpawnRequest;

static Comm *_Atomic parent;

static void append(SpawnRequest *request, const char *text)
{
    request->overflowed |= request->length + 3 * strlen(text) + 8 > PMI_REQUEST_MAX;
    if (!request->overflowed)
        request->length += pmi_escape(request->text + request->length, text);
}

static void add_word(SpawnRequest *request, const char *text)
{
    append(request, text);
    if (!request->overflowed)
        request->text[request->length++] = ',';
}

static void add_number(SpawnRequest *request, int number)
{
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    add_word(request, text);
}

/* Relative paths are from this process's directory, which need not be mpiexec's. */
static void append_path(SpawnRequest *request, const char *path)
{
    if (*path != '/')
        append(request, request->here);
    if (*path && *path != '/')
        append(request, "/");
    append(request, path);
}

static void add_places(SpawnRequest *request, const Info *info, const char *command)
{
    char value[MPI_MAX_INFO_VAL + 1];
    append_path(request, info_get(info, "wdir", value, sizeof value) ? value : "");
    add_word(request, "");

    const char *separator = "";
    if (info_get(info, "path", value, sizeof value)) {
        for (char *rest = value; rest; separator = ":") {
            append(request, separator);
            append_path(request, strsep(&rest, ":"));
        }
    }
    if (strchr(command, '/')) {
        append(request, separator);
        append_path(request, "");
    }
    add_word(request, "");
}

static bool add_environment(ConnectHandshake *handshake, SpawnRequest *request, const Info *info)
{
    static const char *const handlers[] = {"mpi_errors_are_fatal", "mpi_errors_abort", "mpi_errors_return"};
    char value[MPI_MAX_INFO_VAL + 1];
    int handler = -1;
    if (info_get(info, "mpi_initial_errhandler", value, sizeof value) &&
        !info_get_choice(info, "mpi_initial_errhandler",
                         "mpi_errors_are_fatal|mpi_errors_abort|mpi_errors_return", &handler))
        return handshake_fail(handshake, MPI_ERR_INFO_VALUE,
                              "mpi_initial_errhandler is '%.60s', which names no predefined handler", value);

    char *assignments[MPI_MAX_INFO_VAL / 2 + 1], *rest = value;
    int count = 0;
    if (info_get(info, "env", value, sizeof value))
        while ((assignments[count] = strtok_r(rest, "\r\n", &rest)))
            count++;
    add_number(request, count + (handler >= 0));
    for (int i = 0; i < count; i++) {
        if (*assignments[i] == '=' || !strchr(assignments[i], '='))
            return handshake_fail(handshake, MPI_ERR_INFO_VALUE,
                                  "env has the line '%.60s', which is not NAME=value", assignments[i]);
        add_word(request, assignments[i]);
    }
    if (handler >= 0) {
        append(request, "MPIEXEC_INITIAL_ERRHANDLER=");
        add_word(request, handlers[handler]);
    }
    return true;
}

static bool check_host(ConnectHandshake *handshake, const Info *info)
{
    char value[MPI_MAX_INFO_VAL + 1], host[256] = "", own[HOST_NAME_MAX + 1];
    if (!info_get(info, "host", value, sizeof value) || sscanf(value, "%255s", host) != 1)
        return true;
    gethostname(own, sizeof own);
    if (strcasecmp(host, own) == 0 || strcasecmp(host, "localhost") == 0 || strcmp(host, "127.0.0.1") == 0)
        return true;
    return handshake_fail(handshake, MPI_ERR_SPAWN,
                          "host is '%s', but processes can be spawned only on the root's "
                          "host, %s",
                          host, own);
}

static bool add_program(ConnectHandshake *handshake, SpawnRequest *request, const Order *order, int index)
{
    const char *command = order->commands[index];
    char *const *arguments = order->arguments ? order->arguments[index] : NULL;
    Info *info;
    if (!command || !*command)
        return handshake_fail(handshake, MPI_ERR_ARG, "command %d is %s", index, command ? "empty" : "NULL");
    if (info_check(order->infos[index], &info) != MPI_SUCCESS)
        return handshake_fail(handshake, MPI_ERR_INFO, "the info of command %d is not an info object", index);
    add_number(request, order->processes[index]);
    add_places(request, info, command);
    if (!check_host(handshake, info) || !add_environment(handshake, request, info))
        return false;
    int count = 0;
    while (arguments && arguments[count])
        count++;
    add_number(request, 1 + count);
    add_word(request, command);
    for (int i = 0; i < count; i++)
        add_word(request, arguments[i]);
    return true;
}

static bool count_processes(ConnectHandshake *handshake, const Order *order)
{
    if (order->count < 1)
        return handshake_fail(handshake, MPI_ERR_ARG, "count is %d; there must be a command", order->count);
    if (!order->commands || !order->processes || !order->infos)
        return handshake_fail(handshake, MPI_ERR_ARG, "array_of_%s is NULL at the root",
                              !order->commands    ? "commands"
                              : !order->processes ? "maxprocs"
                                                  : "info");
    int64_t total = 0;
    for (int i = 0; i < order->count; i++) {
        if (order->processes[i] < 0)
            return handshake_fail(handshake, MPI_ERR_ARG, "maxprocs is %d, which is negative",
                                  order->processes[i]);
        total += order->processes[i];
    }
    if (total < 1 || total > INT_MAX)
        return handshake_fail(handshake, MPI_ERR_ARG, "maxprocs asks for %lld processes", (long long)total);
    handshake->news.spawned = (int)total;
    return true;
}

static bool write_request(ConnectHandshake *handshake, SpawnRequest *request, const Order *order,
                          const char *port)
{
    if (!getcwd(request->here, sizeof request->here))
        return handshake_fail(handshake, MPI_ERR_SPAWN, "the root's working directory is gone");
    request->length =
        sprintf(request->text, "cmd=strand_spawn job=%" PRIx64 " port=%s programs=", launcher_job.id, port);
    for (int i = 0; i < order->count; i++)
        if (!add_program(handshake, request, order, i))
            return false;
    if (request->overflowed)
        return handshake_fail(handshake, MPI_ERR_SPAWN, "the commands and their arguments take over %d bytes",
                              PMI_REQUEST_MAX / 3);
    memcpy(request->text + request->length - 1, "\n", 2);
    return true;
}

typedef struct {
    PmiLink *link;
    uint64_t job;
} Children;

static Result unless_refused(Result result, const PmiReply *reply)
{
    if (result != RESULT_OK || !reply->refused)
        return result;
    char *why = pmi_field(&reply->message, "msg");
    return result_fail("the new processes did not start: %s",
                       why && pmi_unescape(why) ? why : "mpiexec refused");
}

static Result check_children(void *argument)
{
    const Children *children = argument;
    PmiReply reply;
    return unless_refused(pmi_link_call(children->link, &reply, "strand_check_result",
                                        "cmd=strand_check job=%" PRIx64 "\n", children->job),
                          &reply);
}

static Result start_children(const char *request, const char *port, int *fd)
{
    Children children;
    PmiReply reply;
    Result result = manager_link(&children.link);
    if (result == RESULT_OK)
        result =
            unless_refused(pmi_link_request(children.link, &reply, "strand_spawn_result", request), &reply);
    if (result == RESULT_OK && !pmi_job_id(pmi_field(&reply.message, "job"), &children.job))
        result = result_fail("mpiexec did not name the new job");
    return result == RESULT_OK ? port_accept(port, 0, check_children, &children, fd) : result;
}

static void spawn_at_root(ConnectHandshake *handshake, const Order *order)
{
    char port[PORT_NAME_MAX];
    if (!count_processes(handshake, order))
        return;
    for (int i = 0; i < order->count; i++)
        pins_add((const void *[]){order->infos[i]}, 1);
    if (!handshake_check(handshake, port_listen(NULL, 0, port)))
        return;
    SpawnRequest request = {.text = memory_alloc(PMI_REQUEST_MAX)};
    if (!request.text)
        handshake_check(handshake, RESULT_NO_MEMORY);
    else if (write_request(handshake, &request, order, port))
        handshake_check(handshake, start_children(request.text, port, &handshake->fd));
    free(request.text);
    port_withdraw(port);
}

static int spawn(const Order *order, int root, MPI_Comm comm, MPI_Comm *intercomm, int *codes,
                 const char *function)
{
    PIN_UNTIL_RETURN(comm);
    ConnectHandshake handshake;
    int error = handshake_begin(&handshake, comm, root, MPI_ERR_SPAWN, intercomm);
    if (!error) {
        call_note(function, comm_describe_collective, handshake.comm);
        comm_mark_call(handshake.comm, function);
        handshake.same_launcher = true;
        if (handshake_is_root(&handshake))
            spawn_at_root(&handshake, order);
        error = handshake_run(&handshake, intercomm);
    }
    for (int i = 0; codes != MPI_ERRCODES_IGNORE && i < handshake.news.spawned; i++)
        codes[i] = error;
    return comm_raise(handshake.comm, error, function);
}

int PMPI_Comm_spawn(const char *command, char *argv[], int maxprocs, MPI_Info info, int root, MPI_Comm comm,
                    MPI_Comm *intercomm, int array_of_errcodes[])
{
    const Order order = {1, &command, &argv, &maxprocs, &info};
    return spawn(&order, root, comm, intercomm, array_of_errcodes, __func__);
}
MPI_ALIAS(MPI_Comm_spawn);

int PMPI_Comm_spawn_multiple(int count, char *array_of_commands[], char **array_of_argv[],
                             const int array_of_maxprocs[], const MPI_Info array_of_info[], int root,
                             MPI_Comm comm, MPI_Comm *intercomm, int array_of_errcodes[])
{
    const Order order = {count, (const char *const *)array_of_commands, array_of_argv, array_of_maxprocs,
                         array_of_info};
    return spawn(&order, root, comm, intercomm, array_of_errcodes, __func__);
}
MPI_ALIAS(MPI_Comm_spawn_multiple);

int PMPI_Comm_get_parent(MPI_Comm *handle)
{
    int error = runtime_check();
    if (!error && !handle)
        error = error_null("parent");
    else if (!error)
        *handle = comm_handle(parent);
    return error_raise(error, __func__);
}
MPI_ALIAS(MPI_Comm_get_parent);

static void forget_parent(UNUSED Attachment *attachment)
{
    parent = NULL;
}

static Attachment parent_mark = {&(const AttachmentType){.close = forget_parent}};

int dynamic_start(void)
{
    if (!launcher_job.parent_port[0])
        return MPI_SUCCESS;
    ConnectHandshake handshake = handshake_of(&comm_world, 0, MPI_ERR_SPAWN);
    handshake.same_launcher = true;
    if (handshake_is_root(&handshake))
        handshake_check(&handshake, port_connect(launcher_job.parent_port, 0, &handshake.fd));
    MPI_Comm handle = MPI_COMM_NULL;
    const int error = handshake_run(&handshake, &handle);
    if (error)
        return error;
    Comm *comm = object_from(handle, OBJECT_COMM);
    parent = comm;
    attachments_add(&comm->attachments, ATTACHMENT_PARENT, &parent_mark);
    return object_name_set(&comm->name, "MPI_COMM_PARENT");
}

void dynamic_stop(void)
{
    ports_close();
}
