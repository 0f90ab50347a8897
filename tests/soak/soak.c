/* Eight threads on each rank mix every kind of operation, check every byte, and watch their memory.
 *
 *     soak SECONDS
 *
 * Thread t of every rank draws the same operations from the seed. Data travels around the ring of ranks. */
#include "tests/p2p/pattern.h"

#include <malloc.h>

enum { THREADS = 8, BYTES_MAX = 200000, NUMBERS_MAX = 5000, BURST = 24, OPERATIONS_PER_EPOCH = 50 };

typedef struct {
    int index;
    uint64_t random;
    MPI_Comm comm;
    MPI_Win window; /* its own, over `exposed` */
    unsigned char *exposed;
    MPI_File file;
    unsigned serial;
    int size;
    unsigned char *out, *in; /* `out` has this rank's pattern for the operation */
    long added;
} Worker;

static Worker workers[THREADS];
static MPI_Win shared_window; /* a counter, then BYTES_MAX for each thread */
static int left, right;

static int draw(Worker *self, int bound)
{
    return (int)test_random(&self->random, bound);
}

static void check_from(const Worker *self, int rank)
{
    CHECK(pattern_holds(self->in, self->serial + rank, self->size));
}

static void exchange_by_tag(Worker *self)
{
    const int source = draw(self, 2) ? left : MPI_ANY_SOURCE;
    MPI_Sendrecv(self->out, self->size, MPI_BYTE, right, self->index, self->in, self->size, MPI_BYTE, source,
                 self->index, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    check_from(self, left);
}

static void burst_with_any_tag(Worker *self)
{
    MPI_Request requests[BURST];
    int values[BURST], tags[BURST], value;
    for (int i = 0; i < BURST; i++) {
        values[i] = (int)self->serial + i;
        tags[i] = draw(self, 40);
        (i % 5 ? MPI_Isend : MPI_Issend)(&values[i], 1, MPI_INT, right, tags[i], self->comm, &requests[i]);
    }
    for (int i = 0; i < BURST; i++) {
        MPI_Status status;
        MPI_Recv(&value, 1, MPI_INT, left, MPI_ANY_TAG, self->comm, &status);
        CHECK(value == values[i] && status.MPI_TAG == tags[i]);
    }
    MPI_Waitall(BURST, requests, MPI_STATUSES_IGNORE);
}

static void buffered_and_probed(Worker *self)
{
    MPI_Message message;
    MPI_Request request;
    MPI_Irecv(NULL, 0, MPI_BYTE, left, 99, self->comm, &request);
    MPI_Cancel(&request);
    MPI_Bsend(self->out, self->size, MPI_BYTE, right, 1, self->comm);
    MPI_Mprobe(left, 1, self->comm, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(self->in, self->size, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check_from(self, left);
}

/* Both sides put the odd bytes first. */
static void persistent_with_a_derived_type(Worker *self)
{
    MPI_Datatype parts[2], type;
    MPI_Request requests[2];
    MPI_Type_vector(self->size / 2, 1, 2, MPI_BYTE, &parts[0]);
    MPI_Type_vector((self->size + 1) / 2, 1, 2, MPI_BYTE, &parts[1]);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){1, 0}, parts, &type);
    MPI_Type_commit(&type);
    MPI_Recv_init(self->in, 1, type, left, 2, self->comm, &requests[0]);
    MPI_Send_init(self->out, 1, type, right, 2, self->comm, &requests[1]);
    MPI_Type_free(&type);
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 2; i++) {
        MPI_Request_free(&requests[i]);
        MPI_Type_free(&parts[i]);
    }
    check_from(self, left);
}

