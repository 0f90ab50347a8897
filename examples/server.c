/* A server whose one thread sleeps in epoll_wait, and serves both a socket and MPI messages.
 *
 * Every rank is a server, and owns a share of the keys. A client sends a key to its rank's socket. That rank
 * asks the key's owner over MPI, and passes the answer back. The clients are threads that never call MPI, and
 * they check each answer.
 *
 *     mpiexec -n 2 server
 */
#include <errno.h>
#include <mpi-ext.h>
#include <mpi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { CLIENTS = 3, QUESTIONS = 50 };
enum { QUESTION, ANSWER }; /* tags */

typedef struct {
    int client; /* its connection, on the rank that asks */
    unsigned key, value;
} Message;

static int rank, ranks, poller, clients_served;
static bool all_served;
static MPI_Request continuations, receive;
static MPI_Status status;
static Message received;
static struct sockaddr_un address = {.sun_family = AF_UNIX};
static socklen_t address_size = sizeof address;

static long must(long result, const char *call)
{
    if (result < 0) {
        perror(call);
        exit(2);
    }
    return result;
}

static unsigned value_of(unsigned key, int owner)
{
    return key * key + owner;
}

/* The MPI side. Callbacks run on the server's thread, inside MPI_Test. */

static int on_sent(int error, void *copy)
{
    free(copy);
    return error;
}

static void send_message(Message message, int to, int tag)
{
    Message *copy = malloc(sizeof *copy);
    must(copy ? 0 : -1, "malloc");
    *copy = message;
    MPI_Request request;
    MPI_Isend(copy, sizeof *copy, MPI_BYTE, to, tag, MPI_COMM_WORLD, &request);
    MPIX_Continue(&request, on_sent, copy, MPIX_CONT_REQUESTS_FREE, MPI_STATUS_IGNORE, continuations);
}

static MPIX_Continue_cb_function on_message;

static void await_message(void)
{
    MPI_Irecv(&received, sizeof received, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &receive);
    MPIX_Continue(&receive, on_message, NULL, 0, &status, continuations);
}

static int on_message(int error, void *unused)
{
    (void)unused;
    int cancelled;
    MPI_Test_cancelled(&status, &cancelled);
    if (cancelled || error != MPI_SUCCESS)
        return error;
    if (status.MPI_TAG == QUESTION) {
        received.value = value_of(received.key, rank);
        send_message(received, status.MPI_SOURCE, ANSWER);
    } else {
        must(send(received.client, &received.value, sizeof received.value, MSG_NOSIGNAL), "send");
    }
    await_message();
    return MPI_SUCCESS;
}

static int on_all_served(int error, void *unused)
{
    (void)unused;
    all_served = true;
    return error;
}

/* The socket side */

static void watch(int descriptor)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = descriptor};
    must(epoll_ctl(poller, EPOLL_CTL_ADD, descriptor, &event), "epoll_ctl");
}

static void serve_client(int client)
{
    Message question = {.client = client};
    if (recv(client, &question.key, sizeof question.key, 0) > 0) {
        send_message(question, (int)(question.key % ranks), QUESTION);
        return;
    }
    close(client);
    if (++clients_served == CLIENTS) { /* the other ranks may still have questions */
        MPI_Request barrier;
        MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
        MPIX_Continue(&barrier, on_all_served, NULL, MPIX_CONT_REQUESTS_FREE, MPI_STATUS_IGNORE,
                      continuations);
    }
}

static void serve(int listener)
{
    int completions, done;
    MPIX_Continue_init(0, 0, MPI_INFO_NULL, &continuations);
    MPIX_Continue_get_fd(continuations, &completions);
    MPI_Start(&continuations);
    await_message();
    poller = (int)must(epoll_create1(0), "epoll_create1");
    watch(listener);
    watch(completions);
    while (!all_served) {
        struct epoll_event event;
        if (epoll_wait(poller, &event, 1, -1) < 1)
            continue; /* a signal came */
        if (event.data.fd == completions)
            MPI_Test(&continuations, &done, MPI_STATUS_IGNORE);
        else if (event.data.fd == listener)
            watch((int)must(accept(listener, NULL, NULL), "accept"));
        else
            serve_client(event.data.fd);
    }
    close(poller);
    MPI_Cancel(&receive);
    MPI_Wait(&continuations, MPI_STATUS_IGNORE);
    MPI_Request_free(&continuations);
}

/* A client. It counts the right answers. */
static void *ask(void *right)
{
    const int server = (int)must(socket(AF_UNIX, SOCK_SEQPACKET, 0), "socket");
    must(connect(server, (struct sockaddr *)&address, address_size), "connect");
    for (int i = 0; i < QUESTIONS; i++) {
        unsigned key = random(), value = 0;
        must(send(server, &key, sizeof key, 0), "send");
        must(recv(server, &value, sizeof value, 0), "recv");
        *(int *)right += value == value_of(key, (int)(key % ranks));
    }
    close(server);
    return NULL;
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    srandom(rank + 1);

    /* Given no name, Linux picks a free one, which is no file. */
    const int listener = (int)must(socket(AF_UNIX, SOCK_SEQPACKET, 0), "socket");
    must(bind(listener, (struct sockaddr *)&address, sizeof address.sun_family), "bind");
    must(getsockname(listener, (struct sockaddr *)&address, &address_size), "getsockname");
    must(listen(listener, CLIENTS), "listen");

    pthread_t clients[CLIENTS];
    int right[CLIENTS] = {0}, total = 0;
    for (int i = 0; i < CLIENTS; i++) {
        errno = pthread_create(&clients[i], NULL, ask, &right[i]);
        must(-errno, "pthread_create");
    }
    serve(listener);
    close(listener);
    for (int i = 0; i < CLIENTS; i++) {
        pthread_join(clients[i], NULL);
        total += right[i];
    }

    MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    const bool correct = total == ranks * CLIENTS * QUESTIONS;
    if (rank == 0)
        printf("%d ranks with %d clients each, %d right answers: %s\n", ranks, CLIENTS, total,
               correct ? "correct" : "WRONG");
    MPI_Finalize();
    return !correct;
}
