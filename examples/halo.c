/* The heat equation on a periodic 2-D grid, with OpenMP and MPI.
 *
 * Ranks own strips of rows, and a rank's threads own bands of columns. Each thread exchanges the halo of its
 * own band, under tags of its own. The start is a sine wave, whose decay is known exactly, so the program
 * checks its answer.
 *
 *     mpiexec -n 2 halo [ROWS_PER_RANK [COLUMNS [STEPS]]]
 */
#include <math.h>
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#define DIFFUSION 0.2

static int rank, ranks, rows, columns, steps;

static double *row_of(double *grid, int row)
{
    return grid + (size_t)(row + 1) * columns; /* rows -1 and `rows` are the halo */
}

static double wave(int row, int column)
{
    return sin(2 * M_PI * ((double)rank * rows + row + 0.5) / ((double)ranks * rows)) *
           sin(2 * M_PI * (column + 0.5) / columns);
}

static void exchange(double *grid, int first, int width, int thread)
{
    const int above = (rank + ranks - 1) % ranks, below = (rank + 1) % ranks;
    const int upward = 2 * thread, downward = 2 * thread + 1;
    MPI_Request requests[4];
    MPI_Irecv(row_of(grid, -1) + first, width, MPI_DOUBLE, above, downward, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(row_of(grid, rows) + first, width, MPI_DOUBLE, below, upward, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(row_of(grid, 0) + first, width, MPI_DOUBLE, above, upward, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(row_of(grid, rows - 1) + first, width, MPI_DOUBLE, below, downward, MPI_COMM_WORLD,
              &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

static void relax(double *from, double *to, int first, int end)
{
    for (int row = 0; row < rows; row++) {
        const double *above = row_of(from, row - 1), *here = row_of(from, row),
                     *below = row_of(from, row + 1);
        for (int i = first; i < end; i++) {
            const double around =
                above[i] + below[i] + here[i ? i - 1 : columns - 1] + here[i + 1 < columns ? i + 1 : 0];
            row_of(to, row)[i] = here[i] + DIFFUSION * (around - 4 * here[i]);
        }
    }
}

static void solve(double *grids[2], int threads)
{
#pragma omp parallel num_threads(threads)
    {
        const int thread = omp_get_thread_num();
        const int first = (int)((long)columns * thread / threads),
                  end = (int)((long)columns * (thread + 1) / threads);
        for (int step = 0; step < steps; step++) {
            exchange(grids[step % 2], first, end - first, thread);
            relax(grids[step % 2], grids[1 - step % 2], first, end);
#pragma omp barrier
        }
    }
}

static double largest_error(double *grid)
{
    const double per_step =
        1 + 2 * DIFFUSION * (cos(2 * M_PI / ((double)ranks * rows)) + cos(2 * M_PI / columns) - 2);
    const double decay = pow(per_step, steps);
    double error = 0;
    for (int row = 0; row < rows; row++)
        for (int i = 0; i < columns; i++)
            error = fmax(error, fabs(row_of(grid, row)[i] - decay * wave(row, i)));
    MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return error;
}

static _Noreturn void give_up(const char *cause, const char *detail)
{
    fprintf(stderr, "halo: %s%s\n", cause, detail);
    MPI_Abort(MPI_COMM_WORLD, 2);
    exit(2);
}

static int argument(int argc, char **argv, int index, int otherwise)
{
    if (index >= argc)
        return otherwise;
    char *end;
    const long value = strtol(argv[index], &end, 10);
    if (*end || value < 1 || value > 100000000)
        give_up("usage: halo [ROWS_PER_RANK [COLUMNS [STEPS]]], each from 1 to 100000000; not ", argv[index]);
    return (int)value;
}

int main(int argc, char **argv)
{
    int provided, threads = omp_get_max_threads();
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    rows = argument(argc, argv, 1, 128);
    columns = argument(argc, argv, 2, 512);
    steps = argument(argc, argv, 3, 500);
    omp_set_dynamic(0);
    MPI_Allreduce(MPI_IN_PLACE, &threads, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD); /* bands have to line up */

    const size_t cells = (size_t)(rows + 2) * columns;
    double *grids[2] = {calloc(cells, sizeof(double)), calloc(cells, sizeof(double))};
    if (!grids[0] || !grids[1])
        give_up("no memory for the grid", "");
    for (int row = 0; row < rows; row++)
        for (int i = 0; i < columns; i++)
            row_of(grids[0], row)[i] = wave(row, i);

    const double start = MPI_Wtime();
    solve(grids, threads);
    const double seconds = MPI_Wtime() - start, error = largest_error(grids[steps % 2]);
    const int right = error < 1e-10;
    if (rank == 0)
        printf("%d ranks of %d threads, %ld x %d cells, %d steps in %.3f s: largest error %.1e, %s\n", ranks,
               threads, (long)ranks * rows, columns, steps, seconds, error, right ? "correct" : "WRONG");
    free(grids[0]);
    free(grids[1]);
    MPI_Finalize();
    return !right;
}
