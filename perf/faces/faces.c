/* Two ranks exchange each face of a 3-D array of doubles, as a subarray type and through packing loops. This
 * is standard MPI, so that any library can run it. One rank alone times the packing and unpacking only.
 *
 * usage: mpiexec -n 2 faces [SIDE...] */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { TRIALS = 9, SIDE_MAX = 1024, CELLS_PER_TRIAL = 1 << 21, CELLS_PER_CALL = 256 };

/* A cube of `side` cells each way inside a layer of ghost cells. The face that is sent is the first layer
 * across `axis`, and the one that is received is the ghost layer at the far end. */
typedef struct {
    int side, axis, peer;
    bool alone;
    double *cells, *outgoing, *incoming;
    MPI_Datatype sent, received;
} Exchange;

typedef void Method(const Exchange *exchange);

static void *allocate(size_t count)
{
    void *block = calloc(count, sizeof(double));
    if (!block) {
        fprintf(stderr, "faces: out of memory\n");
        MPI_Abort(MPI_COMM_WORLD, 1);
        abort();
    }
    return block;
}

static MPI_Datatype face_type(int side, int axis, int layer)
{
    int sizes[] = {side + 2, side + 2, side + 2}, subsizes[] = {side, side, side}, starts[] = {1, 1, 1};
    MPI_Datatype type;
    subsizes[axis] = 1;
    starts[axis] = layer;
    MPI_Type_create_subarray(3, sizes, subsizes, starts, MPI_ORDER_C, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    return type;
}

/* Cell (i, j) of a face is at first + i * row_step + j * step. */
typedef struct {
    double *first;
    size_t row_step, step;
} Face;

static Face face_at(const Exchange *exchange, int layer)
{
    const size_t width = (size_t)exchange->side + 2, steps[] = {width * width, width, 1};
    const size_t row_step = steps[exchange->axis == 0], step = steps[exchange->axis == 2 ? 1 : 2];
    return (Face){exchange->cells + (size_t)layer * steps[exchange->axis] + row_step + step, row_step, step};
}

/* Contiguous rows have a loop of their own, which a compiler can vectorise or turn into memcpy. */
static void copy_row(double *restrict to, size_t to_step, const double *restrict from, size_t from_step,
                     size_t count)
{
    if (to_step == 1 && from_step == 1)
        for (size_t j = 0; j < count; j++)
            to[j] = from[j];
    else
        for (size_t j = 0; j < count; j++)
            to[j * to_step] = from[j * from_step];
}

static void by_loops(const Exchange *exchange)
{
    const size_t side = (size_t)exchange->side;
    const Face out = face_at(exchange, 1), in = face_at(exchange, exchange->side + 1);
    const double *incoming = exchange->alone ? exchange->outgoing : exchange->incoming;
    for (size_t i = 0; i < side; i++)
        copy_row(exchange->outgoing + i * side, 1, out.first + i * out.row_step, out.step, side);
    if (!exchange->alone)
        MPI_Sendrecv(exchange->outgoing, (int)(side * side), MPI_DOUBLE, exchange->peer, 0,
                     exchange->incoming, (int)(side * side), MPI_DOUBLE, exchange->peer, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
    for (size_t i = 0; i < side; i++)
        copy_row(in.first + i * in.row_step, in.step, incoming + i * side, 1, side);
}

static void by_types(const Exchange *exchange)
{
    if (!exchange->alone) {
        MPI_Sendrecv(exchange->cells, 1, exchange->sent, exchange->peer, 0, exchange->cells, 1,
                     exchange->received, exchange->peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        return;
    }
    const int bytes = exchange->side * exchange->side * (int)sizeof(double);
    MPI_Pack(exchange->cells, 1, exchange->sent, exchange->outgoing, bytes, &(int){0}, MPI_COMM_SELF);
    MPI_Unpack(exchange->outgoing, bytes, &(int){0}, exchange->cells, 1, exchange->received, MPI_COMM_SELF);
}

/* Microseconds for one exchange. Each trial sends new values, and checks those that it received. */
static double run_trial(const Exchange *exchange, Method *method, int rank)
{
    static int serial;
    const int side = exchange->side, repeats = 1 + CELLS_PER_TRIAL / (side * side + CELLS_PER_CALL);
    const Face out = face_at(exchange, 1), in = face_at(exchange, side + 1);
    serial += 2;
    for (int i = 0; i < side * side; i++)
        out.first[i / side * out.row_step + i % side * out.step] = 1e4 * i + serial + rank;
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    for (int i = 0; i < repeats; i++)
        method(exchange);
    const double seconds = MPI_Wtime() - start;
    for (int i = 0; i < side * side; i++)
        if (in.first[i / side * in.row_step + i % side * in.step] != 1e4 * i + serial + exchange->peer) {
            fprintf(stderr, "faces: cell %d of face %d is wrong\n", i, exchange->axis);
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
    return 1e6 * seconds / repeats;
}

static int compare_times(const void *a, const void *b)
{
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double median(double times[TRIALS])
{
    qsort(times, TRIALS, sizeof *times, compare_times);
    return times[TRIALS / 2];
}

static void measure(int side, int rank, int size)
{
    const size_t width = (size_t)side + 2;
    Exchange exchange = {.side = side,
                         .peer = size - 1 - rank,
                         .alone = size == 1,
                         .cells = allocate(width * width * width),
                         .outgoing = allocate(width * width),
                         .incoming = allocate(width * width)};
    for (exchange.axis = 0; exchange.axis < 3; exchange.axis++) {
        double typed[TRIALS], looped[TRIALS];
        exchange.sent = face_type(side, exchange.axis, 1);
        exchange.received = face_type(side, exchange.axis, side + 1);
        for (int trial = 0; trial < TRIALS; trial++) {
            typed[trial] = run_trial(&exchange, by_types, rank);
            looped[trial] = run_trial(&exchange, by_loops, rank);
        }
        if (rank == 0)
            printf("%5d %4c %9zu %12.3f %12.3f %7.2f\n", side, "xyz"[exchange.axis],
                   (size_t)side * (size_t)side * sizeof(double), median(typed), median(looped),
                   median(typed) / median(looped));
        MPI_Type_free(&exchange.sent);
        MPI_Type_free(&exchange.received);
    }
    free(exchange.cells);
    free(exchange.outgoing);
    free(exchange.incoming);
}

/* 0 if the text is no side. */
static int side_of(const char *text)
{
    char *end;
    const long side = strtol(text, &end, 10);
    return !*end && side >= 1 && side <= SIDE_MAX ? (int)side : 0;
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    bool usable = size <= 2;
    for (int i = 1; i < argc; i++)
        usable &= side_of(argv[i]) > 0;
    if (rank == 0 && usable)
        printf("%5s %4s %9s %12s %12s %7s\n", "side", "face", "bytes", "type us", "loops us", "ratio");
    else if (rank == 0)
        fprintf(stderr, "usage: mpiexec -n 1|2 faces [SIDE...], with sides from 1 to %d\n", SIDE_MAX);
    for (int side = 16; usable && argc == 1 && side <= 256; side *= 2)
        measure(side, rank, size);
    for (int i = 1; usable && i < argc; i++)
        measure(side_of(argv[i]), rank, size);
    MPI_Finalize();
    return !usable;
}
