/* One job of strand_sweep: deals the ends of the lanes out to ranks and threads, and times one pattern at
 * each size in turn. For each size, rank 0 prints the operations a second of all lanes together. */
#include "worker.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { LINE_WORDS = 8, LARGE_WORDS = 8192, ROUND_WORDS = 128 << 10, DEEP_WORDS = 4 << 20 };
enum { MOST_STEPS = 16, TRADES = 10, PAGE = 4096 };
enum {
    LAYOUT = 1,
    PATTERN,
    SHARING,
    WILDCARD,
    HISTORY,
    TARGET,
    LANES,
    ENDS,
    FIRST_RANKS,
    FACES,
    SECONDS,
    SIZES
};

/* What keeps the lanes apart. With NOTHING, a message may reach another lane's thread. */
typedef enum { OWN_COMM, OWN_TAG, OWN_PEER, ONE_WINDOW, NOTHING } Sharing;
typedef enum { EXACT, ANY_SOURCE, ANY_TAG, ANY_BOTH } Wildcard;
/* Which threads use a lane before its own does. */
typedef enum { FRESH, INHERITED, TRADED } History;

Job job;

static Sharing sharing;
static Wildcard wildcard;
static History history;
static bool target_naps; /* the target of an allocated window leaves its core to the origins */
static int faces;        /* of a halo, each with a tag; 0 in the other patterns */
static double seconds, start;
static Lane *ends; /* those of this rank */
static int end_count;
static pthread_barrier_t all_threads;

