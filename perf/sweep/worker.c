/* One measurement of strand_sweep, in standard MPI with no hints, so that any implementation can run it.
 *
 * A lane is one stream of work between two ends. The first ends of all lanes are dealt out to the first ranks
 * and the second ends to the others, a thread for each end; so the same lanes run as threads or as processes.
 * Rank 0 prints the operations a second of all lanes together. */
#include <mpi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BATCH = 64, BATCH_OF_LARGE = 8, HALO_STEPS = 16, LARGE_WORDS = 8192, PAGE = 4096, LINE = 128 };

typedef struct {
    _Alignas(LINE) int id;
    bool first;    /* this is the end that sends, or that starts one-sided operations */
    bool thorough; /* every word is written and checked, not only the outer two of a message */
    MPI_Comm comm;
    int peer, tag;      /* a halo's faces count up from this tag */
    int from, from_tag; /* what receives name, which may be wildcards */
    uint64_t *out, *in; /* a batch of messages each */
    int64_t serial;     /* operations so far */
    double deadline;
    pthread_t thread;
} Lane;

typedef enum { OWN_COMM, OWN_TAG, OWN_PEER, ONE_WINDOW } Sharing;
typedef enum { EXACT, ANY_SOURCE, ANY_TAG } Wildcard;

/* A round is a few operations. Both ends return false from the same one, soon after the deadline. */
static bool (*run_round)(Lane *lane);
static Sharing sharing;
static Wildcard wildcard;
static int rank, ranks, first_ranks, lanes, words, batch;
static int faces; /* of a halo, each with a tag; 0 in the other patterns */
static double seconds, start;
static MPI_Win window = MPI_WIN_NULL;
static pthread_barrier_t start_line;

