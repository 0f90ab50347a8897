/* Ports, published names and MPI_Comm_join, between the two parts of one job of three ranks. */
#include "tests/dynamic/exchange.h"

#include <netinet/in.h>
#include <sys/socket.h>

static char port[MPI_MAX_PORT_NAME];

static void open_and_share(MPI_Info info)
{
    if (world_rank == 0)
        CHECK_EQUAL(MPI_Open_port(info, port), MPI_SUCCESS);
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
}

static void close_shared(void)
{
    if (world_rank == 0)
        CHECK_EQUAL(MPI_Close_port(port), MPI_SUCCESS);
    MPI_Barrier(MPI_COMM_WORLD);
}

static struct sockaddr_in loopback(int number)
{
    return (struct sockaddr_in){AF_INET, htons(number), {htonl(INADDR_LOOPBACK)}, {0}};
}

static int connect_to(int number)
{
    const struct sockaddr_in place = loopback(number);
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK_EQUAL(connect(fd, (const struct sockaddr *)&place, sizeof place), 0);
    return fd;
}

/* Rank 0 accepts the others, whose root is their last rank. It may get the name with spaces around it. */
static void connect_halves(MPI_Comm part)
{
    char typed[MPI_MAX_PORT_NAME + 4];
    snprintf(typed, sizeof typed, " %s\r\n", port);
    MPI_Comm inter;
    if (world_rank == 0)
        CHECK_EQUAL(MPI_Comm_accept(port, MPI_INFO_NULL, 0, part, &inter), MPI_SUCCESS);
    else
        CHECK_EQUAL(MPI_Comm_connect(world_rank == 2 ? typed : NULL, MPI_INFO_NULL, 1, part, &inter),
                    MPI_SUCCESS);
    check_and_disconnect(inter, world_rank == 0 ? 2 : 1);
}

static void a_port_serves_again_and_again(MPI_Comm part)
{
    open_and_share(MPI_INFO_NULL);
    for (int i = 0; i < 3; i++)
        connect_halves(part);
    close_shared();
}

static void callers_without_the_secret_are_turned_away(MPI_Comm part)
{
    MPI_Info info = info_with("ip_address", "127.0.0.1");
    open_and_share(info);
    MPI_Info_free(&info);
    const char *prefix = "strand/127.0.0.1/";
    CHECK(strncmp(port, prefix, strlen(prefix)) == 0);
    int silent = -1, noisy = -1;
    if (world_rank == 2) {
        silent = connect_to((int)strtol(port + strlen(prefix), NULL, 10));
        noisy = connect_to((int)strtol(port + strlen(prefix), NULL, 10));
        CHECK_EQUAL(write(noisy, (char[100]){1}, 100), 100);
        char wrong[MPI_MAX_PORT_NAME], *secret = strrchr(memcpy(wrong, port, sizeof wrong), '/') + 1;
        *secret = *secret == '0' ? '1' : '0';
        MPI_Comm inter;
        CHECK_ERROR(MPI_Comm_connect(wrong, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter), MPI_ERR_PORT, "secret");
    }
    connect_halves(part);
    if (world_rank == 2)
        CHECK(close(silent) == 0 && close(noisy) == 0);
    close_shared();
}

/* Rank 1 connects only after collectives that need the other thread of rank 0. */
static void accept_or_talk(int thread)
{
    MPI_Comm inter;
    if (thread == 0 && world_rank == 0) {
        CHECK_EQUAL(MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter), MPI_SUCCESS);
        check_and_disconnect(inter, 1);
    }
    for (int i = 0; thread == 1 && i < 20; i++) {
        MPI_Comm copy;
        int sum;
        MPI_Comm_dup(MPI_COMM_WORLD, &copy);
        MPI_Allreduce(&i, &sum, 1, MPI_INT, MPI_SUM, copy);
        CHECK_EQUAL(sum, i * world_size);
        MPI_Comm_free(&copy);
    }
    if (thread == 1 && world_rank == 1) {
        CHECK_EQUAL(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter), MPI_SUCCESS);
        check_and_disconnect(inter, 1);
    }
}

static void a_thread_in_accept_holds_up_no_other(void)
{
    open_and_share(MPI_INFO_NULL);
    test_threads(2, accept_or_talk);
    close_shared();
}

static void a_caller_that_gave_up_is_not_accepted(MPI_Comm part)
{
    open_and_share(MPI_INFO_NULL);
    MPI_Info info = info_with("timeout", "1");
    MPI_Comm inter = MPI_COMM_WORLD;
    if (world_rank > 0) {
        CHECK_ERROR(MPI_Comm_connect(port, info, 0, part, &inter), MPI_ERR_PORT, "nobody accepted");
        CHECK(inter == MPI_COMM_NULL);
    }
    MPI_Info_free(&info);
    MPI_Barrier(MPI_COMM_WORLD);
    connect_halves(part);
    close_shared();
}

