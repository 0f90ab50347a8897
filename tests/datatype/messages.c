/* Derived datatypes in messages between two ranks. */
#include "tests/datatype/model.h"

enum { ROUNDS = 150 };

typedef enum { TYPED_TO_TYPED, TYPED_TO_PACKED, PACKED_TO_TYPED } Pairing;

/* The type is freed while the send is pending. */
static void send_sample(Model *model, const Sample *sample, Pairing pairing, const unsigned char *packed,
                        int64_t size)
{
    MPI_Request request;
    if (pairing == PACKED_TO_TYPED)
        MPI_Isend_c(packed, size, MPI_PACKED, 1, 0, MPI_COMM_WORLD, &request);
    else
        MPI_Isend_c(sample->base, sample->count, model->type, 1, 0, MPI_COMM_WORLD, &request);
    model_free(model);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void receive_sample(Model *model, const Sample *sample, Pairing pairing, unsigned char *packed,
                           int64_t size)
{
    MPI_Request request;
    MPI_Status status;
    MPI_Count count;
    if (one_in(2))
        MPI_Probe(0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    memset(sample->memory, 0, (size_t)sample->span);
    unsigned char *wanted = sample_after(sample, 0, size, packed);
    if (pairing == TYPED_TO_PACKED) {
        memcpy(sample->memory, wanted, (size_t)sample->span);
        memset(packed, 0, (size_t)size);
        MPI_Irecv_c(packed, size, MPI_PACKED, 0, 0, MPI_COMM_WORLD, &request);
    } else {
        MPI_Irecv_c(sample->base, sample->count, model->type, 0, 0, MPI_COMM_WORLD, &request);
    }
    model_free(model);
    MPI_Wait(&request, &status);
    MPI_Get_count_c(&status, MPI_BYTE, &count);
    CHECK_EQUAL(count, size);
    check_packed(sample, 0, size, packed);
    check_memory(sample, wanted);
}

/* The bytes of some whole basic elements. */
static int64_t pick_prefix(const Model *model, int64_t count)
{
    int64_t size = pick(0, count - 1) * model->size;
    for (int64_t i = pick(0, model->count); i > 0; i--)
        size += model->entries[i - 1].size;
    return size;
}

/* Both ranks draw the same types and data. A packed message may be shorter than its receive. */
static void random_message(void)
{
    Model model = model_random((int)pick(1, 4));
    MPI_Type_commit(&model.type);
    Sample sample = sample_new(&model, pick(1, copies_allowed(&model)) * (one_in(8) ? 8 : 1));
    const Pairing pairing = sample.overlaps ? TYPED_TO_PACKED : (Pairing)pick(0, 2);
    const int64_t size = pairing == PACKED_TO_TYPED ? pick_prefix(&model, sample.count) : sample.size;
    const uint64_t seed = model_seed;
    unsigned char *packed = test_alloc((size_t)size);
    for (int64_t i = 0; i < size; i++)
        packed[i] = sample.memory[sample.places[i]];
    if (world_rank == 0)
        send_sample(&model, &sample, pairing, packed, size);
    else
        receive_sample(&model, &sample, pairing, packed, size);
    model_seed = seed;
    free(packed);
    sample_free(&sample);
}

static MPI_Datatype committed(MPI_Datatype type)
{
    MPI_Type_commit(&type);
    return type;
}

/* Rows are sent and columns received, in a message of many fragments, to the other rank or to this one. */
static void transpose(int peer)
{
    enum { SIDE = 301 };
    static int from[SIDE][SIDE + 2], to[SIDE][SIDE];
    MPI_Datatype rows, column, columns;
    MPI_Type_vector(SIDE, SIDE, SIDE + 2, MPI_INT, &rows);
    MPI_Type_vector(SIDE, 1, SIDE, MPI_INT, &column);
    MPI_Type_create_resized(column, 0, sizeof(int), &columns);
    for (int i = 0; i < SIDE * SIDE; i++)
        from[i / SIDE][i % SIDE] = 2 * i + world_rank;
    MPI_Sendrecv(from, 1, committed(rows), peer, 1, to, SIDE, committed(columns), peer, 1, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    for (int i = 0; i < SIDE * SIDE; i++)
        CHECK_EQUAL(to[i % SIDE][i / SIDE], 2 * i + peer);
    MPI_Type_free(&rows);
    MPI_Type_free(&column);
    MPI_Type_free(&columns);
}

static void from_bottom(void)
{
    static double far = -1;
    int near[2] = {-1, -1};
    MPI_Aint addresses[2];
    MPI_Datatype type;
    MPI_Get_address(near, &addresses[0]);
    MPI_Get_address(&far, &addresses[1]);
    CHECK(MPI_Aint_add(addresses[0], sizeof(int)) == (MPI_Aint)&near[1]);
    CHECK(MPI_Aint_diff(addresses[0], (MPI_Aint)&near[1]) == -(MPI_Aint)sizeof(int));
    MPI_Type_create_struct(2, (int[]){2, 1}, addresses, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &type);
    if (world_rank == 0) {
        far = near[0] = near[1] = 7;
        MPI_Send(MPI_BOTTOM, 1, committed(type), 1, 2, MPI_COMM_WORLD);
    } else {
        MPI_Recv(MPI_BOTTOM, 1, committed(type), 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    CHECK(far == 7 && near[0] == 7 && near[1] == 7);
    MPI_Type_free(&type);
}

static void truncated(int count)
{
    int *data = test_alloc(2 * (size_t)count * sizeof *data);
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    for (int i = 0; i < 2 * count; i++)
        data[i] = world_rank == 0 ? i : -1;
    if (world_rank == 0) {
        CHECK_EQUAL(MPI_Send(data, count, committed(spaced), 1, 3, MPI_COMM_WORLD), MPI_SUCCESS);
    } else {
        CHECK_ERROR(MPI_Recv(data, count - 2, committed(spaced), 0, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
                    MPI_ERR_TRUNCATE, "");
        for (int i = 0; i < 2 * count; i++)
            CHECK_EQUAL(data[i], i % 2 == 0 && i / 2 < count - 2 ? i : -1);
    }
    MPI_Type_free(&spaced);
    free(data);
}

static void mismatched(void)
{
    int data[3] = {0};
    MPI_Datatype spaced;
    MPI_Type_vector(2, 1, 2, MPI_INT, &spaced);
    if (world_rank == 0)
        MPI_Send("abcde", 5, MPI_CHAR, 1, 4, MPI_COMM_WORLD);
    else
        CHECK_ERROR(MPI_Recv(data, 1, committed(spaced), 0, 4, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
                    MPI_ERR_TYPE, "has 5 bytes");
    MPI_Type_free(&spaced);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    model_seed = test_seed();
    for (int round = 0; round < ROUNDS; round++)
        random_message();
    transpose(1 - world_rank);
    transpose(world_rank);
    from_bottom();
    CHECK_EQUAL(MPI_Sendrecv(NULL, 0, MPI_DATATYPE_NULL, 1 - world_rank, 0, NULL, 0, MPI_DATATYPE_NULL,
                             1 - world_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
                MPI_SUCCESS);
    test_return_errors();
    mismatched();
    truncated(5);
    truncated(50000);
    return test_finish();
}
