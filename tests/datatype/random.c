/* Random nested datatypes against their naive models: packing whole and from any byte, runs, element counts,
 * external32, and the flattened form. The argument is the number of types. */
#include "src/datatype/datatype.h"
#include "tests/datatype/model.h"

static void check_pack_calls(const Model *model, const Sample *sample)
{
    MPI_Count size, position = 3;
    MPI_Pack_size_c(sample->count, model->type, MPI_COMM_SELF, &size);
    CHECK_EQUAL(size, sample->size);
    unsigned char *packed = random_bytes(3 + size);
    if (!sample->overlaps) {
        unsigned char *wanted = sample_after(sample, 0, size, packed + 3);
        MPI_Unpack_c(packed, 3 + size, &position, sample->base, sample->count, model->type, MPI_COMM_SELF);
        CHECK_EQUAL(position, 3 + size);
        check_memory(sample, wanted);
    }
    position = 1;
    MPI_Pack_c(sample->base, sample->count, model->type, packed, 1 + size, &position, MPI_COMM_SELF);
    CHECK_EQUAL(position, 1 + size);
    check_packed(sample, 0, size, packed + 1);
    free(packed);
}

static void check_runs(const Datatype *type, const Sample *sample, int64_t offset, int64_t size)
{
    RunCursor cursor;
    int64_t next = offset;
    datatype_runs_start(&cursor, type, offset, size);
    for (Run run; datatype_runs_next(&cursor, &run);) {
        CHECK(run.size > 0 && run.size <= offset + size - next);
        CHECK(next == offset || sample->places[next] != sample->places[next - 1] + 1);
        for (int64_t i = 0; i < run.size; i++)
            CHECK_EQUAL(run.displacement + i, sample->low + sample->places[next++]);
    }
    CHECK_EQUAL(next, offset + size);
    if (size)
        CHECK_EQUAL(datatype_displacement(type, offset), sample->low + sample->places[offset]);
}

static void check_any_range(const Datatype *type, const Sample *sample)
{
    const Buffer buffer = datatype_buffer(sample->base, sample->count, type);
    const int64_t offset = pick(0, sample->size), rest = sample->size - offset;
    const int64_t size = pick(0, rest > 40 && one_in(2) ? 40 : rest);
    unsigned char *packed = random_bytes(size);
    if (!sample->overlaps) {
        unsigned char *wanted = sample_after(sample, offset, size, packed);
        buffer_write(&buffer, (size_t)offset, (size_t)size, packed);
        check_memory(sample, wanted);
        memset(packed, 0, (size_t)size);
    }
    buffer_read(&buffer, (size_t)offset, (size_t)size, packed);
    check_packed(sample, offset, size, packed);
    check_runs(type, sample, offset, size);
    free(packed);
}

static void check_summaries(const Datatype *type, const Model *model, const Sample *sample)
{
    const Span span = datatype_span(type, sample->count);
    CHECK(span.low == sample->low && span.size == sample->span);
    bool ascending = true;
    for (int64_t i = 1; i < model->count; i++)
        ascending &= model->entries[i].at >= model->entries[i - 1].at + model->entries[i - 1].size;
    CHECK_EQUAL(datatype_ascending(type), ascending);
}

static void check_elements(const Model *model)
{
    const int64_t items = pick(0, 3), more = pick(0, model->count - 1),
                  elements = items * model->count + more;
    int64_t bytes = items * model->size;
    for (int64_t i = 0; i < more; i++)
        bytes += model->entries[i].size;
    MPI_Status status;
    MPI_Count count;
    MPI_Status_set_elements_c(&status, model->type, elements);
    MPI_Get_count_c(&status, MPI_BYTE, &count);
    CHECK_EQUAL(count, bytes);
    MPI_Get_count_c(&status, model->type, &count);
    CHECK_EQUAL(count, more ? MPI_UNDEFINED : items);
    MPI_Get_elements_c(&status, model->type, &count);
    CHECK_EQUAL(count, elements);
    MPI_Status_set_elements_c(&status, MPI_BYTE, bytes + 1);
    MPI_Get_elements_c(&status, model->type, &count);
    CHECK_EQUAL(count, model->entries[more].size == 1 ? elements + 1 : MPI_UNDEFINED);
}

