/* The life of a Datatype, the checks of arguments that name one, and copies between buffers. Any thread may
 * enter. */
#include "src/datatype/datatype.h"

#include "endpoints/base/memory.h"
#include "src/datatype/internal.h"

/* No object lies in the first page, so data there comes from a null pointer and not from MPI_BOTTOM. */
enum { LOWEST_ADDRESS = 4096 };

void datatype_discard(Datatype *type)
{
    if (!type)
        return;
    type->object.kind = OBJECT_NONE;
    piece_release(type->typed);
    piece_release(type->plain);
    free(atomic_load_explicit(&type->flattened, memory_order_relaxed));
    labels_free(atomic_load_explicit(&type->labels, memory_order_relaxed));
    recipe_free(type->recipe);
    free(type);
}

static void datatype_destroy(Object *object)
{
    datatype_discard((Datatype *)object);
}

Datatype *datatype_new(void)
{
    Datatype *type = memory_zeroed(1, sizeof *type);
    if (type) {
        object_init(&type->object, OBJECT_DATATYPE, datatype_destroy);
        type->alignment = 1;
    }
    return type;
}

static void layout_pack(const Layout *layout, const void *base, size_t offset, size_t size, void *packed)
{
    const Datatype *type = CONTAINER_OF(layout, Datatype, layout);
    loop_pack(&type->plain, type->extent, base, offset, size, packed);
}

static void layout_unpack(const Layout *layout, void *base, size_t offset, size_t size, const void *packed)
{
    const Datatype *type = CONTAINER_OF(layout, Datatype, layout);
    loop_unpack(&type->plain, type->extent, base, offset, size, packed);
}

void datatype_settle(Datatype *type)
{
    type->size = type->plain.size;
    type->true_lb = piece_low(&type->plain);
    type->true_extent = piece_high(&type->plain) - type->true_lb;
    type->dense = !type->plain.loop && type->extent == type->size;
    type->layout = (Layout){layout_pack, layout_unpack};
}

MPI_Datatype datatype_share(Datatype *type)
{
    if (!type->predefined) {
        object_retain(&type->object);
        atomic_fetch_add_explicit(&type->handles, 1, memory_order_relaxed);
    }
    return datatype_handle(type);
}

const char *datatype_label(const Datatype *type)
{
    const char *name = datatype_standard_name(type);
    return name ? name : type->predefined ? "an unnamed predefined datatype" : "a derived datatype";
}

int datatype_check(MPI_Datatype handle, const char *argument, Datatype **type)
{
    *type = object_from(handle, OBJECT_DATATYPE);
    if (LIKELY(*type))
        return MPI_SUCCESS;
    if (handle == MPI_DATATYPE_NULL)
        return error_new(MPI_ERR_TYPE, "%s is MPI_DATATYPE_NULL", argument);
    return error_new(MPI_ERR_TYPE, "%s is %p, which is not a datatype", argument, (void *)handle);
}

int datatype_check_committed(MPI_Datatype handle, const char *argument, Datatype **type)
{
    const int error = datatype_check(handle, argument, type);
    if (error || LIKELY((*type)->committed))
        return error;
    *type = NULL;
    return error_new(MPI_ERR_TYPE, "%s is not committed; call MPI_Type_commit on it first", argument);
}

/* What `count` items of the bytes [low, high) cover, `extent` apart. Returns false on overflow. */
static bool span_repeat(int64_t low, int64_t high, int64_t extent, int64_t count, Span *span)
{
    *span = (Span){0};
    int64_t last;
    return count == 0 || (!__builtin_mul_overflow(count - 1, extent, &last) &&
                          !__builtin_add_overflow(low, last < 0 ? last : 0, &span->low) &&
                          !__builtin_add_overflow(high, last > 0 ? last : 0, &high) &&
                          !__builtin_sub_overflow(high, span->low, &span->size));
}

int datatype_check_count(const Datatype *type, MPI_Count count)
{
    if (count < 0)
        return error_new(MPI_ERR_COUNT, "count is %lld, which is negative", (long long)count);
    int64_t size;
    Span span;
    if (__builtin_mul_overflow(count, type->size, &size) ||
        !span_repeat(type->true_lb, type->true_lb + type->true_extent, type->extent, count, &span))
        return error_new(MPI_ERR_COUNT, "count is %lld, and so many of %s do not fit in 64 bits of address",
                         (long long)count, datatype_label(type));
    return MPI_SUCCESS;
}

