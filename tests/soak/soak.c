/* Eight threads on each rank mix every kind of operation and check every byte, while a ninth spawns jobs.
 * Between epochs, each rank looks at its memory, mappings and descriptors.
 *
 *     soak SECONDS */
#include "tests/soak/soak.h"

#include "tests/soak/footprint.h"

enum { STEPS_PER_EPOCH = 30, STEPS_MAX = 32, SETTLED_SECONDS = 60 };

Ring ring;
Worker workers[THREADS];

static Step *steps[STEPS_MAX];
static int step_count, tag_rounds;

static struct {
    const char *program;
    MPI_Comm comm;
    uint64_t random;
} spawner;

static void take_step(Worker *self)
{
    static const int bounds[] = {40, 40, 600, 5000, BYTES_MAX};
    const int bound = bounds[draw(self, sizeof bounds / sizeof *bounds)], size = draw(self, bound);
    self->size = size == self->size ? (size + 1) % bound : size;
    self->serial += ring.size;
    self->tag = ((int)(self->serial / ring.size % tag_rounds) * THREADS + self->index) * TAGS_PER_STEP;
    self->out = pattern_new(self->serial + ring.rank, self->size);
    self->in = test_alloc(self->size);
    steps[draw(self, step_count)](self);
    free(self->out);
    free(self->in);
}

static void run_epoch(int thread)
{
    if (thread == THREADS)
        spawn_and_check(spawner.program, spawner.comm, &spawner.random);
    for (int i = 0; i < STEPS_PER_EPOCH && thread < THREADS; i++)
        take_step(&workers[thread]);
}

static void add_steps(Step *const *list)
{
    for (; *list; list++) {
        CHECK(step_count < STEPS_MAX);
        steps[step_count++] = *list;
    }
}

/* Whatever the job's ranks keep of each other for good, they have afterwards. */
static void meet_every_rank(void)
{
    for (int distance = 0; distance < ring.size; distance++)
        MPI_Sendrecv(NULL, 0, MPI_BYTE, (ring.rank + distance) % ring.size, 0, NULL, 0, MPI_BYTE,
                     (ring.rank + ring.size - distance) % ring.size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 100; i++)
        MPI_Barrier(MPI_COMM_WORLD);
}

static void set_up(const char *program, uint64_t seed)
{
    int *tag_most, found;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &tag_most, &found);
    tag_rounds = *tag_most / (THREADS * TAGS_PER_STEP);
    add_steps(message_steps);
    add_steps(storage_steps);
    add_steps(freeing_steps);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (Worker){.index = i, .random = seed * 1000 + i};
        MPI_Comm_dup(MPI_COMM_WORLD, &workers[i].comm);
    }
    storage_open();
    spawner.program = program;
    spawner.random = seed * 1000 + THREADS;
    MPI_Comm_dup(MPI_COMM_WORLD, &spawner.comm);
}

static void tear_down(void)
{
    MPI_Comm_free(&spawner.comm);
    storage_close();
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&workers[i].comm);
}

/* Returns how many there were. */
static long run_epochs(double seconds)
{
    const double start = MPI_Wtime();
    long epochs = 0;
    for (double elapsed = 0; elapsed < seconds; epochs++) {
        test_threads(THREADS + 1, run_epoch); /* new threads each time */
        footprint_sample((int)(elapsed / seconds * QUARTERS));
        elapsed = MPI_Wtime() - start;
        MPI_Bcast(&elapsed, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    }
    return epochs;
}

int main(int argc, char **argv)
{
    char *end = "";
    const double seconds = argc > 1 ? strtod(argv[1], &end) : 1;
    if (*end || !(seconds > 0)) {
        fprintf(stderr, "soak: SECONDS is '%s', and must be a positive number\n", argv[1]);
        return 2;
    }
    MPI_Comm parent;
    /* The threads that free objects share these, or else rare peaks would open new ones for hours. */
    setenv("STRAND_ENDPOINTS", "9", false);
    test_start(MPI_THREAD_MULTIPLE);
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        serve_parent(parent);
        return test_finish();
    }
    ring = (Ring){world_rank, world_size, (world_rank + world_size - 1) % world_size,
                  (world_rank + 1) % world_size};
    meet_every_rank();
    footprint_mark();
    set_up(argv[0], test_seed());
    if (seconds >= SETTLED_SECONDS)
        flood_every_endpoint();
    const long epochs = run_epochs(seconds);
    tear_down();
    printf("rank %d: %ld steps in %ld epochs; the least and the most in each quarter:\n", ring.rank,
           epochs * THREADS * STEPS_PER_EPOCH, epochs);
    footprint_print();
    if (seconds >= SETTLED_SECONDS)
        footprint_check_growth();
    footprint_check_return();
    return test_finish();
}