static void require(bool holds, const char *otherwise)
{
    if (holds)
        return;
    fprintf(stderr, "rank %d: %s\n", rank, otherwise);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

/* MPI_Wtime may cost one implementation more than another. */
static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void *allocate(size_t size)
{
    size = (size + PAGE - 1) / PAGE * PAGE;
    void *block = aligned_alloc(PAGE, size);
    require(block, "out of memory");
    return memset(block, 0, size);
}

/* The first word of a message. The others count up from it. */
static uint64_t word_of(const Lane *lane, int64_t serial)
{
    return ((uint64_t)lane->id << 48) + ((uint64_t)serial << 8);
}

static int stride(const Lane *lane)
{
    return lane->thorough || faces || words == 1 ? 1 : words - 1;
}

static uint64_t *sent(const Lane *lane, int slot)
{
    return lane->out + (size_t)slot * words;
}

static uint64_t *received(const Lane *lane, int slot)
{
    return lane->in + (size_t)slot * words;
}

static uint64_t *fill(const Lane *lane, uint64_t *message, int64_t serial)
{
    const uint64_t first = word_of(lane, serial);
    for (int i = 0, end = words, step = stride(lane); i < end; i += step)
        message[i] = first + (uint64_t)i;
    return message;
}

/* The message is the sum of that many copies of what fill writes. */
static void check(const Lane *lane, const uint64_t *message, int64_t serial, unsigned copies)
{
    const uint64_t first = word_of(lane, serial);
    uint64_t wrong = 0;
    for (int i = 0, end = words, step = stride(lane); i < end; i += step)
        wrong |= message[i] ^ copies * (first + (uint64_t)i);
    require(!wrong, "wrong data arrived");
}

static void post_sends(const Lane *lane, MPI_Request *requests)
{
    for (int i = 0; i < batch; i++)
        MPI_Isend(fill(lane, sent(lane, i), lane->serial + i), words, MPI_UINT64_T, lane->peer, lane->tag,
                  lane->comm, &requests[i]);
}

static void post_receives(const Lane *lane, MPI_Request *requests)
{
    for (int i = 0; i < batch; i++)
        MPI_Irecv(received(lane, i), words, MPI_UINT64_T, lane->from, lane->from_tag, lane->comm,
                  &requests[i]);
}

static void check_batch(const Lane *lane)
{
    for (int i = 0; i < batch; i++)
        check(lane, received(lane, i), lane->serial + i, 1);
}

/* The second end decides, which also keeps the first from running ahead. */
static bool agree_to_go_on(const Lane *lane)
{
    int more = !lane->first && now() < lane->deadline;
    if (lane->first)
        MPI_Recv(&more, 1, MPI_INT, lane->peer, lane->tag, lane->comm, MPI_STATUS_IGNORE);
    else
        MPI_Send(&more, 1, MPI_INT, lane->peer, lane->tag, lane->comm);
    return more;
}

static bool loopback(Lane *lane)
{
    MPI_Request requests[2 * BATCH];
    post_receives(lane, requests);
    post_sends(lane, requests + batch);
    MPI_Waitall(2 * batch, requests, MPI_STATUSES_IGNORE);
    check_batch(lane);
    lane->serial += batch;
    return now() < lane->deadline;
}

static bool stream(Lane *lane)
{
    MPI_Request requests[BATCH];
    (lane->first ? post_sends : post_receives)(lane, requests);
    MPI_Waitall(batch, requests, MPI_STATUSES_IGNORE);
    if (!lane->first)
        check_batch(lane);
    lane->serial += batch;
    return agree_to_go_on(lane);
}

/* Both ends send and receive every face, and as in a solver they write and read all of it. */
static void exchange_faces(Lane *lane)
{
    MPI_Request requests[2 * BATCH];
    for (int i = 0; i < faces; i++)
        MPI_Irecv(received(lane, i), words, MPI_UINT64_T, lane->peer, lane->tag + i, lane->comm,
                  &requests[i]);
    for (int i = 0; i < faces; i++)
        MPI_Isend(fill(lane, sent(lane, i), lane->serial + i), words, MPI_UINT64_T, lane->peer, lane->tag + i,
                  lane->comm, &requests[faces + i]);
    MPI_Waitall(2 * faces, requests, MPI_STATUSES_IGNORE);
    check_batch(lane);
    lane->serial += faces;
}

static bool halo_loopback(Lane *lane)
{
    for (int step = 0; step < HALO_STEPS; step++)
        exchange_faces(lane);
    return now() < lane->deadline;
}

static bool halo(Lane *lane)
{
    for (int step = 0; step < HALO_STEPS; step++)
        exchange_faces(lane);
    return agree_to_go_on(lane);
}

/* The last answer of a round is the one that says whether to go on. */
static bool pingpong(Lane *lane)
{
    for (int i = 0; i < batch - 1; i++, lane->serial++) {
        if (lane->first == (i % 2 == 0)) {
            MPI_Send(fill(lane, lane->out, lane->serial), words, MPI_UINT64_T, lane->peer, lane->tag,
                     lane->comm);
        } else {
            MPI_Recv(lane->in, words, MPI_UINT64_T, lane->from, lane->from_tag, lane->comm,
                     MPI_STATUS_IGNORE);
            check(lane, lane->in, lane->serial, 1);
        }
    }
    lane->serial++;
    return agree_to_go_on(lane);
}

static bool allreduce(Lane *lane)
{
    for (int i = 0; i < batch; i++, lane->serial++) {
        MPI_Allreduce(fill(lane, lane->out, lane->serial), lane->in, words, MPI_UINT64_T, MPI_SUM,
                      lane->comm);
        check(lane, lane->in, lane->serial, 2);
    }
    return agree_to_go_on(lane);
}

static bool broadcast(Lane *lane)
{
    for (int i = 0; i < batch; i++, lane->serial++) {
        uint64_t *message = lane->first ? fill(lane, lane->out, lane->serial) : lane->in;
        MPI_Bcast(message, words, MPI_UINT64_T, 0, lane->comm);
        check(lane, message, lane->serial, 1);
    }
    return agree_to_go_on(lane);
}

/* Each lane has a batch of places in its target's window. */
static MPI_Aint place(const Lane *lane, int slot)
{
    const int lanes_of_target = lanes / (ranks - first_ranks);
    return ((MPI_Aint)(lane->id % lanes_of_target) * batch + slot) * words;
}

static void get_batch(const Lane *lane)
{
    for (int i = 0; i < batch; i++)
        MPI_Get(received(lane, i), words, MPI_UINT64_T, lane->peer, place(lane, i), words, MPI_UINT64_T,
                window);
    MPI_Win_flush(lane->peer, window);
}

static void put_batch(const Lane *lane, int64_t serial)
{
    for (int i = 0; i < batch; i++)
        MPI_Put(fill(lane, sent(lane, i), serial + i), words, MPI_UINT64_T, lane->peer, place(lane, i), words,
                MPI_UINT64_T, window);
    MPI_Win_flush(lane->peer, window);
}

static bool put(Lane *lane)
{
    put_batch(lane, lane->serial);
    const bool more = now() < lane->deadline;
    if (lane->thorough || !more) {
        get_batch(lane);
        check_batch(lane);
    }
    lane->serial += batch;
    return more;
}

static bool get(Lane *lane)
{
    if (lane->serial == 0)
        put_batch(lane, 0);
    get_batch(lane);
    for (int i = 0; i < batch; i++) {
        check(lane, received(lane, i), i, 1);
        *received(lane, i) = UINT64_MAX;
    }
    lane->serial += batch;
    return now() < lane->deadline;
}

static bool fetch_add(Lane *lane)
{
    const int64_t one = 1;
    for (int i = 0; i < batch; i++, lane->serial++) {
        int64_t before;
        MPI_Fetch_and_op(&one, &before, MPI_INT64_T, lane->peer, place(lane, 0), MPI_SUM, window);
        MPI_Win_flush(lane->peer, window);
        require(before == lane->serial, "a wrong value was fetched");
    }
    return now() < lane->deadline;
}

static void run_until(Lane *lane, double deadline)
{
    lane->deadline = deadline;
    if (lane->first || sharing != ONE_WINDOW)
        while (run_round(lane))
            ;
}

/* Returns the operations of the timed part. The main thread leads, since it alone may be allowed to call MPI.
 */
static int64_t run_lane(Lane *lane, bool leads)
{
    lane->out = allocate(sizeof *lane->out * batch * words);
    lane->in = allocate(sizeof *lane->in * batch * words);
    lane->thorough = true;
    run_until(lane, now() + seconds / 4);
    lane->thorough = false;
    const int64_t warm_up = lane->serial;

    pthread_barrier_wait(&start_line);
    if (leads) {
        MPI_Barrier(MPI_COMM_WORLD);
        start = now();
    }
    pthread_barrier_wait(&start_line);
    run_until(lane, start + seconds);
    return lane->serial - warm_up;
}

static void *run_follower(void *lane)
{
    return (void *)(intptr_t)run_lane(lane, false);
}

static int rank_of_end(int lane, bool first)
{
    if (first || ranks == first_ranks)
        return lane * first_ranks / lanes;
    return first_ranks + lane * (ranks - first_ranks) / lanes;
}

/* Fills in the ends that this rank has, and returns how many. All ranks call it together. */
static int find_ends(Lane *ends)
{
    const bool first = rank < first_ranks;
    int count = 0;
    for (int id = 0; id < lanes; id++) {
        const bool mine = rank_of_end(id, first) == rank;
        Lane lane = {.id = id, .first = first, .comm = MPI_COMM_WORLD, .peer = rank_of_end(id, !first)};
        if (sharing == OWN_COMM) {
            MPI_Comm_split(MPI_COMM_WORLD, mine ? 0 : MPI_UNDEFINED, rank, &lane.comm);
            lane.peer = lane.peer > rank;
        }
        lane.tag = sharing == OWN_TAG ? id * (faces ? faces : 1) : 0;
        lane.from = wildcard == ANY_SOURCE ? MPI_ANY_SOURCE : lane.peer;
        lane.from_tag = wildcard == ANY_TAG ? MPI_ANY_TAG : lane.tag;
        if (mine)
            ends[count++] = lane;
    }
    return count;
}

static void open_window(int ends)
{
    const size_t size = rank < first_ranks ? 0 : sizeof(uint64_t) * ends * batch * words;
    void *base;
    MPI_Win_allocate((MPI_Aint)size, sizeof(uint64_t), MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    if (size)
        memset(base, 0, size);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, window);
}

/* All operations over the time of the slowest rank, so that lanes which take turns do not count twice. */
static double measure(Lane *ends, int count)
{
    pthread_barrier_init(&start_line, NULL, (unsigned)count);
    for (int i = 1; i < count; i++)
        require(pthread_create(&ends[i].thread, NULL, run_follower, &ends[i]) == 0, "cannot start a thread");
    int64_t operations = run_lane(&ends[0], true);
    for (int i = 1; i < count; i++) {
        void *theirs;
        pthread_join(ends[i].thread, &theirs);
        operations += (intptr_t)theirs;
    }
    double elapsed = now() - start;
    operations = ends[0].first ? operations : 0;
    MPI_Allreduce(MPI_IN_PLACE, &operations, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &elapsed, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return (double)operations / elapsed;
}

static int choose(const char *word, const char *const names[])
{
    int index = 0;
    while (names[index] && strcmp(word, names[index]) != 0)
        index++;
    require(names[index], "an argument is not one of the words that strand_sweep gives");
    return index;
}

static void read_arguments(char **argv)
{
    static bool (*const rounds[])(Lane *) = {loopback, stream, pingpong,  allreduce,     broadcast,
                                             put,      get,    fetch_add, halo_loopback, halo};
    run_round =
        rounds[choose(argv[2], (const char *[]){"loopback", "stream", "pingpong", "allreduce", "broadcast",
                                                "put", "get", "fetch-add", "halo-loopback", "halo", NULL})];
    sharing = (Sharing)choose(argv[3], (const char *[]){"comms", "tags", "peers", "window", NULL});
    wildcard = (Wildcard)choose(argv[4], (const char *[]){"exact", "any-source", "any-tag", NULL});
    lanes = atoi(argv[5]);
    first_ranks = atoi(argv[6]);
    words = atoi(argv[7]) / (int)sizeof(uint64_t);
    faces = atoi(argv[8]);
    seconds = strtod(argv[9], NULL);
    batch = faces ? faces : words > LARGE_WORDS ? BATCH_OF_LARGE : BATCH;
    require(lanes > 0 && words > 0 && first_ranks > 0, "LANES, FIRST_RANKS or BYTES is too small");
    require(run_round == halo_loopback || run_round == halo ? faces > 0 && faces <= BATCH : faces == 0,
            "FACES does not suit the pattern");
    const int others = ranks - first_ranks;
    const bool one_end = run_round == loopback || run_round == halo_loopback;
    require(lanes % first_ranks == 0 && (one_end ? others == 0 : others > 0 && lanes % others == 0),
            "the job has the wrong number of ranks; does the launcher belong to this MPI?");
}

int main(int argc, char **argv)
{
    const int level = argc > 1 && strcmp(argv[1], "threads") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int provided;
    MPI_Init_thread(&argc, &argv, level, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    require(provided >= level, "this MPI does not offer MPI_THREAD_MULTIPLE");
    require(argc == 10,
            "usage: worker threads|processes PATTERN SHARING WILDCARD LANES FIRST_RANKS BYTES FACES SECONDS");
    read_arguments(argv);

    Lane *ends = allocate(lanes * sizeof *ends);
    const int count = find_ends(ends);
    if (sharing == ONE_WINDOW)
        open_window(count);
    const double rate = measure(ends, count);
    if (rank == 0)
        printf("operations a second: %.6g\n", rate);

    if (sharing == ONE_WINDOW) {
        MPI_Win_unlock_all(window);
        MPI_Win_free(&window);
    }
    for (int i = 0; i < count; i++) {
        if (sharing == OWN_COMM)
            MPI_Comm_free(&ends[i].comm);
        free(ends[i].out);
        free(ends[i].in);
    }
    free(ends);
    return MPI_Finalize();
}