static void partitioned(Worker *self)
{
    MPI_Request requests[2];
    self->size -= self->size % 4;
    MPI_Precv_init(self->in, 2, self->size / 2, MPI_BYTE, left, 3, self->comm, MPI_INFO_NULL, &requests[0]);
    MPI_Psend_init(self->out, 4, self->size / 4, MPI_BYTE, right, 3, self->comm, MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests);
    for (int i = 3; i >= 0; i--)
        MPI_Pready(i, requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    check_from(self, left);
}

static void broadcast(Worker *self, MPI_Comm comm)
{
    const int root = draw(self, world_size);
    MPI_Request request = MPI_REQUEST_NULL;
    if (world_rank == root)
        memcpy(self->in, self->out, self->size);
    if (draw(self, 2))
        MPI_Bcast(self->in, self->size, MPI_BYTE, root, comm);
    else
        MPI_Ibcast(self->in, self->size, MPI_BYTE, root, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check_from(self, root);
}

static void collectives(Worker *self)
{
    const int count = 1 + self->size % NUMBERS_MAX, each = self->size / world_size;
    long *numbers = test_alloc(count * sizeof *numbers);
    MPI_Request request;
    MPI_Ialltoall(self->out, each, MPI_BYTE, self->in, each, MPI_BYTE, self->comm, &request);
    for (int i = 0; i < count; i++)
        numbers[i] = i + world_rank;
    MPI_Allreduce(MPI_IN_PLACE, numbers, count, MPI_LONG, MPI_SUM, self->comm);
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(numbers[i], i * world_size + world_size * (world_size - 1) / 2);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < each * world_size; i++)
        CHECK_EQUAL(self->in[i], pattern_byte(self->serial + i / each, world_rank * each + i % each));
    free(numbers);
    broadcast(self, self->comm);
}

static void new_communicator(Worker *self)
{
    MPI_Comm comm;
    if (draw(self, 2))
        MPI_Comm_dup(self->comm, &comm);
    else
        MPI_Comm_split(self->comm, 0, world_rank, &comm);
    MPI_Sendrecv(self->out, self->size, MPI_BYTE, right, draw(self, 1000), self->in, self->size, MPI_BYTE,
                 MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
    check_from(self, left);
    broadcast(self, comm);
    MPI_Comm_free(&comm);
}

static void passive_target(Worker *self)
{
    const MPI_Aint place = sizeof(long) + (MPI_Aint)self->index * BYTES_MAX;
    long before;
    MPI_Put(self->out, self->size, MPI_BYTE, right, place, self->size, MPI_BYTE, shared_window);
    MPI_Fetch_and_op(&(long){1}, &before, MPI_LONG, 0, 0, MPI_SUM, shared_window);
    MPI_Win_flush_all(shared_window);
    CHECK(before >= self->added++);
    MPI_Get(self->in, self->size, MPI_BYTE, right, place, self->size, MPI_BYTE, shared_window);
    MPI_Win_flush(right, shared_window);
    check_from(self, world_rank);
}

static void active_target(Worker *self)
{
    MPI_Win_fence(0, self->window);
    MPI_Accumulate(self->out, self->size, MPI_BYTE, right, 0, self->size, MPI_BYTE, MPI_REPLACE,
                   self->window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, self->window);
    CHECK(pattern_holds(self->exposed, self->serial + left, self->size));
}

static void file_access(Worker *self)
{
    MPI_File_write_at_all(self->file, (MPI_Offset)world_rank * BYTES_MAX, self->out, self->size, MPI_BYTE,
                          MPI_STATUS_IGNORE);
    MPI_Barrier(self->comm);
    MPI_File_read_at(self->file, (MPI_Offset)left * BYTES_MAX, self->in, self->size, MPI_BYTE,
                     MPI_STATUS_IGNORE);
    MPI_Barrier(self->comm);
    check_from(self, left);
}

static void run_epoch(int thread)
{
    static void (*const operations[])(Worker *) = {
        exchange_by_tag, burst_with_any_tag, buffered_and_probed, persistent_with_a_derived_type,
        partitioned,     collectives,        new_communicator,    passive_target,
        active_target,   file_access};
    static const int bounds[] = {40, 40, 600, 5000, BYTES_MAX};
    Worker *self = &workers[thread];
    for (int i = 0; i < OPERATIONS_PER_EPOCH; i++) {
        self->serial += world_size;
        self->size = draw(self, bounds[draw(self, sizeof bounds / sizeof *bounds)]);
        self->out = pattern_new(self->serial + world_rank, self->size);
        self->in = test_alloc(self->size);
        operations[draw(self, sizeof operations / sizeof *operations)](self);
        free(self->out);
        free(self->in);
    }
}

static void set_up(uint64_t seed)
{
    long *counter;
    int job = getpid();
    MPI_Bcast(&job, 1, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Win_allocate(sizeof(long) + THREADS * BYTES_MAX, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &counter,
                     &shared_window);
    *counter = 0;
    for (int i = 0; i < THREADS; i++) {
        Worker *worker = &workers[i];
        char name[64];
        *worker = (Worker){.index = i, .random = seed * 1000 + i, .exposed = test_alloc(BYTES_MAX)};
        snprintf(name, sizeof name, "soak.%d.%d", job, i);
        MPI_Comm_dup(MPI_COMM_WORLD, &worker->comm);
        MPI_Win_create(worker->exposed, BYTES_MAX, 1, MPI_INFO_NULL, worker->comm, &worker->window);
        CHECK_EQUAL(MPI_File_open(worker->comm, name,
                                  MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                                  &worker->file),
                    MPI_SUCCESS);
    }
    MPI_Win_lock_all(0, shared_window);
}

/* UCX makes a pool for each endpoint when frames first outrun its posted buffers, which the mix of operations
 * brings about only now and then. That would look like slow growth. */
static void flood_every_endpoint(void)
{
    enum { TAGS = 512, MESSAGES = 256, BYTES = 16384 }; /* many turns each: a reader may keep pace in some */
    MPI_Request requests[MESSAGES];
    char *bytes = test_alloc(2 * BYTES);
    for (int tag = 0; tag < TAGS; tag++) {
        for (int i = 0; i < MESSAGES; i++)
            MPI_Isend(bytes, BYTES, MPI_BYTE, right, tag, MPI_COMM_WORLD, &requests[i]);
        for (int i = 0; i < MESSAGES; i++)
            MPI_Recv(bytes + BYTES, BYTES, MPI_BYTE, left, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
    }
    free(bytes);
}

static void tear_down(void)
{
    long added = 0, counted;
    for (int i = 0; i < THREADS; i++) {
        added += workers[i].added;
        MPI_File_close(&workers[i].file);
        MPI_Win_free(&workers[i].window);
        MPI_Comm_free(&workers[i].comm);
        free(workers[i].exposed);
    }
    MPI_Fetch_and_op(NULL, &counted, MPI_LONG, 0, 0, MPI_NO_OP, shared_window);
    MPI_Win_unlock_all(shared_window);
    CHECK_EQUAL(counted, added * world_size);
    MPI_Win_free(&shared_window);
}

typedef struct {
    long heap, resident; /* in KiB */
} Memory;

static Memory memory_in_use(void)
{
    long pages = 0;
    FILE *statm = fopen("/proc/self/statm", "re");
    CHECK(statm && fscanf(statm, "%*d %ld", &pages) == 1);
    fclose(statm);
    const struct mallinfo2 heap = mallinfo2();
    return (Memory){(long)((heap.uordblks + heap.hblkhd) >> 10), pages * (sysconf(_SC_PAGESIZE) >> 10)};
}

int main(int argc, char **argv)
{
    enum { QUARTERS = 4, SETTLED_SECONDS = 60, SLACK_KIB = 2048 };
    const double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
    Memory memory[QUARTERS];
    long epochs = 0;
    test_start(MPI_THREAD_MULTIPLE);
    left = (world_rank + world_size - 1) % world_size;
    right = (world_rank + 1) % world_size;
    set_up(test_seed());
    if (seconds >= SETTLED_SECONDS)
        flood_every_endpoint();
    const double start = MPI_Wtime();
    for (int quarter = 0; quarter < QUARTERS; epochs++) {
        test_threads(THREADS, run_epoch); /* new threads each time */
        double elapsed = MPI_Wtime() - start;
        MPI_Bcast(&elapsed, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        while (quarter < QUARTERS && elapsed >= seconds * (quarter + 1) / QUARTERS)
            memory[quarter++] = memory_in_use();
    }
    tear_down();
    printf("rank %d: %ld operations; heap and resident KiB by quarter:", world_rank,
           epochs * THREADS * OPERATIONS_PER_EPOCH);
    for (int quarter = 0; quarter < QUARTERS; quarter++)
        printf(" %ld/%ld", memory[quarter].heap, memory[quarter].resident);
    printf("\n");
    fflush(stdout);
    /* Pools grow to their high-water marks first. */
    if (seconds >= SETTLED_SECONDS) {
        CHECK(memory[QUARTERS - 1].heap < memory[1].heap + SLACK_KIB);
        CHECK(memory[QUARTERS - 1].resident < memory[1].resident + memory[1].resident / 10);
    }
    return test_finish();
}