void fail(const char *why)
{
    fprintf(stderr, "rank %d: %s\n", job.rank, why);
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

void *allocate(size_t size)
{
    size = (size + PAGE - 1) / PAGE * PAGE;
    void *block = aligned_alloc(PAGE, size);
    require(block, "out of memory");
    return memset(block, 0, size);
}

bool has_time(const Lane *lane)
{
    return now() < lane->deadline;
}

/* The last end decides, which also keeps the first from running ahead. */
bool agree_to_go_on(const Lane *lane)
{
    int more = lane->end == job.ends - 1 && has_time(lane);
    if (job.ends > 2)
        MPI_Bcast(&more, 1, MPI_INT, job.ends - 1, lane->control);
    else if (job.ends == 2 && lane->first)
        MPI_Recv(&more, 1, MPI_INT, lane->control_peer, lane->control_tag, lane->control, MPI_STATUS_IGNORE);
    else if (job.ends == 2)
        MPI_Send(&more, 1, MPI_INT, lane->control_peer, lane->control_tag, lane->control);
    return more;
}

static void run_until(Lane *lane, double deadline)
{
    lane->deadline = deadline;
    if (lane->first || sharing != ONE_WINDOW)
        while (job.pattern->round(lane))
            ;
}

static void open_end(Lane *lane)
{
    lane->out = allocate(sizeof *lane->out * job.batch * job.words);
    lane->in = allocate(sizeof *lane->in * job.batch * job.words);
    lane->requests = allocate(sizeof *lane->requests * 2 * job.batch);
    lane->serial = lane->arrived = 0;
    lane->warming = true;
    lane->stride = 1;
    /* A deep batch has a receive posted for every tag below its depth. */
    lane->control_tag = job.pattern->depth ? job.pattern->depth : lane->tag;
    if (job.pattern->open)
        job.pattern->open(lane);
}

static void close_end(Lane *lane)
{
    if (job.pattern->close)
        job.pattern->close(lane);
    free(lane->out);
    free(lane->in);
    free(lane->requests);
}

/* A deadline of 0 gives one round. */
static void warm_up(Lane *lane)
{
    const int thread = (int)(lane - ends);
    pthread_barrier_wait(&all_threads);
    for (int i = 0; history == INHERITED && thread == 0 && i < end_count; i++)
        run_until(&ends[i], 0);
    for (int trade = TRADES; history == TRADED && trade > 0; trade--) {
        run_until(&ends[(thread + trade) % end_count], 0);
        pthread_barrier_wait(&all_threads);
    }
    pthread_barrier_wait(&all_threads);
    run_until(lane, now() + seconds / 4);
    lane->warming = false;
    if (job.pattern->touch == EVERY_LINE)
        lane->stride = LINE_WORDS;
    else if (job.pattern->touch == OUTER_WORDS && job.words > 1)
        lane->stride = job.words - 1;
}

static void meet_other_ranks(void)
{
    if (!target_naps || sharing != ONE_WINDOW) {
        MPI_Barrier(MPI_COMM_WORLD);
        return;
    }
    MPI_Request barrier;
    MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
    for (int done = ends[0].first; !done; MPI_Test(&barrier, &done, MPI_STATUS_IGNORE))
        nanosleep(&(struct timespec){.tv_nsec = 500000}, NULL);
    MPI_Wait(&barrier, MPI_STATUS_IGNORE);
}

/* Returns the operations of the timed part. The main thread has the first lane, and leads, since it alone may
 * be allowed to call MPI. */
static void *run_end(void *argument)
{
    Lane *lane = argument;
    open_end(lane);
    warm_up(lane);
    const int64_t untimed = lane->serial;

    pthread_barrier_wait(&all_threads);
    if (lane == ends) {
        meet_other_ranks();
        start = now();
    }
    pthread_barrier_wait(&all_threads);
    run_until(lane, start + seconds);
    return (void *)(intptr_t)(lane->serial - untimed);
}

/* All operations over the time of the slowest rank, so that lanes which take turns do not count twice. */
static double measure(void)
{
    windows_open(ends, end_count);
    for (int i = 1; i < end_count; i++)
        require(pthread_create(&ends[i].thread, NULL, run_end, &ends[i]) == 0, "cannot start a thread");
    int64_t operations = (intptr_t)run_end(ends);
    for (int i = 1; i < end_count; i++) {
        void *theirs;
        pthread_join(ends[i].thread, &theirs);
        operations += (intptr_t)theirs;
    }
    double elapsed = now() - start;
    meet_other_ranks();
    operations = ends[0].first ? operations : 0;
    MPI_Allreduce(MPI_IN_PLACE, &operations, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &elapsed, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    for (int i = 0; i < end_count; i++)
        close_end(&ends[i]);
    windows_close(ends, end_count);
    /* No receive of this size may be left when a message of the next is sent. */
    MPI_Barrier(MPI_COMM_WORLD);
    return (double)operations / elapsed;
}

/* Long messages go in smaller batches and shorter rounds, which bounds the memory and the overrun. */
static void set_size(int bytes)
{
    job.words = bytes / (int)sizeof(uint64_t);
    require(job.words > 0, "a size is too small");
    const bool large = job.words > LARGE_WORDS;
    job.batch = faces ? faces : large ? BATCH_OF_LARGE : BATCH;
    const int steps = ROUND_WORDS / job.words / job.batch;
    job.steps = steps < 1 ? 1 : steps < MOST_STEPS ? steps : MOST_STEPS;
    const int fitting = DEEP_WORDS / job.words;
    if (job.pattern->depth && fitting > job.batch)
        job.batch = fitting < job.pattern->depth ? fitting : job.pattern->depth;
}

static int ranks_of_later_end(void)
{
    return job.ends == 1 ? 0 : (job.ranks - job.first_ranks) / (job.ends - 1);
}

/* The first ends of all lanes are in the first ranks, the second ends in the next, and so on. */
static int rank_of_end(int lane, int end)
{
    if (end == 0)
        return lane * job.first_ranks / job.lanes;
    return job.first_ranks + (end - 1) * ranks_of_later_end() + lane * ranks_of_later_end() / job.lanes;
}

/* All ranks call it together. */
static void find_ends(void)
{
    int end = job.ends - 1;
    while (rank_of_end(0, end) > job.rank)
        end--;
    const int next = (end + 1) % job.ends;
    ends = allocate(job.lanes * sizeof *ends);
    for (int id = 0; id < job.lanes; id++) {
        const bool mine = rank_of_end(id, end) == job.rank;
        Lane lane = {.id = id, .end = end, .first = end == 0};
        lane.control = MPI_COMM_WORLD;
        lane.control_peer = rank_of_end(id, next);
        if (sharing == OWN_COMM || sharing == NOTHING) {
            MPI_Comm_split(MPI_COMM_WORLD, mine ? 0 : MPI_UNDEFINED, job.rank, &lane.control);
            lane.control_peer = next;
        }
        lane.comm = sharing == OWN_COMM ? lane.control : MPI_COMM_WORLD;
        lane.peer = sharing == OWN_COMM ? next : rank_of_end(id, next);
        lane.tag = sharing == OWN_TAG ? id * (faces ? faces : 1) : 0;
        lane.from = wildcard == ANY_SOURCE || wildcard == ANY_BOTH ? MPI_ANY_SOURCE : lane.peer;
        lane.from_tag = wildcard == ANY_TAG || wildcard == ANY_BOTH ? MPI_ANY_TAG : lane.tag;
        if (mine)
            ends[end_count++] = lane;
    }
}

static int choose(const char *word, const char *const names[])
{
    for (int index = 0; names[index]; index++)
        if (strcmp(word, names[index]) == 0)
            return index;
    fail("an argument is not one of the words that strand_sweep gives");
}

static const Pattern *find_pattern(const char *name)
{
    const Pattern *const lists[] = {message_patterns, halo_patterns, polling_patterns, collective_patterns,
                                    one_sided_patterns};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        for (const Pattern *pattern = lists[i]; pattern->name; pattern++)
            if (strcmp(name, pattern->name) == 0)
                return pattern;
    fail("there is no such pattern, or this MPI is too old for it");
}

static void read_arguments(char **argv)
{
    job.pattern = find_pattern(argv[PATTERN]);
    sharing =
        (Sharing)choose(argv[SHARING], (const char *[]){"comms", "tags", "peers", "window", "nothing", NULL});
    wildcard =
        (Wildcard)choose(argv[WILDCARD], (const char *[]){"exact", "any-source", "any-tag", "any", NULL});
    history = (History)choose(argv[HISTORY], (const char *[]){"fresh", "inherited", "traded", NULL});
    target_naps = choose(argv[TARGET], (const char *[]){"polls", "naps", NULL});
    job.lanes = atoi(argv[LANES]);
    job.ends = atoi(argv[ENDS]);
    job.first_ranks = atoi(argv[FIRST_RANKS]);
    faces = atoi(argv[FACES]);
    seconds = strtod(argv[SECONDS], NULL);
    require(job.lanes > 0 && job.first_ranks > 0 && job.ends > 0 && job.ends <= BATCH_OF_LARGE && faces >= 0,
            "LANES, ENDS, FIRST_RANKS or FACES is out of range");
    const int later = ranks_of_later_end();
    require(job.lanes % job.first_ranks == 0 && job.ranks == job.first_ranks + later * (job.ends - 1) &&
                (job.ends == 1 || (later > 0 && job.lanes % later == 0)),
            "the job has the wrong number of ranks; does the launcher belong to this MPI?");
}

int main(int argc, char **argv)
{
    const bool threads = argc > LAYOUT && strcmp(argv[LAYOUT], "threads") == 0;
    const int level = threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int provided;
    MPI_Init_thread(&argc, &argv, level, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &job.ranks);
    require(provided >= level, "this MPI does not offer MPI_THREAD_MULTIPLE");
    require(argc > SIZES,
            "usage: worker threads|processes PATTERN SHARING WILDCARD HISTORY polls|naps LANES ENDS "
            "FIRST_RANKS FACES SECONDS BYTES...");
    read_arguments(argv);
    find_ends();
    pthread_barrier_init(&all_threads, NULL, (unsigned)end_count);

    for (int i = SIZES; i < argc; i++) {
        set_size(atoi(argv[i]));
        const double rate = measure();
        if (job.rank == 0)
            printf("operations a second: %.6g\n", rate);
    }

    for (int i = 0; i < end_count; i++)
        if (ends[i].control != MPI_COMM_WORLD)
            MPI_Comm_free(&ends[i].control);
    free(ends);
    return MPI_Finalize();
}
