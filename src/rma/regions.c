/* The memory that is attached to a dynamic window. Any thread may enter.
 *
 * Every step of every stream looks here, so readers write nothing. The version is odd during a change, and a
 * reader that meets one looks again under the lock. A list that has been outgrown stays until the window
 * goes. */
#include "src/rma/range.h"

#include "endpoints/base/memory.h"

typedef struct {
    _Atomic uint64_t start, end;
} Region;

/* Sorted by address. */
typedef struct RegionList {
    struct RegionList *outgrown;
    size_t capacity;
    _Atomic size_t count;
    Region items[];
} RegionList;

/* The number of regions that start at or before the address. Only the last of them can hold it. */
static size_t count_up_to(const RegionList *list, uint64_t address)
{
    size_t low = 0, high = list ? list->count : 0;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (list->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool list_covers(const RegionList *list, uint64_t address, uint64_t end)
{
    const size_t before = count_up_to(list, address), count = list ? list->count : 0;
    for (size_t i = before ? before - 1 : 0; i < count && address < end && list->items[i].start <= address;
         i++)
        address = size_max(address, list->items[i].end);
    return address >= end;
}

bool regions_cover(Regions *regions, uint64_t address, uint64_t size)
{
    uint64_t end;
    if (__builtin_add_overflow(address, size, &end))
        return false;
    const uint64_t version = regions->version;
    bool covered = list_covers(regions->list, address, end);
    if (UNLIKELY(version % 2 || version != regions->version)) {
        lock_acquire(&regions->lock, LOCK_LEAF);
        covered = list_covers(regions->list, address, end);
        lock_release(&regions->lock);
    }
    return covered;
}

void regions_free(Regions *regions)
{
    for (RegionList *list; (list = regions->list); free(list))
        regions->list = list->outgrown;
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

/* A reader that sees these stores sees the odd version too. */
static void region_set(Region *region, uint64_t start, uint64_t end)
{
    atomic_store_explicit(&region->start, start, memory_order_release);
    atomic_store_explicit(&region->end, end, memory_order_release);
}

static void region_copy(Region *to, const Region *from)
{
    region_set(to, from->start, from->end);
}

/* NULL without memory. */
static RegionList *list_with_room_locked(Regions *regions)
{
    RegionList *old = regions->list;
    const size_t count = old ? old->count : 0;
    if (old && count < old->capacity)
        return old;
    const size_t capacity = size_max(8, 2 * count);
    RegionList *list = memory_lines(sizeof *list + capacity * sizeof(Region));
    if (!list)
        return NULL;
    list->outgrown = old;
    list->capacity = capacity;
    list->count = count;
    for (size_t i = 0; i < count; i++)
        region_copy(&list->items[i], &old->items[i]);
    regions->list = list;
    return list;
}

/* Empty regions cover nothing and may lie anywhere, so they are only counted. */
static int attach_locked(Regions *regions, uint64_t start, uint64_t end)
{
    if (start == end) {
        regions->empty++;
        return MPI_SUCCESS;
    }
    RegionList *list = regions->list;
    const size_t place = count_up_to(list, end - 1);
    if (place && list->items[place - 1].end > start)
        return MPI_ERR_RMA_ATTACH;
    if (!(list = list_with_room_locked(regions)))
        return MPI_ERR_NO_MEM;
    regions->version++;
    for (size_t i = list->count++; i > place; i--)
        region_copy(&list->items[i], &list->items[i - 1]);
    region_set(&list->items[place], start, end);
    regions->version++;
    return MPI_SUCCESS;
}

static bool detach_locked(Regions *regions, uint64_t start)
{
    RegionList *list = regions->list;
    const size_t after = count_up_to(list, start);
    if (after && list->items[after - 1].start == start) {
        regions->version++;
        for (size_t i = after, count = list->count--; i < count; i++)
            region_copy(&list->items[i - 1], &list->items[i]);
        regions->version++;
    } else if (regions->empty) {
        regions->empty--;
    } else {
        return false;
    }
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
    const int outcome = attach_locked(&win->regions, (uintptr_t)base, (uintptr_t)base + (uintptr_t)size);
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
