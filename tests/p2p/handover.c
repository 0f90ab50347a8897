/* Threads take turns at one stream's sends, and at its receives, in streaks of every length. The program
 * orders the turns, so the Nth receive has to get the Nth message, whichever threads made the two calls.
 *
 * The first and the last rank swap roles from phase to phase; a single rank has both. Each derives the same
 * phases from TEST_SEED. The argument is the least number of phases. */
#include "tests/support/test.h"

#include <sched.h>
#include <stdatomic.h>

enum {
    SEATS = 4,         /* threads that take turns, at each end */
    BYSTANDERS = 2,    /* threads with a stream and a tag of their own, at each end */
    LENGTHS = 400,     /* every length of streak up to this one occurs at both ends */
    LENGTH_STEP = 149, /* coprime to LENGTHS */
    STREAM_MAX = 3000,
    RECEIVES_MAX = 2 * STREAM_MAX,
    FIRST_TAG = BYSTANDERS + 1,
    SEVERAL_TAGS = 7,
    SMALL_WORDS = 6,
    MEDIUM_WORDS = 500,
    LARGE_WORDS = 9000 /* above the default eager limit */
};

typedef enum { EXACT, ANY_SOURCE, ANY_TAG, ANY_BOTH, BY_STREAK, WILDCARDS } Wildcard;
typedef enum { CONCURRENT, PREPOSTED, UNEXPECTED, TIMINGS } Timing;
typedef enum { ONE_TAG, SEVERAL, NEVER_REPEATED } Tags;
typedef enum { IRECV, CANCEL, RECV, PROBE, IPROBE, MPROBE, IMPROBE, RECEIVE_CALLS } ReceiveCall;

typedef struct {
    int first, end; /* serial numbers of sends, or of receives */
    int seat;
    bool new_thread; /* made by a thread that exits at once, and leaves its requests behind */
    bool waits;      /* its thread completes the requests, after it has passed the turn on */
    bool inherits;   /* the streak before posts the first receive, and this one cancels it */
    Wildcard wildcard;
    uint64_t random;
} Streak;

typedef struct Team Team;

typedef struct {
    Team *team;
    int index;
    pthread_t thread;
} Seat;

struct Team {
    void (*run_streak)(Streak *streak);
    Streak streaks[RECEIVES_MAX + 1];
    int streak_count, lengths_dealt;
    uint32_t *messages[RECEIVES_MAX];
    MPI_Request requests[RECEIVES_MAX];
    MPI_Status statuses[RECEIVES_MAX];
    Seat seats[SEATS];
    atomic_int turn;
    pthread_mutex_t mutex;
    pthread_cond_t turn_passed;
};

/* Stream 0 is the one that is handed over. Bystander N sends stream N, with tag N. */
static struct {
    int number, sender, receiver;
    MPI_Comm comm, bystander_comm;
    Wildcard wildcard;
    Timing timing;
    Tags tags;
    int messages, bystander_messages, receives, most_words;
    bool absorbs; /* every receive has MPI_ANY_TAG, and so they take the bystanders' messages too */
    bool brief, by_condition;
} phase;

static Team senders = {.mutex = PTHREAD_MUTEX_INITIALIZER, .turn_passed = PTHREAD_COND_INITIALIZER};
static Team receivers = {.mutex = PTHREAD_MUTEX_INITIALIZER, .turn_passed = PTHREAD_COND_INITIALIZER};
static uint64_t seed, plan_random;

/* Messages */

static uint32_t scatter(int serial, uint32_t bound)
{
    uint64_t state = (seed + (uint64_t)phase.number * STREAM_MAX + (uint64_t)serial) * 0x9e3779b97f4a7c15;
    state ^= state >> 29;
    return test_random(&state, bound);
}

static int tag_of(int stream, int serial)
{
    if (stream > 0)
        return stream;
    if (phase.tags == NEVER_REPEATED)
        return FIRST_TAG + SEVERAL_TAGS + phase.number * STREAM_MAX + serial;
    return FIRST_TAG + (phase.tags == SEVERAL ? (int)scatter(serial, 1000) % SEVERAL_TAGS : 0);
}

