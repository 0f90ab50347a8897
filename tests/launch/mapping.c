/* A launcher's map of ranks to hosts is understood at any length. A thread plays the launcher. */
#include "src/launcher/client.h"
#include "tests/support/check.h"

#include <sys/socket.h>

enum { HOSTS = 5000, SIZE = HOSTS / 2 * 3, SOCKET = 100 };

static int launcher_end;
static char text[16 * HOSTS];

static void answer(void)
{
    dprintf(launcher_end,
            "cmd=response_to_init rc=0\ncmd=maxes vallen_max=1024\ncmd=my_kvsname kvsname=k\n"
            "cmd=appnum appnum=0\ncmd=universe_size size=-1\ncmd=get_result rc=0 value=%s\n",
            text);
    shutdown(launcher_end, SHUT_WR);
}

/* Hosts have one rank and two in turn. */
static void start(void)
{
    LauncherJob job = {0};
    CHECK_EQUAL(launcher_pmi.start(&job), RESULT_OK);
    CHECK_EQUAL(job.local_size, 2);
    for (int rank = 0; rank < SIZE; rank++)
        CHECK_EQUAL(launcher_pmi.node_of(rank) % 2, rank % 3 != 0);
}

static void play(int thread)
{
    thread ? answer() : start();
}

static void start_with_text(void)
{
    int pair[2];
    CHECK_EQUAL(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    CHECK_EQUAL(dup2(pair[0], SOCKET), SOCKET);
    launcher_end = pair[1];
    test_threads(2, play);
    close(pair[0]);
    close(pair[1]);
}

static void test_a_block_for_every_host(void)
{
    char *end = stpcpy(text, "(vector");
    for (int host = 0; host < HOSTS; host++)
        end += sprintf(end, ",(%d,1,%d)", host, 1 + host % 2);
    stpcpy(end, ")");
    start_with_text();
    for (int rank = 0; rank < SIZE; rank++)
        CHECK_EQUAL(launcher_pmi.node_of(rank), rank / 3 * 2 + (rank % 3 != 0));
}

/* The last rank's host has no other but its neighbour. The second text has far more blocks than ranks. */
static void test_repeats(void)
{
    sprintf(text, "(vector,[0,(1,1,2)]x%d,2,(3,1,2))", SIZE / 3 - 1);
    start_with_text();
    sprintf(text, "(vector,[[0,1,1]x%d,2,3,3]x16000000,[[4]x16000000]x16000000)", SIZE / 3 - 1);
    start_with_text();
}

static void set_number(const char *name, int number)
{
    char value[16];
    snprintf(value, sizeof value, "%d", number);
    setenv(name, value, true);
}

int main(void)
{
    set_number("PMI_FD", SOCKET);
    set_number("PMI_SIZE", SIZE);
    set_number("PMI_RANK", SIZE - 1);
    test_a_block_for_every_host();
    test_repeats();
    return 0;
}
