/* A stencil of OpenMP tasks, in which no task or thread of the program waits for MPI or polls it.
 *
 * Ranks own strips of rows of a periodic grid, and each block of columns has two tasks in a step. One starts
 * the exchange of the block's halo and returns. It is detached, so it counts as complete only when a callback
 * fulfils its event. The other depends on it, and computes. Each rank checks its strip against a serial run.
 *
 *     OMP_NUM_THREADS=4 mpiexec -n 2 tasks
 */
#include <math.h>
#include <mpi-ext.h>
#include <mpi.h>
#include <omp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 32, BLOCKS = 8, WIDTH = 32, COLUMNS = BLOCKS * WIDTH, STEPS = 100 };

/* With over 64 tasks for each thread, GCC's libgomp runs new tasks at once, and may then take a detached task
 * for complete before its event is fulfilled. So no more than that are made ahead. */
enum { TASKS_AHEAD = 64, STEPS_AHEAD = TASKS_AHEAD / (2 * BLOCKS) };

typedef double Row[COLUMNS];

typedef struct {
    Row rows[1 + ROWS + 1];            /* the first and the last are the halo */
    char inside[BLOCKS], halo[BLOCKS]; /* stand for those parts of a block in `depend` clauses */
} Strip;

static int rank, ranks;
static MPI_Request continuations;

static int fulfil(int error, void *event)
{
    omp_fulfill_event((omp_event_handle_t)(uintptr_t)event);
    return error;
}

static void start_exchange(Row *rows, int block, omp_event_handle_t event)
{
    const int above = (rank + ranks - 1) % ranks, below = (rank + 1) % ranks;
    const int first = block * WIDTH, upward = 2 * block, downward = 2 * block + 1;
    MPI_Request requests[4];
    MPI_Irecv(&rows[0][first], WIDTH, MPI_DOUBLE, above, downward, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(&rows[ROWS + 1][first], WIDTH, MPI_DOUBLE, below, upward, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(&rows[1][first], WIDTH, MPI_DOUBLE, above, upward, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(&rows[ROWS][first], WIDTH, MPI_DOUBLE, below, downward, MPI_COMM_WORLD, &requests[3]);
    /* The flag says that `requests` will be gone by the time of the callback. */
    MPIX_Continueall(4, requests, fulfil, (void *)(uintptr_t)event, MPIX_CONT_REQUESTS_FREE,
                     MPI_STATUSES_IGNORE, continuations);
}

static void relax(Row *from, Row *to, int rows, int first, int end)
{
    for (int row = 1; row <= rows; row++)
        for (int i = first; i < end; i++)
            to[row][i] = 0.2 * (from[row][i] + from[row - 1][i] + from[row + 1][i] +
                                from[row][(i + COLUMNS - 1) % COLUMNS] + from[row][(i + 1) % COLUMNS]);
}

static void make_tasks(Strip *from, Strip *to)
{
    for (int block = 0; block < BLOCKS; block++) {
        omp_event_handle_t event = 0;
#pragma omp task detach(event) depend(in : from->inside[block]) depend(out : from->halo[block])
        start_exchange(from->rows, block, event);
    }
    /* In a team of one, LLVM 14's libomp miscounts tasks that are deferred behind a detached one. */
    const int alone = omp_get_num_threads() == 1;
    if (alone) {
#pragma omp taskwait
    }
    for (int block = 0; block < BLOCKS; block++) {
        // clang-format off
#pragma omp task if (!alone) depend(in : from->halo[block], from->inside[block]) \
    depend(in : from->inside[(block + BLOCKS - 1) % BLOCKS], from->inside[(block + 1) % BLOCKS]) \
    depend(out : to->inside[block])
        // clang-format on
        relax(from->rows, to->rows, ROWS, block * WIDTH, (block + 1) * WIDTH);
    }
}

static void solve(Strip strips[2])
{
    MPIX_Continue_init(0, 0, MPI_INFO_NULL, &continuations);
    MPI_Start(&continuations);
    /* No barrier is left to wait for a detached task: libgomp's can miss an event that a thread outside the
     * team fulfils, and libomp 14 fails after the one of `single` in a team of one. */
#pragma omp parallel
#pragma omp single nowait
    for (int step = 1; step <= STEPS; step++) {
        make_tasks(&strips[1 - step % 2], &strips[step % 2]);
        if (step % STEPS_AHEAD == 0 || step == STEPS) {
#pragma omp taskwait
        }
    }
    MPI_Wait(&continuations, MPI_STATUS_IGNORE);
    MPI_Request_free(&continuations);
}

/* The same steps on the whole grid, with no tasks or messages. */
static void solve_serially(Row *grids[2], int rows)
{
    for (int step = 0; step < STEPS; step++) {
        Row *from = grids[step % 2];
        memcpy(from[0], from[rows], sizeof(Row));
        memcpy(from[rows + 1], from[1], sizeof(Row));
        relax(from, grids[1 - step % 2], rows, 0, COLUMNS);
    }
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    const int rows = ranks * ROWS, mine = 1 + rank * ROWS;
    Row *whole[2] = {calloc(rows + 2, sizeof(Row)), calloc(rows + 2, sizeof(Row))};
    if (!whole[0] || !whole[1]) {
        fputs("tasks: no memory for the grid\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, 2);
        exit(2);
    }
    for (int row = 1; row <= rows; row++)
        for (int i = 0; i < COLUMNS; i++)
            whole[0][row][i] = drand48(); /* the same numbers on every rank */
    static Strip strips[2];
    memcpy(strips[0].rows[1], whole[0][mine], ROWS * sizeof(Row));

    solve(strips);
    solve_serially(whole, rows);

    int wrong = 0;
    for (int row = 0; row < ROWS; row++)
        for (int i = 0; i < COLUMNS; i++)
            wrong += !(fabs(strips[STEPS % 2].rows[1 + row][i] - whole[STEPS % 2][mine + row][i]) < 1e-12);
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d ranks of %d threads, %d x %d cells, %d steps: %s\n", ranks, omp_get_max_threads(), rows,
               COLUMNS, STEPS, wrong ? "WRONG" : "correct");
    free(whole[0]);
    free(whole[1]);
    MPI_Finalize();
    return wrong != 0;
}
