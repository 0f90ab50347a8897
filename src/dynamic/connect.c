/* The entry points for ports, and for connecting and disconnecting groups. Any thread may enter. */
#include "src/core/call.h"
#include "src/core/runtime.h"
#include "src/core/settings.h"
#include "src/dynamic/connection.h"
#include "src/dynamic/handshake.h"
#include "src/dynamic/port.h"
#include "src/info/info.h"
#include "src/launcher/launcher.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>

enum { ADDRESS_MAX = 64 };

static int port_error(Result result)
{
    return result == RESULT_FAILED ? error_new(MPI_ERR_PORT, "%s", result_cause()) : error_from(result);
}

/* Leaves `address` alone if there is none. */
static void first_outside_address(char address[ADDRESS_MAX])
{
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        return;
    for (const struct ifaddrs *one = all; one && !*address; one = one->ifa_next)
        if (one->ifa_addr && one->ifa_addr->sa_family == AF_INET &&
            (one->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) == IFF_RUNNING)
            inet_ntop(AF_INET, &((const struct sockaddr_in *)(void *)one->ifa_addr)->sin_addr, address,
                      ADDRESS_MAX);
    freeifaddrs(all);
}

static int open_port(MPI_Info handle, char *port_name)
{
    Info *info;
    int error = runtime_check();
    if (error || (error = info_check(handle, &info)))
        return error;
    if (!port_name)
        return error_null("port_name");

    char given[MPI_MAX_INFO_VAL + 1], address[ADDRESS_MAX] = "";
    int64_t number = 0;
    if (info_get(info, "ip_port", given, sizeof given) &&
        (!info_get_number(info, "ip_port", &number) || number < 0 || number > UINT16_MAX))
        return error_new(MPI_ERR_INFO_VALUE, "ip_port is '%.40s', which is not a TCP port", given);
    sscanf(info_get(info, "ip_address", given, sizeof given) ? given : setting_port_address, "%63s", address);
    if (!*address && !launcher_job.one_host)
        first_outside_address(address);
    return port_error(port_listen(*address ? address : number ? "127.0.0.1" : NULL, (int)number, port_name));
}

int PMPI_Open_port(MPI_Info info, char *port_name)
{
    return error_raise(open_port(info, port_name), __func__);
}
MPI_ALIAS(MPI_Open_port);

int PMPI_Close_port(const char *port_name)
{
    int error = runtime_check();
    if (!error)
        error = port_name ? port_error(port_withdraw(port_name)) : error_null("port_name");
    return error_raise(error, __func__);
}
MPI_ALIAS(MPI_Close_port);

static void reach_other_root(ConnectHandshake *handshake, bool accepting, const char *port_name,
                             MPI_Info handle)
{
    Info *info;
    char given[40];
    int64_t seconds = accepting ? 0 : setting_connect_timeout;
    if (!port_name)
        handshake_fail(handshake, MPI_ERR_PORT, "port_name is NULL at the root");
    else if (info_check(handle, &info) != MPI_SUCCESS)
        handshake_fail(handshake, MPI_ERR_INFO, "info is %p at the root, which is not an info object",
                       (void *)handle);
    else if (info_get(info, "timeout", given, sizeof given) &&
             (!info_get_number(info, "timeout", &seconds) || seconds < 0))
        handshake_fail(handshake, MPI_ERR_INFO_VALUE,
                       "timeout is '%s', which is not a whole number of seconds", given);
    else if (accepting)
        handshake_check(handshake, port_accept(port_name, seconds, NULL, NULL, &handshake->fd));
    else
        handshake_check(handshake, port_connect(port_name, seconds, &handshake->fd));
}

static int connect_at_port(bool accepting, const char *port_name, MPI_Info info, int root, MPI_Comm comm,
                           MPI_Comm *newcomm, const char *function)
{
    PIN_UNTIL_RETURN(comm, info);
    ConnectHandshake handshake;
    int error = handshake_begin(&handshake, comm, root, MPI_ERR_PORT, newcomm);
    if (!error) {
        call_note(function, comm_describe_collective, handshake.comm);
        comm_mark_call(handshake.comm, function);
        if (handshake_is_root(&handshake))
            reach_other_root(&handshake, accepting, port_name, info);
        error = handshake_run(&handshake, newcomm);
    }
    return comm_raise(handshake.comm, error, function);
}