static int words_of(int stream, int serial)
{
    const uint32_t draw = stream > 0 ? 63 : scatter(serial, 64);
    const int words = draw < 2 ? LARGE_WORDS : draw < 6 ? MEDIUM_WORDS : draw < 12 ? 60 : SMALL_WORDS;
    return words < phase.most_words ? words : phase.most_words;
}

static uint32_t *message_new(int stream, int serial)
{
    const int words = words_of(stream, serial);
    uint32_t *message = test_alloc(words * sizeof *message);
    message[0] = (uint32_t)stream;
    message[1] = (uint32_t)serial;
    message[words / 2] = message[words - 1] = scatter(serial, UINT32_MAX);
    return message;
}

static int words_in(const MPI_Status *status)
{
    int words;
    MPI_Get_count(status, MPI_UINT32_T, &words);
    return words;
}

static void message_check(const uint32_t *message, const MPI_Status *status, int stream, int serial)
{
    if (message[0] != (uint32_t)stream || message[1] != (uint32_t)serial)
        fprintf(stderr, "phase %d (wildcard %d, timing %d, tags %d): stream %d is out of order\n",
                phase.number, phase.wildcard, phase.timing, phase.tags, stream);
    CHECK_EQUAL(message[0], stream);
    CHECK_EQUAL(message[1], serial);
    const int words = words_of(stream, serial);
    CHECK_EQUAL(words_in(status), words);
    CHECK_EQUAL(status->MPI_SOURCE, phase.sender);
    CHECK_EQUAL(status->MPI_TAG, tag_of(stream, serial));
    CHECK_EQUAL(message[words / 2], scatter(serial, UINT32_MAX));
    CHECK_EQUAL(message[words - 1], scatter(serial, UINT32_MAX));
}

/* Streaks */

static void send_streak(Streak *streak)
{
    const bool blocks = phase.timing != UNEXPECTED && test_random(&streak->random, 4) == 0;
    for (int i = streak->first; i < streak->end; i++) {
        const bool synchronous = test_random(&streak->random, 24) == 0;
        const uint32_t *message = senders.messages[i] = message_new(0, i);
        const int words = words_of(0, i), tag = tag_of(0, i);
        if (blocks)
            (synchronous ? MPI_Ssend : MPI_Send)(message, words, MPI_UINT32_T, phase.receiver, tag,
                                                 phase.comm);
        else
            (synchronous ? MPI_Issend : MPI_Isend)(message, words, MPI_UINT32_T, phase.receiver, tag,
                                                   phase.comm, &senders.requests[i]);
    }
}

static int source_named(const Streak *streak)
{
    return streak->wildcard == ANY_SOURCE || streak->wildcard == ANY_BOTH ? MPI_ANY_SOURCE : phase.sender;
}

static int tag_named(const Streak *streak, int i)
{
    return streak->wildcard == ANY_TAG || streak->wildcard == ANY_BOTH ? MPI_ANY_TAG : tag_of(0, i);
}

static int room_of(int i)
{
    return phase.absorbs ? phase.most_words : words_of(0, i);
}

static void post_receive(const Streak *streak, int i)
{
    MPI_Irecv(receivers.messages[i], room_of(i), MPI_UINT32_T, source_named(streak), tag_named(streak, i),
              phase.comm, &receivers.requests[i]);
}

/* A receive that had matched already keeps its message. */
static void cancel_and_post_again(const Streak *streak, int i)
{
    int cancelled;
    MPI_Cancel(&receivers.requests[i]);
    MPI_Wait(&receivers.requests[i], &receivers.statuses[i]);
    MPI_Test_cancelled(&receivers.statuses[i], &cancelled);
    CHECK(cancelled || phase.timing != PREPOSTED);
    if (cancelled)
        post_receive(streak, i);
}

