/* Steps of messages and collectives. */
#include "tests/soak/soak.h"

enum { NUMBERS_MAX = 5000, BURST = 24 };

static void exchange_by_tag(Worker *self)
{
    const int source = draw(self, 2) ? ring.left : MPI_ANY_SOURCE;
    MPI_Sendrecv(self->out, self->size, MPI_BYTE, ring.right, self->tag, self->in, self->size, MPI_BYTE,
                 source, self->tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    check_from(self, ring.left);
}

static void burst_with_any_tag(Worker *self)
{
    MPI_Request requests[BURST];
    int values[BURST], tags[BURST], value;
    for (int i = 0; i < BURST; i++) {
        values[i] = (int)self->serial + i;
        tags[i] = self->tag + draw(self, TAGS_PER_STEP);
        (i % 5 ? MPI_Isend : MPI_Issend)(&values[i], 1, MPI_INT, ring.right, tags[i], self->comm,
                                         &requests[i]);
    }
    for (int i = 0; i < BURST; i++) {
        MPI_Status status;
        MPI_Recv(&value, 1, MPI_INT, ring.left, MPI_ANY_TAG, self->comm, &status);
        CHECK(value == values[i] && status.MPI_TAG == tags[i]);
    }
    MPI_Waitall(BURST, requests, MPI_STATUSES_IGNORE);
}

static void buffered_and_probed(Worker *self)
{
    MPI_Message message;
    MPI_Request request;
    MPI_Irecv(NULL, 0, MPI_BYTE, ring.left, self->tag + 1, self->comm, &request);
    MPI_Cancel(&request);
    MPI_Bsend(self->out, self->size, MPI_BYTE, ring.right, self->tag, self->comm);
    MPI_Mprobe(ring.left, self->tag, self->comm, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(self->in, self->size, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check_from(self, ring.left);
}

MPI_Datatype odd_bytes_first(int size)
{
    MPI_Datatype parts[2], type;
    MPI_Type_vector(size / 2, 1, 2, MPI_BYTE, &parts[0]);
    MPI_Type_vector((size + 1) / 2, 1, 2, MPI_BYTE, &parts[1]);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){1, 0}, parts, &type);
    MPI_Type_commit(&type);
    for (int i = 0; i < 2; i++)
        MPI_Type_free(&parts[i]);
    return type;
}

static void persistent_with_a_derived_type(Worker *self)
{
    MPI_Datatype type = odd_bytes_first(self->size);
    MPI_Request requests[2];
    MPI_Recv_init(self->in, 1, type, ring.left, self->tag, self->comm, &requests[0]);
    MPI_Send_init(self->out, 1, type, ring.right, self->tag, self->comm, &requests[1]);
    MPI_Type_free(&type);
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 2; i++)
        MPI_Request_free(&requests[i]);
    check_from(self, ring.left);
}

static void partitioned(Worker *self)
{
    MPI_Request requests[2];
    self->size -= self->size % 4;
    MPI_Precv_init(self->in, 2, self->size / 2, MPI_BYTE, ring.left, self->tag, self->comm, MPI_INFO_NULL,
                   &requests[0]);
    MPI_Psend_init(self->out, 4, self->size / 4, MPI_BYTE, ring.right, self->tag, self->comm, MPI_INFO_NULL,
                   &requests[1]);
    MPI_Startall(2, requests);
    for (int i = 3; i >= 0; i--)
        MPI_Pready(i, requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    check_from(self, ring.left);
}

static void broadcast(Worker *self, MPI_Comm comm)
{
    const int root = draw(self, ring.size);
    MPI_Request request = MPI_REQUEST_NULL;
    if (ring.rank == root)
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
    const int count = 1 + self->size % NUMBERS_MAX, each = self->size / ring.size;
    long *numbers = test_alloc(count * sizeof *numbers);
    MPI_Request request;
    MPI_Ialltoall(self->out, each, MPI_BYTE, self->in, each, MPI_BYTE, self->comm, &request);
    for (int i = 0; i < count; i++)
        numbers[i] = i + ring.rank;
    MPI_Allreduce(MPI_IN_PLACE, numbers, count, MPI_LONG, MPI_SUM, self->comm);
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(numbers[i], i * ring.size + ring.size * (ring.size - 1) / 2);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < each * ring.size; i++)
        CHECK_EQUAL(self->in[i], pattern_byte(self->serial + i / each, ring.rank * each + i % each));
    free(numbers);
    broadcast(self, self->comm);
}

static void new_communicator(Worker *self)
{
    MPI_Comm comm;
    if (draw(self, 2))
        MPI_Comm_dup(self->comm, &comm);
    else
        MPI_Comm_split(self->comm, 0, ring.rank, &comm);
    MPI_Sendrecv(self->out, self->size, MPI_BYTE, ring.right, self->tag, self->in, self->size, MPI_BYTE,
                 MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
    check_from(self, ring.left);
    broadcast(self, comm);
    MPI_Comm_free(&comm);
}

Step *const message_steps[] = {
    exchange_by_tag, burst_with_any_tag, buffered_and_probed, persistent_with_a_derived_type,
    partitioned,     collectives,        new_communicator,    NULL};

/* A network connects two endpoints when they first meet, and UCX makes a pool for an endpoint when frames
 * first outrun its posted buffers. The mix of steps brings those about only now and then, which would look
 * like slow growth. */
static void flood_from(int thread)
{
    enum { MESSAGES = 256, BYTES = 16384 };
    MPI_Request requests[MESSAGES];
    char *bytes = test_alloc(2 * BYTES);
    for (int distance = 1; distance < ring.size; distance++)
        for (int shift = 0; shift <= THREADS; shift++) {
            const int to = (ring.rank + distance) % ring.size,
                      from = (ring.rank + ring.size - distance) % ring.size;
            for (int i = 0; i < MESSAGES; i++)
                MPI_Isend(bytes, BYTES, MPI_BYTE, to, (thread + shift) % (THREADS + 1), MPI_COMM_WORLD,
                          &requests[i]);
            for (int i = 0; i < MESSAGES; i++)
                MPI_Recv(bytes + BYTES, BYTES, MPI_BYTE, from, thread, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
        }
    free(bytes);
}

void flood_every_endpoint(void)
{
    for (int round = 0; round < 3; round++) /* a reader may keep pace in one */
        test_threads(THREADS + 1, flood_from);
}
