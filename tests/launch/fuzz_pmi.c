/* A libFuzzer target for both ends of PMI-1. Each input is sent to mpiexec's server as a rank's requests, and
 * to the library's client as a launcher's replies. The functions at the top stand in for the rest of mpiexec,
 * so no process is started and no name leaves this one. */
#include "src/launcher/client.h"
#include "src/tools/mpiexec/fit.h"
#include "src/tools/mpiexec/names.h"
#include "src/tools/mpiexec/server.h"
#include "src/tools/mpiexec/ties.h"
#include "tests/support/check.h"

#include <sys/socket.h>

enum { RANKS = 5 };

LauncherJob launcher_job;
static Job job;

void watch_add(UNUSED Watch *watch)
{
}

void watch_close(Watch *watch)
{
    if (watch->fd >= 0)
        close(watch->fd);
    watch->fd = -1;
}

void rank_fail(UNUSED Rank *rank, int status, UNUSED const char *format, ...)
{
    CHECK(status >= 0 && status <= 255);
}

void rank_disconnected(Rank *rank)
{
    CHECK(rank->socket.fd < 0);
}

void fit_greeted(Rank *rank, UNUSED bool strand)
{
    CHECK(rank->stage == RANK_STARTED);
}

void fit_refuse(UNUSED Rank *rank, Abi built)
{
    CHECK(built != ABI_NONE);
}

Job *job_with_id(uint64_t id)
{
    return id == 1 ? &job : NULL;
}

void job_set_id(Job *changed, uint64_t id)
{
    changed->id = id;
}

void job_tell_failure(Job *told)
{
    CHECK(told->failure);
}

void tie_set(Rank *rank, Job *other, UNUSED bool tied)
{
    CHECK(rank->job == &job && other == &job);
}

Job *job_spawn(UNUSED const Rank *parent, Plan *plan, UNUSED const char *port, char **why)
{
    for (int i = 0; i < plan->count; i++)
        CHECK(plan->programs[i].count >= 0 && plan->programs[i].arguments.count > 0);
    *why = text_format("%s", plan->programs[0].arguments.items[0]);
    plan_free(plan);
    return NULL;
}

bool names_publish(const char *service, UNUSED const char *port)
{
    return strlen(service) % 2;
}

bool names_unpublish(const char *service)
{
    return strlen(service) % 2;
}

const char *names_lookup(const char *service)
{
    return strlen(service) % 2 ? service : NULL;
}

/* pair[0] yields the input, and then the end of the stream. */
static void preload(int pair[2], const uint8_t *data, size_t size)
{
    CHECK_EQUAL(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    send(pair[1], data, size, MSG_DONTWAIT);
    shutdown(pair[1], SHUT_WR);
}

static void feed_server(const uint8_t *data, size_t size)
{
    int pair[2];
    preload(pair, data, size);
    Rank rank = {.job = &job};
    job = (Job){.size = 1, .running = 1, .ranks = &rank};
    server_open(&job, NULL);
    server_attach(&rank, pair[0]);
    server_drain(&rank);
    CHECK(rank.socket.fd < 0);
    server_close(&job);
    close(pair[1]);
}

/* In a barrier the client sends nothing more until its request has been read. */
static void *read_requests(void *fd)
{
    while (read(*(const int *)fd, (char[4096]){0}, 4096) > 0)
        continue;
    return NULL;
}

static void feed_client(const uint8_t *data, size_t size)
{
    int pair[2];
    preload(pair, data, size);
    setenv("PMI_FD", "100", true);
    setenv("PMI_RANK", "1", true);
    setenv("PMI_SIZE", "5", true);
    unsetenv("MPIEXEC_TICKET");
    dup2(pair[0], 100);
    close(pair[0]);

    pthread_t reader;
    CHECK_EQUAL(pthread_create(&reader, NULL, read_requests, &pair[1]), 0);
    launcher_job = (LauncherJob){0};
    if (launcher_pmi.start(&launcher_job) == RESULT_OK) {
        int neighbours = 0;
        for (int rank = 0; rank < RANKS; rank++)
            neighbours += launcher_pmi.node_of(rank) == launcher_pmi.node_of(launcher_job.rank);
        CHECK_EQUAL(launcher_job.local_size, neighbours);
        char value[LAUNCHER_VALUE_MAX];
        launcher_pmi.announce("card", false);
        launcher_pmi.has_announced(0);
        launcher_pmi.have_all_announced();
        if (launcher_pmi.card(0, value) == RESULT_OK)
            CHECK(strlen(value) < sizeof value);
        launcher_pmi.name(NAME_LOOKUP, &(NameRequest){.service = "service"});
        launcher_pmi.fence_test();
    }
    shutdown(100, SHUT_WR);
    pthread_join(reader, NULL);
    close(pair[1]);
}

static void escape_and_back(const uint8_t *data, size_t size)
{
    char *text = memcpy(test_alloc(size + 1), data, size), *escaped = test_alloc(3 * strlen(text) + 1);
    CHECK_EQUAL(pmi_escape(escaped, text), strcspn(escaped, " \n=,"));
    CHECK(pmi_unescape(escaped) && strcmp(escaped, text) == 0);
    free(escaped);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    feed_server(data, size);
    feed_client(data, size);
    escape_and_back(data, size);
    return 0;
}