static void probe_and_receive(const Streak *streak, int i, ReceiveCall call)
{
    const int source = source_named(streak), tag = tag_named(streak, i);
    MPI_Message matched = MPI_MESSAGE_NULL;
    MPI_Status probed, *status = &receivers.statuses[i];
    if (call == PROBE)
        MPI_Probe(source, tag, phase.comm, &probed);
    else if (call == MPROBE)
        MPI_Mprobe(source, tag, phase.comm, &matched, &probed);
    for (int found = call == PROBE || call == MPROBE; !found;) {
        if (call == IPROBE)
            MPI_Iprobe(source, tag, phase.comm, &found, &probed);
        else
            MPI_Improbe(source, tag, phase.comm, &found, &matched, &probed);
    }
    if (matched != MPI_MESSAGE_NULL)
        MPI_Mrecv(receivers.messages[i], room_of(i), MPI_UINT32_T, &matched, status);
    else if (i % 2)
        MPI_Recv(receivers.messages[i], room_of(i), MPI_UINT32_T, source, tag, phase.comm, status);
    else
        MPI_Recv(receivers.messages[i], room_of(i), MPI_UINT32_T, probed.MPI_SOURCE, probed.MPI_TAG,
                 phase.comm, status);
    if (phase.absorbs && i % 2 && (call == PROBE || call == IPROBE))
        return; /* the bystanders' messages are in no order with the one that was probed */
    CHECK_EQUAL(status->MPI_TAG, probed.MPI_TAG);
    CHECK_EQUAL(words_in(status), words_in(&probed));
}

static void receive(const Streak *streak, int i, ReceiveCall call)
{
    if (call == RECV) {
        MPI_Recv(receivers.messages[i], room_of(i), MPI_UINT32_T, source_named(streak), tag_named(streak, i),
                 phase.comm, &receivers.statuses[i]);
    } else if (call == IRECV || call == CANCEL) {
        post_receive(streak, i);
        if (call == CANCEL)
            cancel_and_post_again(streak, i);
    } else {
        probe_and_receive(streak, i, call);
    }
}

static void receive_streak(Streak *streak)
{
    const uint32_t calls = phase.timing == PREPOSTED ? RECV : RECEIVE_CALLS;
    const ReceiveCall usual = test_random(&streak->random, 2) ? IRECV : test_random(&streak->random, calls);
    if (streak->inherits)
        cancel_and_post_again(streak, streak->first);
    for (int i = streak->first + streak->inherits; i < streak->end; i++)
        receive(streak, i, test_random(&streak->random, 16) ? usual : test_random(&streak->random, calls));
    if (streak[1].inherits)
        post_receive(streak, streak->end);
}

/* Turns */

static void turn_await(Team *team, int turn)
{
    if (!phase.by_condition) {
        for (int tries = 0; atomic_load_explicit(&team->turn, memory_order_acquire) != turn; tries++)
            (void)(tries < 8 ? sched_yield() : usleep(50));
        return;
    }
    pthread_mutex_lock(&team->mutex);
    while (atomic_load_explicit(&team->turn, memory_order_relaxed) != turn)
        pthread_cond_wait(&team->turn_passed, &team->mutex);
    pthread_mutex_unlock(&team->mutex);
}

static void turn_pass(Team *team, int turn)
{
    if (!phase.by_condition) {
        atomic_store_explicit(&team->turn, turn, memory_order_release);
        return;
    }
    pthread_mutex_lock(&team->mutex);
    atomic_store_explicit(&team->turn, turn, memory_order_relaxed);
    pthread_mutex_unlock(&team->mutex);
    pthread_cond_broadcast(&team->turn_passed);
}

static void team_complete(Team *team, int first, int end)
{
    for (int i = first; i < end; i++)
        if (team->requests[i] != MPI_REQUEST_NULL)
            MPI_Wait(&team->requests[i], &team->statuses[i]);
}

static pthread_t thread_start(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    CHECK_EQUAL(pthread_create(&thread, NULL, body, argument), 0);
    return thread;
}

static void *run_current_streak(void *argument)
{
    Team *team = argument;
    team->run_streak(&team->streaks[atomic_load_explicit(&team->turn, memory_order_relaxed)]);
    return NULL;
}

