/* Where an access lies, and whether that is inside a window. An offset counts bytes from the start of a
 * rank's memory, which for a dynamic window is address 0. Counts have passed datatype_check_count. */
#pragma once

#include "src/datatype/datatype.h"
#include "src/rma/window.h"

static ALWAYS_INLINE bool range_bytes_fit(int64_t offset, uint64_t size, int64_t limit)
{
    return (uint64_t)offset <= (uint64_t)limit && size <= (uint64_t)(limit - offset);
}

static inline bool range_fits(int64_t offset, int64_t count, const Datatype *type, int64_t limit)
{
    const Span span = type->dense ? (Span){type->true_lb, count * type->size} : datatype_span(type, count);
    int64_t low;
    return !__builtin_add_overflow(offset, span.low, &low) &&
           range_bytes_fit(low, (uint64_t)span.size, limit);
}

/* The bytes from the first to the last that an access covers, counted as offsets are. */
static inline Span range_span(int64_t offset, int64_t count, const Datatype *type)
{
    const Span span = type->dense ? (Span){type->true_lb, count * type->size} : datatype_span(type, count);
    return (Span){(int64_t)((uint64_t)offset + (uint64_t)span.low), span.size};
}

/* The part of that which packed bytes [offset, offset + size) of the access's `place` may lie in. */
static inline Span range_piece(Span whole, const Buffer *place, size_t offset, size_t size)
{
    return place->layout ? whole : (Span){(int64_t)((uint64_t)whole.low + offset), (int64_t)size};
}

static inline Buffer range_buffer(const void *base, int64_t offset, int64_t count, const Datatype *type)
{
    return datatype_buffer((void *)((uintptr_t)base + (uintptr_t)offset), count, type);
}

/* These two are about this process's own memory. */
static inline bool range_bytes_are_in_window(Win *win, int64_t offset, uint64_t size)
{
    return win->flavor == MPI_WIN_FLAVOR_DYNAMIC ? regions_cover(&win->regions, (uint64_t)offset, size)
                                                 : range_bytes_fit(offset, size, win->shape.size);
}

bool range_is_in_window(Win *win, int64_t offset, int64_t count, const Datatype *type);