Span datatype_span(const Datatype *type, int64_t count)
{
    Span span;
    span_repeat(type->true_lb, type->true_lb + type->true_extent, type->extent, type->size ? count : 0,
                &span);
    return span;
}

Span datatype_scratch_span(const Datatype *type, int64_t count)
{
    const Span data = datatype_span(type, count);
    int64_t low = type->true_lb, high = low + type->true_extent;
    const int64_t ub = type->lb + type->extent;
    if (type->lb < high && ub > low) { /* bounds that lie apart from the data are not those of a structure */
        low = type->lb < low ? type->lb : low;
        high = ub > high ? ub : high;
    }
    Span span;
    if (data.size == 0 || !span_repeat(low, high, type->extent, count, &span) ||
        span.size > INT64_MAX - type->alignment)
        return data;
    const int64_t excess = span.low & (type->alignment - 1);
    return (Span){span.low - excess, span.size + excess};
}

bool datatype_lies_at_null(const Datatype *type, int64_t count, int64_t offset)
{
    return (int64_t)((uint64_t)offset + (uint64_t)datatype_span(type, count).low) < LOWEST_ADDRESS;
}

int datatype_check_buffer_slow(const void *base, MPI_Count count, MPI_Datatype handle, Datatype **type,
                               Buffer *buffer)
{
    *type = object_from(handle, OBJECT_DATATYPE);
    if (count == 1 && *type && (*type)->committed && (uintptr_t)base >= LOWEST_ADDRESS) {
        *buffer = datatype_buffer(base, 1, *type);
        return MPI_SUCCESS;
    }
    if (count == 0 && handle == MPI_DATATYPE_NULL) /* programs written for MPICH send nothing this way */
        handle = MPI_BYTE;
    int error = datatype_check_committed(handle, "datatype", type);
    if (!error)
        error = datatype_check_count(*type, count);
    if (error)
        return error;
    if (count == 0 || (*type)->size == 0) {
        *buffer = buffer_of_bytes(base, 0);
        return MPI_SUCCESS;
    }
    if (base == MPI_IN_PLACE)
        return error_new(MPI_ERR_BUFFER, "the buffer is MPI_IN_PLACE, which is not allowed here");
    if (!base && datatype_lies_at_null(*type, count, 0))
        return error_new(MPI_ERR_BUFFER, "the buffer is NULL, but count is %lld", (long long)count);
    *buffer = datatype_buffer(base, count, *type);
    return MPI_SUCCESS;
}

int datatype_check_received(const Buffer *buffer, size_t size)
{
    if (!buffer->layout || buffer->layout->pack != layout_pack || size == buffer->size)
        return MPI_SUCCESS;
    const Datatype *type = CONTAINER_OF(buffer->layout, Datatype, layout);
    if (datatype_bytes_of(type, datatype_elements_in(type, (int64_t)size)) == (int64_t)size)
        return MPI_SUCCESS;
    return error_new(MPI_ERR_TYPE,
                     "the message has %zu bytes, which end inside a basic element of the receive's "
                     "datatype, so it was sent with other types",
                     size);
}

void datatype_copy_part(const Buffer *to, size_t to_offset, const Buffer *from, size_t from_offset,
                        size_t size)
{
    if (!to->layout) {
        buffer_read(from, from_offset, size, (void *)((uintptr_t)to->base + to_offset));
    } else if (!from->layout) {
        buffer_write(to, to_offset, size, (const void *)((uintptr_t)from->base + from_offset));
    } else {
        char packed[8192];
        for (size_t done = 0; done < size; done += sizeof packed) {
            const size_t part = size_min(sizeof packed, size - done);
            buffer_read(from, from_offset + done, part, packed);
            buffer_write(to, to_offset + done, part, packed);
        }
    }
}

void datatype_copy(const Buffer *to, const Buffer *from, size_t size)
{
    datatype_copy_part(to, 0, from, 0, size);
}
