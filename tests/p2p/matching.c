/* Multithreaded matching against a sequential model.
 *
 * Every rank derives the same script from the seed: for each pair of ranks, the messages that one sends and
 * the receives that the other posts. The model gives each receive the earliest message that it matches, which
 * is what MPI's order demands however the timing falls. A team of threads then plays the script, passing a
 * turn among them, so that operations are ordered but come from different threads. Several teams play at
 * once. */
#include "tests/p2p/pattern.h"

#include <sched.h>
#include <stdatomic.h>

enum { TEAMS = 2, PLAYERS = 3, RANKS = 3, MESSAGES = 40, ROUNDS = 30, STEPS = 2 * RANKS * MESSAGES };

typedef struct {
    int tag, size;
    bool synchronous;
} Sent;

typedef struct {
    int source, tag; /* as posted */
    int message;     /* the model's answer */
} Posted;

typedef struct {
    Sent sent[MESSAGES];
    Posted posted[MESSAGES];
} Script;

typedef struct {
    bool sending, probes_first;
    int peer, index, player;
    unsigned char *data;
    MPI_Request request;
} Step;

static struct Team {
    MPI_Comm parent, comm;
    Script out[RANKS], in[RANKS];
    Step steps[STEPS];
    int step_count;
    _Atomic int turn;
    pthread_barrier_t barrier;
} teams[TEAMS];

static uint64_t seed;

static uint64_t stream_for(int team, int round, int from, int to)
{
    uint64_t state =
        seed * 1000003 + (uint64_t)((((round * TEAMS) + team) * RANKS + from) * (RANKS + 1) + to);
    test_random(&state, 1);
    return state ^ state >> 29;
}

/* In every third round only one rank sends, so that MPI_ANY_SOURCE has one right answer too. */
static bool sends_in(int round, int rank)
{
    return round % 3 != 0 || round / 3 % RANKS == rank;
}

static void write_script(Script *script, uint64_t random, int round, int source)
{
    static const int sizes[] = {0, 4, 8, 8, 8, 8, 32, 100, 100, 3000, 40000};
    static const uint32_t any_tag_percent[] = {0, 5, 50, 100};
    bool taken[MESSAGES] = {false};
    for (int i = 0; i < MESSAGES; i++) {
        script->sent[i].tag = (int)test_random(&random, 6) * (round % 2 ? 1 : 100);
        script->sent[i].size = sizes[test_random(&random, sizeof sizes / sizeof *sizes)];
        script->sent[i].synchronous = test_random(&random, 8) == 0;
    }
    for (int i = 0; i < MESSAGES; i++) {
        int wanted = (int)test_random(&random, MESSAGES), earliest = 0;
        while (taken[wanted])
            wanted = (wanted + 1) % MESSAGES;
        const int tag =
            test_random(&random, 100) < any_tag_percent[round % 4] ? MPI_ANY_TAG : script->sent[wanted].tag;
        while (taken[earliest] || (tag != MPI_ANY_TAG && script->sent[earliest].tag != tag))
            earliest++;
        taken[earliest] = true;
        const bool any_source = round % 3 == 0 && test_random(&random, 2);
        script->posted[i] = (Posted){any_source ? MPI_ANY_SOURCE : source, tag, earliest};
    }
}

/* Interleaves this rank's sends and receives at random, keeping the order within each script. */
static void plan_round(struct Team *team, int index, int round)
{
    uint64_t random = stream_for(index, round, world_rank, RANKS);
    int next[2 * RANKS];
    team->step_count = 0;
    team->turn = 0;
    for (int peer = 0; peer < RANKS; peer++) {
        write_script(&team->out[peer], stream_for(index, round, world_rank, peer), round, world_rank);
        write_script(&team->in[peer], stream_for(index, round, peer, world_rank), round, peer);
        next[peer] = sends_in(round, world_rank) ? 0 : MESSAGES;
        next[RANKS + peer] = sends_in(round, peer) ? 0 : MESSAGES;
        team->step_count += 2 * MESSAGES - next[peer] - next[RANKS + peer];
    }
    for (int i = 0, player = 0; i < team->step_count; i++) {
        uint32_t list = test_random(&random, 2 * RANKS);
        while (next[list] == MESSAGES)
            list = (list + 1) % (2 * RANKS);
        if (round % 5 && test_random(&random, 6) == 0)
            player = (int)test_random(&random, PLAYERS);
        team->steps[i] = (Step){.sending = list < RANKS,
                                .probes_first = test_random(&random, 4) == 0,
                                .peer = (int)list % RANKS,
                                .index = next[list]++,
                                .player = player};
    }
}

static void start_step(struct Team *team, Step *step)
{
    if (step->sending) {
        const Sent *sent = &team->out[step->peer].sent[step->index];
        step->data = pattern_new(step->index, sent->size);
        (sent->synchronous ? MPI_Issend : MPI_Isend)(step->data, sent->size, MPI_BYTE, step->peer, sent->tag,
                                                     team->comm, &step->request);
        return;
    }
    const Posted *posted = &team->in[step->peer].posted[step->index];
    const int size = team->in[step->peer].sent[posted->message].size;
    MPI_Message message;
    int found = 0;
    step->data = test_alloc(size);
    if (step->probes_first)
        MPI_Improbe(posted->source, posted->tag, team->comm, &found, &message, MPI_STATUS_IGNORE);
    if (found)
        MPI_Imrecv(step->data, size, MPI_BYTE, &message, &step->request);
    else
        MPI_Irecv(step->data, size, MPI_BYTE, posted->source, posted->tag, team->comm, &step->request);
}

static void finish_step(struct Team *team, Step *step)
{
    MPI_Status status;
    MPI_Wait(&step->request, &status);
    if (!step->sending) {
        const int message = team->in[step->peer].posted[step->index].message;
        const Sent *sent = &team->in[step->peer].sent[message];
        CHECK(status_is(&status, step->peer, sent->tag, sent->size));
        CHECK(pattern_holds(step->data, message, sent->size));
    }
    free(step->data);
}

static void play(int thread)
{
    struct Team *team = &teams[thread / PLAYERS];
    const int player = thread % PLAYERS;
    for (int round = 0; round < ROUNDS; round++) {
        if (player == round % PLAYERS) {
            /* A new communicator each round, so that each has its own switch to ordered matching. */
            MPI_Comm_dup(team->parent, &team->comm);
            plan_round(team, thread / PLAYERS, round);
        }
        pthread_barrier_wait(&team->barrier);
        for (int i = 0; i < team->step_count; i++) {
            if (team->steps[i].player != player)
                continue;
            while (team->turn != i)
                sched_yield();
            start_step(team, &team->steps[i]);
            team->turn = i + 1;
        }
        pthread_barrier_wait(&team->barrier);
        for (int i = player; i < team->step_count; i += PLAYERS)
            finish_step(team, &team->steps[i]);
        pthread_barrier_wait(&team->barrier);
        if (player == (round + 1) % PLAYERS)
            MPI_Comm_free(&team->comm);
    }
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    CHECK_EQUAL(world_size, RANKS);
    seed = test_seed();
    for (int i = 0; i < TEAMS; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &teams[i].parent);
        pthread_barrier_init(&teams[i].barrier, NULL, PLAYERS);
    }
    test_threads(TEAMS * PLAYERS, play);
    for (int i = 0; i < TEAMS; i++)
        MPI_Comm_free(&teams[i].parent);
    return test_finish();
}
