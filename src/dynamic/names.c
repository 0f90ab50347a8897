/* Name publishing, through the launcher. A look-up that fails there also asks the user's other jobs on this
 * host. Any thread may enter. */
#include "src/core/call.h"
#include "src/core/runtime.h"
#include "src/dynamic/socket.h"
#include "src/info/info.h"
#include "src/launcher/client.h"
#include "src/launcher/name_socket.h"

#include <string.h>

enum { ANSWER_SECONDS = 5 }; /* for another job's mpiexec, which may have been stopped */

static int check_arguments(const char *service_name, MPI_Info handle, const char *port_name)
{
    Info *info;
    int error = runtime_check();
    if (error || (error = info_check(handle, &info)))
        return error;
    if (!service_name || !port_name)
        return error_null(service_name ? "port_name" : "service_name");
    if (!*service_name || strlen(service_name) >= LAUNCHER_SERVICE_MAX)
        return error_new(MPI_ERR_ARG, "service_name has %zu bytes; it must have from 1 to %d",
                         strlen(service_name), LAUNCHER_SERVICE_MAX - 1);
    return MPI_SUCCESS;
}

static bool ask_other_jobs(NameRequest *request)
{
    char service[3 * LAUNCHER_SERVICE_MAX], answer[PMI_REPLY_MAX];
    const size_t length = pmi_escape(service, request->service);
    struct sockaddr_un address;
    const socklen_t size = name_socket_address(service, &address);
    struct pollfd holder = {socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), POLLIN, 0};
    if (holder.fd < 0)
        return false;
    ssize_t got = 0;
    if (connect(holder.fd, (struct sockaddr *)&address, size) == 0 && name_socket_same_user(holder.fd)) {
        ExternalWait wait = external_wait_within(ANSWER_SECONDS);
        while (!holder.revents && external_wait_step(&wait, &holder, 1))
            continue;
        got = recv(holder.fd, answer, sizeof answer - 1, 0);
    }
    close(holder.fd);
    if (got <= (ssize_t)length || memcmp(answer, service, length) != 0 || answer[length] != ' ')
        return false;
    answer[got] = '\0';
    char *port = answer + length + 1;
    return pmi_unescape(port) &&
           snprintf(request->port, sizeof request->port, "%s", port) < LAUNCHER_PORT_MAX;
}

static int publish(const char *service_name, const char *port_name)
{
    NameRequest request = {.service = service_name};
    if (!*port_name || snprintf(request.port, sizeof request.port, "%s", port_name) >= MPI_MAX_PORT_NAME)
        return error_new(MPI_ERR_PORT, "port_name has %zu bytes; it must have from 1 to %d",
                         strlen(port_name), MPI_MAX_PORT_NAME - 1);
    const int error = error_from(launcher_name(NAME_PUBLISH, &request));
    if (!error && request.refused)
        return error_new(MPI_ERR_SERVICE,
                         "service_name '%s' is already published, or the launcher refuses it", service_name);
    return error;
}

static int unpublish(const char *service_name, const char *port_name)
{
    NameRequest request = {.service = service_name};
    int error = error_from(launcher_name(NAME_LOOKUP, &request));
    if (!error && !request.refused && strcmp(request.port, port_name) != 0)
        return error_new(MPI_ERR_SERVICE, "service_name '%s' is published with another port_name",
                         service_name);
    if (!error && !request.refused)
        error = error_from(launcher_name(NAME_UNPUBLISH, &request));
    if (!error && request.refused)
        return error_new(MPI_ERR_SERVICE, "service_name '%s' is not published", service_name);
    return error;
}

static int look_up(const char *service_name, char *port_name)
{
    NameRequest request = {.service = service_name};
    const int error = error_from(launcher_name(NAME_LOOKUP, &request));
    if (error)
        return error;
    if (request.refused && !ask_other_jobs(&request))
        return error_new(MPI_ERR_NAME, "service_name '%s' is not published", service_name);
    memcpy(port_name, request.port, strlen(request.port) + 1);
    return MPI_SUCCESS;
}

int PMPI_Publish_name(const char *service_name, MPI_Info info, const char *port_name)
{
    const int error = check_arguments(service_name, info, port_name);
    return error_raise(error ? error : publish(service_name, port_name), __func__);
}
MPI_ALIAS(MPI_Publish_name);

int PMPI_Unpublish_name(const char *service_name, MPI_Info info, const char *port_name)
{
    const int error = check_arguments(service_name, info, port_name);
    return error_raise(error ? error : unpublish(service_name, port_name), __func__);
}
MPI_ALIAS(MPI_Unpublish_name);

int PMPI_Lookup_name(const char *service_name, MPI_Info info, char *port_name)
{
    const int error = check_arguments(service_name, info, port_name);
    call_note(__func__, NULL, NULL);
    if (!error)
        progress_poll(TOPIC_NONE); /* the publisher may need an answer from this process first */
    return error_raise(error ? error : look_up(service_name, port_name), __func__);
}
MPI_ALIAS(MPI_Lookup_name);