static void *run_seat(void *argument)
{
    const Seat *seat = argument;
    Team *team = seat->team;
    for (int turn = 0; turn < team->streak_count; turn++) {
        const Streak *streak = &team->streaks[turn];
        if (streak->seat != seat->index)
            continue;
        turn_await(team, turn);
        if (streak->new_thread)
            pthread_join(thread_start(run_current_streak, team), NULL);
        else
            run_current_streak(team);
        turn_pass(team, turn + 1);
        if (streak->waits)
            team_complete(team, streak->first, streak->end);
    }
    return NULL;
}

/* The caller has the first seat. */
static void team_run(Team *team)
{
    for (int i = 0; i < SEATS; i++)
        team->seats[i] = (Seat){.team = team, .index = i};
    for (int i = 1; i < SEATS; i++)
        team->seats[i].thread = thread_start(run_seat, &team->seats[i]);
    run_seat(&team->seats[0]);
    for (int i = 1; i < SEATS; i++)
        pthread_join(team->seats[i].thread, NULL);
}

static void *send_all(void *unused)
{
    team_run(&senders);
    team_complete(&senders, 0, phase.messages);
    return unused;
}

/* Bystanders */

static void *bystander_send(void *argument)
{
    const int stream = (int)(intptr_t)argument;
    for (int i = 0; i < phase.bystander_messages; i++) {
        uint32_t *message = message_new(stream, i);
        (i % 64 == 63 ? MPI_Ssend : MPI_Send)(message, SMALL_WORDS, MPI_UINT32_T, phase.receiver, stream,
                                              phase.bystander_comm);
        free(message);
    }
    return NULL;
}

static void *bystander_receive(void *argument)
{
    const int stream = (int)(intptr_t)argument;
    for (int i = 0; i < phase.bystander_messages; i++) {
        uint32_t message[SMALL_WORDS];
        MPI_Status status;
        MPI_Recv(message, SMALL_WORDS, MPI_UINT32_T, phase.sender, stream, phase.bystander_comm, &status);
        message_check(message, &status, stream, i);
    }
    return NULL;
}

static int bystanders_start(pthread_t *threads)
{
    int count = 0;
    for (intptr_t stream = 1; stream <= BYSTANDERS && phase.bystander_messages; stream++) {
        if (world_rank == phase.sender)
            threads[count++] = thread_start(bystander_send, (void *)stream);
        if (world_rank == phase.receiver && !phase.absorbs)
            threads[count++] = thread_start(bystander_receive, (void *)stream);
    }
    return count;
}

/* Phases */

static bool one_in(uint32_t count)
{
    return test_random(&plan_random, count) == 0;
}

/* A length that does not fit is dealt again in the next phase. */
static int deal_length(Team *team, int left)
{
    int length = 1 + (int)test_random(&plan_random, 4);
    if (!phase.brief && team->streak_count == 1 && phase.number % 4 == 1) {
        length = 1001 + (int)test_random(&plan_random, 300);
    } else if (!phase.brief && !one_in(4)) {
        length = 1 + (int)((seed % LENGTHS + (uint64_t)team->lengths_dealt * LENGTH_STEP) % LENGTHS);
        team->lengths_dealt += length <= left;
    }
    return length < left ? length : left;
}

static void team_plan(Team *team, int operations, bool may_wait)
{
    const uint32_t seats = 2 + test_random(&plan_random, SEATS - 1);
    team->streak_count = 0;
    for (int first = 0, seat = 0; first < operations; team->streak_count++) {
        Streak *streak = &team->streaks[team->streak_count];
        streak->first = first;
        streak->end = first += deal_length(team, operations - first);
        streak->seat = seat = (int)((seat + 1 + test_random(&plan_random, seats - 1)) % seats);
        streak->new_thread = one_in(8);
        streak->waits = may_wait && one_in(2);
        streak->inherits = streak->first > 0 && one_in(4);
        streak->wildcard =
            phase.wildcard == BY_STREAK ? test_random(&plan_random, BY_STREAK) : phase.wildcard;
        streak->random = test_random(&plan_random, UINT32_MAX);
    }
    team->streaks[team->streak_count].inherits = false;
    for (int i = 0; i < operations; i++)
        team->requests[i] = MPI_REQUEST_NULL;
    atomic_store(&team->turn, 0);
}

