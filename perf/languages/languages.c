/* The rate of one halo exchange in C and in each Fortran binding. Every thread trades six faces with the same
 * thread of the other rank, or with itself on one rank. The languages take turns, and each ratio is the
 * median of those within a turn, so that a noisy machine treats them alike.
 *
 * usage: mpiexec -n 1|2 languages [THREADS [BYTES]] */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { FACES = 6, TURNS = 101, THREADS_MAX = 256, BYTES_MAX = 1 << 20, BYTES_PER_TURN = 1 << 20 };

/* `out` and `in` have FACES * cells doubles. A face is contiguous, or else every sixth of them. */
typedef void Halo(int peer, int first_tag, int cells, int steps, double *out, double *in);
Halo halo_mpif, halo_mpi, halo_f08, halo_f08_sections;

static void halo_typed(int peer, int first_tag, int count, MPI_Datatype type, int apart, int steps,
                       double *out, double *in)
{
    MPI_Request requests[2 * FACES];
    for (int step = 0; step < steps; step++) {
        for (int face = 0; face < FACES; face++)
            MPI_Irecv(in + face * apart, count, type, peer, first_tag + face, MPI_COMM_WORLD,
                      &requests[face]);
        for (int face = 0; face < FACES; face++)
            MPI_Isend(out + face * apart, count, type, peer, first_tag + face, MPI_COMM_WORLD,
                      &requests[FACES + face]);
        MPI_Waitall(2 * FACES, requests, MPI_STATUSES_IGNORE);
    }
}

static void halo_c(int peer, int first_tag, int cells, int steps, double *out, double *in)
{
    halo_typed(peer, first_tag, cells, MPI_DOUBLE, cells, steps, out, in);
}

static MPI_Datatype strided;

static void halo_c_vectors(int peer, int first_tag, int cells, int steps, double *out, double *in)
{
    (void)cells;
    halo_typed(peer, first_tag, 1, strided, 1, steps, out, in);
}

static const struct {
    const char *name;
    Halo *halo;
    int baseline;
} rows[] = {
    {"C", halo_c, 0},         {"mpif.h", halo_mpif, 0},          {"mpi", halo_mpi, 0},
    {"mpi_f08", halo_f08, 0}, {"C, vectors", halo_c_vectors, 4}, {"mpi_f08, sections", halo_f08_sections, 4}};

enum { ROWS = sizeof rows / sizeof *rows };

static int rank, peer, cells, steps;
static double seconds[ROWS][TURNS];
static pthread_barrier_t barrier;

static _Noreturn void give_up(const char *cause)
{
    fprintf(stderr, "languages: %s\n", cause);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

static void *work(void *argument)
{
    const int thread = (int)(intptr_t)argument, count = FACES * cells;
    double *out = aligned_alloc(4096, ((size_t)count * 2 * sizeof *out + 4095) / 4096 * 4096);
    if (!out)
        give_up("out of memory");
    double *in = out + count;
    for (int trial = 0; trial < TURNS * ROWS; trial++) {
        for (int i = 0; i < count; i++)
            out[i] = 1e7 * trial + 2 * i + rank;
        if (thread == 0)
            MPI_Barrier(MPI_COMM_WORLD);
        pthread_barrier_wait(&barrier);
        const double start = MPI_Wtime();
        rows[trial % ROWS].halo(peer, FACES * thread, cells, steps, out, in);
        pthread_barrier_wait(&barrier);
        if (thread == 0)
            seconds[trial % ROWS][trial / ROWS] = MPI_Wtime() - start;
        for (int i = 0; i < count; i++)
            if (in[i] != 1e7 * trial + 2 * i + peer)
                give_up("a face is wrong");
    }
    free(out);
    return NULL;
}

static int compare(const void *a, const void *b)
{
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double median(double values[TURNS])
{
    qsort(values, TURNS, sizeof *values, compare);
    return values[TURNS / 2];
}

static void report(int threads)
{
    printf("%-18s %22s %10s\n", "binding", "million sends a second", "over C");
    for (int row = 0; row < ROWS; row++) {
        double rates[TURNS], ratios[TURNS];
        for (int turn = 0; turn < TURNS; turn++) {
            rates[turn] = 1e-6 * threads * steps * FACES / seconds[row][turn];
            ratios[turn] = seconds[rows[row].baseline][turn] / seconds[row][turn];
        }
        printf("%-18s %22.2f %10.2f\n", rows[row].name, median(rates), median(ratios));
    }
}

/* 0 if the text is no number from 1 to `most`. */
static int number(const char *text, int most)
{
    char *end;
    const long value = strtol(text, &end, 10);
    return !*end && value >= 1 && value <= most ? (int)value : 0;
}

int main(int argc, char **argv)
{
    const int threads = argc > 1 ? number(argv[1], THREADS_MAX) : 1;
    const int bytes = argc > 2 ? number(argv[2], BYTES_MAX) : 64;
    int provided, size;
    MPI_Init_thread(&argc, &argv, threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size > 2 || argc > 3 || !threads || !bytes || bytes % sizeof(double))
        give_up(
            "usage: mpiexec -n 1|2 languages [THREADS [BYTES]], with up to 256 threads, and a multiple of 8 "
            "bytes up to 1048576");
    peer = size - 1 - rank;
    cells = bytes / (int)sizeof(double);
    steps = 1 + 2 * BYTES_PER_TURN / (bytes + 256);
    MPI_Type_vector(cells, 1, FACES, MPI_DOUBLE, &strided);
    MPI_Type_commit(&strided);

    pthread_t others[THREADS_MAX];
    pthread_barrier_init(&barrier, NULL, (unsigned)threads);
    for (intptr_t thread = 1; thread < threads; thread++)
        if (pthread_create(&others[thread], NULL, work, (void *)thread))
            give_up("cannot start a thread");
    work(NULL);
    for (int thread = 1; thread < threads; thread++)
        pthread_join(others[thread], NULL);
    if (rank == 0)
        report(threads);
    MPI_Type_free(&strided);
    return MPI_Finalize();
}