/* The models' basic types have their own sizes in external32, so each number only has its bytes reversed. */
static void check_external(const Model *model, const Sample *sample)
{
    MPI_Count size, position = 0;
    MPI_Pack_external_size_c("external32", sample->count, model->type, &size);
    CHECK_EQUAL(size, sample->size);
    unsigned char *external = test_alloc((size_t)size), *native = test_alloc((size_t)size);
    MPI_Pack_external_c("external32", sample->base, sample->count, model->type, external, size, &position);
    CHECK_EQUAL(position, size);
    for (int64_t i = 0, at = 0; at < size; at += model->entries[i].size, i = (i + 1) % model->count) {
        const int width = model->entries[i].size == 16 ? 8 : model->entries[i].size;
        for (int byte = 0; byte < model->entries[i].size; byte++)
            native[at + byte] = external[at + (byte ^ (width - 1))];
    }
    check_packed(sample, 0, size, native);
    if (!sample->overlaps) {
        memset(sample->memory, 0x5a, (size_t)sample->span);
        unsigned char *wanted = sample_after(sample, 0, size, native);
        position = 0;
        MPI_Unpack_external_c("external32", external, size, &position, sample->base, sample->count,
                              model->type);
        CHECK_EQUAL(position, size);
        check_memory(sample, wanted);
    }
    free(external);
    free(native);
}

/* A damaged description is refused, or describes some other type whose bounds hold. */
static void check_damaged(const int64_t *words, size_t size)
{
    static const int64_t values[] = {0, -1, -2, 1, 2, 7, INT64_MAX, INT64_MIN, INT64_MAX / 2};
    Datatype *type;
    CHECK(datatype_unflatten(words, (size_t)pick(0, (int64_t)size - 1), &type) != MPI_SUCCESS);
    int64_t *damaged = memcpy(test_alloc(size), words, size);
    damaged[pick(0, (int64_t)size / 8 - 1)] = values[pick(0, COUNT_OF(values) - 1)];
    if (datatype_unflatten(damaged, size, &type) == MPI_SUCCESS) {
        if (type->size) {
            const int64_t last = datatype_displacement(type, type->size - 1);
            CHECK(last >= type->true_lb && last < type->true_lb + type->true_extent);
        }
        datatype_discard(type);
    }
    free(damaged);
}

static void check_flattened(Datatype *type, const Sample *sample)
{
    const void *bytes;
    size_t size;
    Datatype *copy;
    CHECK_EQUAL(datatype_flatten(type, &bytes, &size), MPI_SUCCESS);
    CHECK_EQUAL(datatype_unflatten(bytes, size, &copy), MPI_SUCCESS);
    CHECK(copy->size == type->size && copy->extent == type->extent);
    CHECK(copy->true_lb == type->true_lb && copy->true_extent == type->true_extent);
    check_any_range(copy, sample);
    datatype_discard(copy);
    check_damaged(bytes, size);
    datatype_flatten_end(type, bytes);
}

int main(int argc, char **argv)
{
    test_start(MPI_THREAD_SINGLE);
    model_seed = test_seed();
    CHECK(argc == 2);
    const long rounds = strtol(argv[1], NULL, 10);
    long received = 0;
    for (long round = 0; round < rounds; round++) {
        Model model = model_random((int)pick(1, 5));
        MPI_Type_commit(&model.type);
        Datatype *type = (Datatype *)model.type;
        Sample sample = sample_new(&model, pick_length(copies_allowed(&model)));
        check_pack_calls(&model, &sample);
        for (int i = 0; i < 4; i++)
            check_any_range(type, &sample);
        check_summaries(type, &model, &sample);
        if (model.count)
            check_elements(&model);
        check_flattened(type, &sample);
        check_external(&model, &sample);
        received += sample.size && !sample.overlaps;
        sample_free(&sample);
        model_free(&model);
    }
    CHECK(received > rounds / 3);
    return test_finish();
}