/* The communicator outlives most phases, so that each starts from the state that the last one left. */
static void phase_plan(int number)
{
    phase.number = number;
    phase.sender = one_in(4) ? world_size - 1 : 0;
    phase.receiver = world_size - 1 - phase.sender;
    phase.wildcard = (Wildcard)((seed + (uint64_t)number * 2) % WILDCARDS);
    phase.timing = (Timing)(number / WILDCARDS % TIMINGS);
    const bool any_tag = phase.wildcard == ANY_TAG || phase.wildcard == ANY_BOTH;
    phase.tags = one_in(5) ? NEVER_REPEATED : phase.wildcard >= ANY_TAG && !one_in(4) ? SEVERAL : ONE_TAG;
    phase.brief = one_in(4);
    phase.by_condition = one_in(2);
    phase.messages = phase.brief ? STREAM_MAX / 12 : STREAM_MAX;
    phase.bystander_messages = one_in(2) ? phase.messages / (2 * BYSTANDERS) : 0;
    phase.absorbs = any_tag && phase.bystander_messages;
    phase.receives = phase.messages + (phase.absorbs ? BYSTANDERS * phase.bystander_messages : 0);
    phase.most_words = one_in(3) ? SMALL_WORDS : phase.absorbs ? MEDIUM_WORDS : LARGE_WORDS;
    if (number == 0 || one_in(8)) {
        if (number > 0)
            MPI_Comm_free(&phase.comm);
        MPI_Comm_dup(MPI_COMM_WORLD, &phase.comm);
    }
    phase.bystander_comm = phase.wildcard == BY_STREAK ? MPI_COMM_WORLD : phase.comm;
    team_plan(&senders, phase.messages, phase.timing != UNEXPECTED);
    team_plan(&receivers, phase.receives, phase.timing != PREPOSTED);
}

static void phase_check(void)
{
    int serials[1 + BYSTANDERS] = {0};
    for (int i = 0; i < phase.receives; i++) {
        const uint32_t stream = phase.absorbs ? receivers.messages[i][0] : 0;
        CHECK(stream <= BYSTANDERS);
        message_check(receivers.messages[i], &receivers.statuses[i], (int)stream, serials[stream]++);
        free(receivers.messages[i]);
    }
    CHECK_EQUAL(serials[0], phase.messages);
}

static void phase_run(void)
{
    const bool sends = world_rank == phase.sender, receives = world_rank == phase.receiver;
    for (int i = 0; receives && i < phase.receives; i++)
        receivers.messages[i] = test_alloc(room_of(i) * sizeof(uint32_t));
    if (receives && phase.timing == PREPOSTED)
        team_run(&receivers);
    MPI_Barrier(MPI_COMM_WORLD);

    pthread_t others[2 * BYSTANDERS + 1];
    int other_count = bystanders_start(others);
    if (sends && receives && phase.timing == CONCURRENT)
        others[other_count++] = thread_start(send_all, NULL);
    else if (sends)
        team_run(&senders);
    if (phase.timing == UNEXPECTED)
        MPI_Barrier(MPI_COMM_WORLD);
    if (receives && phase.timing != PREPOSTED)
        team_run(&receivers);

    if (receives)
        team_complete(&receivers, 0, phase.receives);
    if (sends && !(receives && phase.timing == CONCURRENT))
        team_complete(&senders, 0, phase.messages);
    for (int i = 0; i < other_count; i++)
        pthread_join(others[i], NULL);
    if (receives)
        phase_check();
    for (int i = 0; sends && i < phase.messages; i++)
        free(senders.messages[i]);
}

int main(int argc, char **argv)
{
    const int phases = argc > 1 ? atoi(argv[1]) : WILDCARDS * TIMINGS;
    test_start(MPI_THREAD_MULTIPLE);
    plan_random = seed = test_seed();
    senders.run_streak = send_streak;
    receivers.run_streak = receive_streak;
    for (int number = 0;
         number < phases || senders.lengths_dealt < LENGTHS || receivers.lengths_dealt < LENGTHS; number++) {
        phase_plan(number);
        phase_run();
    }
    MPI_Comm_free(&phase.comm);
    return test_finish();
}
