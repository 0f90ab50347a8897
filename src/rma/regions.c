/* The memory that is attached to a dynamic window. Any thread may enter. */
#include "src/rma/range.h"

#include "endpoints/base/memory.h"

typedef struct Region {
    uint64_t start, end;
} Region;

/* The number of regions that start at or before the address. Only the last of them can hold it. */
static size_t count_up_to(const Regions *regions, uint64_t address)
{
    size_t low = 0, high = regions->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (regions->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool regions_cover(Regions *regions, uint64_t address, uint64_t size)
{
    uint64_t end;
    if (__builtin_add_overflow(address, size, &end))
        return false;
    lock_acquire(&regions->lock, LOCK_LEAF);
    const size_t before = count_up_to(regions, address);
    for (size_t i = before ? before - 1 : 0; i < regions->count && address < end; i++) {
        if (regions->items[i].start > address)
            break;
        address = size_max(address, regions->items[i].end);
    }
    lock_release(&regions->lock);
    return address >= end;
}

/* A derived type may have its runs in several regions. */
bool range_is_in_window(Win *win, int64_t offset, int64_t count, const Datatype *type)
{
    if (win->flavor != MPI_WIN_FLAVOR_DYNAMIC)
        return range_fits(offset, count, type, win->shape.size);
    const Span span = datatype_span(type, count);
    if (regions_cover(&win->regions, (uint64_t)offset + (uint64_t)span.low, (uint64_t)span.size))
        return true;
    RunCursor cursor;
    datatype_runs_start(&cursor, type, 0, count * type->size);
    for (Run run; datatype_runs_next(&cursor, &run);)
        if (!regions_cover(&win->regions, (uint64_t)offset + (uint64_t)run.displacement, (uint64_t)run.size))
            return false;
    return true;
}

/* Empty regions cover nothing and may lie anywhere, so they are only counted. */
static int attach_locked(Regions *regions, Region region)
{
    if (region.start == region.end) {
        regions->empty++;
        return MPI_SUCCESS;
    }
    const size_t place = count_up_to(regions, region.end - 1);
    if (place && regions->items[place - 1].end > region.start)
        return MPI_ERR_RMA_ATTACH;
    if (regions->count == regions->capacity) {
        const size_t capacity = size_max(8, 2 * regions->capacity);
        Region *items = memory_resize(regions->items, capacity * sizeof *items);
        if (!items)
            return MPI_ERR_NO_MEM;
        regions->items = items;
        regions->capacity = capacity;
    }
    memmove(&regions->items[place + 1], &regions->items[place], (regions->count++ - place) * sizeof(Region));
    regions->items[place] = region;
    return MPI_SUCCESS;
}

static bool detach_locked(Regions *regions, uint64_t start)
{
    const size_t after = count_up_to(regions, start);
    if (after && regions->items[after - 1].start == start)
        memmove(&regions->items[after - 1], &regions->items[after],
                (regions->count-- - after) * sizeof(Region));
    else if (regions->empty)
        regions->empty--;
    else
        return false;
    return true;
}

static int check_dynamic(MPI_Win handle, Win **win)
{
    const int error = window_check(handle, win);
    if (!error && (*win)->flavor != MPI_WIN_FLAVOR_DYNAMIC)
        return error_new(MPI_ERR_RMA_FLAVOR, "the window is not from MPI_Win_create_dynamic");
    return error;
}

static int attach(Win *win, void *base, MPI_Aint size)
{
    if (size < 0 || (uintptr_t)base + (uintptr_t)size < (uintptr_t)base)
        return error_new(MPI_ERR_SIZE, "size is %lld, which no memory at %p can have", (long long)size, base);
    if (!base && size)
        return error_new(MPI_ERR_BASE, "base is NULL, but size is %lld", (long long)size);
    window_order_memory(win);
    lock_acquire(&win->regions.lock, LOCK_LEAF);
    const int outcome =
        attach_locked(&win->regions, (Region){(uintptr_t)base, (uintptr_t)base + (uintptr_t)size});
    lock_release(&win->regions.lock);
    if (outcome == MPI_ERR_RMA_ATTACH)
        return error_new(outcome, "%lld bytes at %p overlap memory that is attached already", (long long)size,
                         base);
    return outcome ? error_no_memory() : MPI_SUCCESS;
}

int PMPI_Win_attach(MPI_Win win, void *base, MPI_Aint size)
{
    Win *found;
    int error = check_dynamic(win, &found);
    if (!error)
        error = attach(found, base, size);
    return window_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Win_attach);

int PMPI_Win_detach(MPI_Win win, const void *base)
{
    Win *found;
    int error = check_dynamic(win, &found);
    if (!error) {
        lock_acquire(&found->regions.lock, LOCK_LEAF);
        const bool detached = detach_locked(&found->regions, (uintptr_t)base);
        lock_release(&found->regions.lock);
        window_order_memory(found);
        if (!detached)
            error = error_new(MPI_ERR_BASE, "base is %p, where no attached memory starts", base);
    }
    return window_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Win_detach);