/* `port` has been closed. */
static void bad_arguments(MPI_Comm part)
{
    MPI_Comm inter = MPI_COMM_WORLD;
    CHECK_ERROR(MPI_Comm_disconnect(&inter), MPI_ERR_COMM, "MPI_COMM_WORLD");
    CHECK_ERROR(MPI_Comm_connect(port, MPI_INFO_NULL, 0, part, &inter), MPI_ERR_PORT, "is closed");
    CHECK_ERROR(MPI_Comm_accept(port, MPI_INFO_NULL, 0, part, &inter), MPI_ERR_PORT, "is not open");
    CHECK_ERROR(MPI_Comm_connect("%s", MPI_INFO_NULL, 0, part, &inter), MPI_ERR_PORT, "'%s'");
    CHECK_ERROR(MPI_Comm_accept(port, MPI_INFO_NULL, -1, part, &inter), MPI_ERR_ROOT, "root is -1");
    CHECK_ERROR(MPI_Comm_disconnect(&inter), MPI_ERR_COMM, "MPI_COMM_NULL");
    CHECK_ERROR(MPI_Close_port(port), MPI_ERR_PORT, "is not open");
    CHECK_ERROR(MPI_Open_port(MPI_INFO_NULL, NULL), MPI_ERR_ARG, "port_name");
    CHECK_ERROR(MPI_Comm_join(-1, &inter), MPI_ERR_ARG, "not a connected socket");
    MPI_Info info = info_with("ip_port", "65536");
    CHECK_ERROR(MPI_Open_port(info, port), MPI_ERR_INFO_VALUE, "ip_port is '65536'");
    MPI_Info_free(&info);
}

static void names(void)
{
    const char *odd = "a port = 100%, \n";
    char service[300], found[MPI_MAX_PORT_NAME];
    int pid = getpid();
    MPI_Bcast(&pid, 1, MPI_INT, 0, MPI_COMM_WORLD);
    snprintf(service, sizeof service, "a service; é=%d", pid);
    if (world_rank == 0)
        CHECK_EQUAL(MPI_Publish_name(service, MPI_INFO_NULL, odd), MPI_SUCCESS);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQUAL(MPI_Lookup_name(service, MPI_INFO_NULL, found), MPI_SUCCESS);
    CHECK(strcmp(found, odd) == 0);
    CHECK_ERROR(MPI_Publish_name(service, MPI_INFO_NULL, "other"), MPI_ERR_SERVICE, "already published");
    CHECK_ERROR(MPI_Unpublish_name(service, MPI_INFO_NULL, "other"), MPI_ERR_SERVICE, "another port_name");
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0)
        CHECK_EQUAL(MPI_Unpublish_name(service, MPI_INFO_NULL, odd), MPI_SUCCESS);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_ERROR(MPI_Lookup_name(service, MPI_INFO_NULL, found), MPI_ERR_NAME, "not published");
    CHECK_ERROR(MPI_Unpublish_name(service, MPI_INFO_NULL, odd), MPI_ERR_SERVICE, "not published");
    memset(service, 'x', sizeof service - 1);
    service[sizeof service - 1] = '\0';
    CHECK_ERROR(MPI_Publish_name(service, MPI_INFO_NULL, odd), MPI_ERR_ARG, "299 bytes");
}

static void join_leaves_the_socket_quiet(void)
{
    struct sockaddr_in place = loopback(0);
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, (struct sockaddr *)&place, sizeof place) == 0 && listen(listener, 1) == 0);
    CHECK_EQUAL(getsockname(listener, (struct sockaddr *)&place, &(socklen_t){sizeof place}), 0);
    int number = ntohs(place.sin_port);
    MPI_Bcast(&number, 1, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank < 2) {
        const int fd = world_rank == 0 ? accept(listener, NULL, NULL) : connect_to(number);
        MPI_Comm inter;
        CHECK_EQUAL(MPI_Comm_join(fd, &inter), MPI_SUCCESS);
        char letter;
        CHECK(write(fd, "q", 1) == 1 && read(fd, &letter, 1) == 1 && letter == 'q');
        check_and_disconnect(inter, 1);
        close(fd);
    }
    close(listener);
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    CHECK_EQUAL(world_size, 3);
    test_return_errors();
    MPI_Comm part;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank > 0, 0, &part);
    a_port_serves_again_and_again(part);
    callers_without_the_secret_are_turned_away(part);
    a_thread_in_accept_holds_up_no_other();
    a_caller_that_gave_up_is_not_accepted(part);
    bad_arguments(part);
    names();
    join_leaves_the_socket_quiet();
    MPI_Comm_free(&part);
    return test_finish();
}