int PMPI_Comm_accept(const char *port_name, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *newcomm)
{
    return connect_at_port(true, port_name, info, root, comm, newcomm, __func__);
}
MPI_ALIAS(MPI_Comm_accept);

int PMPI_Comm_connect(const char *port_name, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *newcomm)
{
    return connect_at_port(false, port_name, info, root, comm, newcomm, __func__);
}
MPI_ALIAS(MPI_Comm_connect);

/* The user's socket has to be left quiet, so it carries only the name of a port. The process with the lesser
 * name opens that port, on the address at which the other has already reached it. */
static Result join_through(int fd, const struct sockaddr_storage *place, socklen_t size, int *joined)
{
    const ProcessName name = peer_name(peer_self);
    const uint64_t own[] = {0x537472616e64, handshake_host_key(), name.job, name.rank};
    uint64_t other[COUNT_OF(own)];
    ExternalWait wait = {0};
    Result result = socket_swap(fd, own, sizeof own, other, sizeof other, &wait);
    if (result != RESULT_OK)
        return result;
    const int order = memcmp(own, other, sizeof own);
    if (other[0] != own[0] || order == 0)
        return result_fail("the other end of the socket is not another Strand process in MPI_Comm_join");

    char port[PORT_NAME_MAX] = "", address[ADDRESS_MAX];
    if (order > 0) {
        result = socket_swap(fd, NULL, 0, port, sizeof port, &wait);
        port[sizeof port - 1] = '\0';
        if (result == RESULT_OK && !*port)
            return result_fail("the other process could not open a port");
        return result == RESULT_OK ? port_connect(port, setting_connect_timeout, joined) : result;
    }
    const bool apart = other[1] != own[1] && getnameinfo((const struct sockaddr *)place, size, address,
                                                         sizeof address, NULL, 0, NI_NUMERICHOST) == 0;
    const Result opened = port_listen(apart ? address : NULL, 0, port);
    result = socket_swap(fd, port, sizeof port, NULL, 0, &wait);
    if (opened != RESULT_OK)
        return opened;
    if (result == RESULT_OK)
        result = port_accept(port, setting_connect_timeout, NULL, NULL, joined);
    port_withdraw(port);
    return result;
}

static int join(int fd, MPI_Comm *intercomm)
{
    if (!intercomm)
        return error_null("intercomm");
    *intercomm = MPI_COMM_NULL;
    struct sockaddr_storage place;
    socklen_t size = sizeof place;
    if (getpeername(fd, (struct sockaddr *)&place, &(socklen_t){sizeof place}) != 0 ||
        getsockname(fd, (struct sockaddr *)&place, &size) != 0)
        return error_new(MPI_ERR_ARG, "fd is %d, which is not a connected socket: %s", fd, strerror(errno));
    ConnectHandshake handshake = handshake_of(&comm_self, 0, MPI_ERR_OTHER);
    handshake_check(&handshake, join_through(fd, &place, size, &handshake.fd));
    return handshake_run(&handshake, intercomm);
}

int PMPI_Comm_join(int fd, MPI_Comm *intercomm)
{
    const int error = runtime_check();
    call_note(__func__, NULL, NULL);
    return error_raise(error ? error : join(fd, intercomm), __func__);
}
MPI_ALIAS(MPI_Comm_join);

static int disconnect(Comm *comm)
{
    if (comm == &comm_world || comm == &comm_self)
        return error_new(MPI_ERR_COMM, "comm is MPI_COMM_%s, which cannot be disconnected",
                         comm == &comm_world ? "WORLD" : "SELF");
    return connection_disconnect(comm);
}

int PMPI_Comm_disconnect(MPI_Comm *handle)
{
    if (!handle)
        return error_raise(error_null("comm"), __func__);
    PIN_UNTIL_RETURN(*handle);
    Comm *comm;
    int error = comm_check(*handle, &comm);
    if (!error) {
        call_note(__func__, comm_describe_collective, comm);
        comm_mark_call(comm, __func__);
        error = disconnect(comm);
    }
    if (!error)
        *handle = MPI_COMM_NULL;
    return comm_raise(comm, error, __func__);
}
MPI_ALIAS(MPI_Comm_disconnect);
