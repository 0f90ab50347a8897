/* The memory that is attached to a dynamic window. Any thread may enter.
 *
 * The regions form a treap: a search tree by address, in which a hash of the address is each node's priority
 * over those below it. Every step of every stream looks here, so readers write nothing. The version is odd
 * during a change, and a reader that meets one looks again under the lock. It cannot go round in a circle
 * meanwhile, since every link leads to a lower priority. Detached regions are freed in batches, once the
 * readers of that time have left (registry.h). */
#include "src/rma/range.h"

#include "endpoints/base/memory.h"
#include "src/rma/registry.h"

enum { DETACHED_MAX = 64 };

typedef struct Region Region;
typedef Region *_Atomic Link;

struct Region {
    uint64_t start, end;
    Link below, above;
    Region *next_detached;
};

/* Addresses that differ have priorities that do. */
static uint64_t priority_of(const Region *region)
{
    uint64_t bits = region->start;
    for (int round = 0; round < 3; round++)
        bits = (bits ^ bits >> 31) * 0x9e3779b97f4a7c15U;
    return bits;
}

/* The last region that starts at or before the address, or NULL. No other can hold it. */
static const Region *last_up_to(const Regions *regions, uint64_t address)
{
    const Region *last = NULL;
    for (const Region *region = regions->root; region;) {
        if (region->start <= address)
            last = region;
        region = region == last ? region->above : region->below;
    }
    return last;
}

static bool tree_covers(const Regions *regions, uint64_t address, uint64_t end)
{
    while (address < end) {
        const Region *region = last_up_to(regions, address);
        if (!region || region->end <= address)
            return false;
        address = region->end;
    }
    return true;
}

bool regions_cover(Regions *regions, uint64_t address, uint64_t size)
{
    uint64_t end;
    if (__builtin_add_overflow(address, size, &end))
        return false;
    const uint64_t version = regions->version;
    bool covered = tree_covers(regions, address, end);
    if (UNLIKELY(version % 2 || version != regions->version)) {
        lock_acquire(&regions->lock, LOCK_LEAF);
        covered = tree_covers(regions, address, end);
        lock_release(&regions->lock);
    }
    return covered;
}

static void free_detached(Region *region)
{
    for (Region *next; region; region = next) {
        next = region->next_detached;
        free(region);
    }
}

/* Rotations turn the tree into a list as it goes. */
void regions_free(Regions *regions)
{
    size_t freed = 0;
    for (Region *region = regions->root, *next; region; region = next) {
        if ((next = region->below)) {
            region->below = next->above;
            next->above = region;
        } else {
            next = region->above;
            free(region);
            freed += sizeof *region;
        }
    }
    memory_note_freed(freed);
    free_detached(regions->detached);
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

/* A reader that sees the store sees the odd version too. */
static void link_set(Link *link, Region *region)
{
    atomic_store_explicit(link, region, memory_order_release);
}

static Link *link_towards(Region *region, uint64_t start)
{
    return start < region->start ? &region->below : &region->above;
}

/* It takes the place of the first region of a lower priority, whose tree is split between its two sides. */
static void insert_locked(Regions *regions, Region *added)
{
    Link *place = &regions->root, *below = &added->below, *above = &added->above;
    while (*place && priority_of(*place) > priority_of(added))
        place = link_towards(*place, added->start);
    for (Region *rest = *place; rest;) {
        Link **side = rest->start < added->start ? &below : &above;
        link_set(*side, rest);
        *side = link_towards(rest, added->start);
        rest = **side;
    }
    link_set(below, NULL);
    link_set(above, NULL);
    link_set(place, added);
}

/* Its two sides are merged in its place. */
static void remove_locked(Link *place)
{
    const Region *removed = *place;
    Region *below = removed->below, *above = removed->above;
    while (below && above) {
        Region **top = priority_of(below) > priority_of(above) ? &below : &above;
        link_set(place, *top);
        place = link_towards(*top, removed->start);
        *top = *place;
    }
    link_set(place, below ? below : above);
}

/* Empty regions cover nothing and may lie anywhere, so they are only counted. */
static int attach_locked(Regions *regions, uint64_t start, uint64_t end)
{
    if (start == end) {
        regions->empty++;
        return MPI_SUCCESS;
    }
    const Region *before = last_up_to(regions, end - 1);
    if (before && before->end > start)
        return MPI_ERR_RMA_ATTACH;
    Region *region = memory_alloc(sizeof *region);
    if (!region)
        return MPI_ERR_NO_MEM;
    *region = (Region){.start = start, .end = end};
    regions->version++;
    insert_locked(regions, region);
    regions->version++;
    return MPI_SUCCESS;
}

static bool detach_locked(Regions *regions, uint64_t start)
{
    Link *place = &regions->root;
    Region *region;
    while ((region = *place) && region->start != start)
        place = link_towards(region, start);
    if (region) {
        regions->version++;
        remove_locked(place);
        regions->version++;
        region->next_detached = regions->detached;
        regions->detached = region;
        regions->detached_count++;
    } else if (regions->empty) {
        regions->empty--;
    } else {
        return false;
    }
    return true;
}

static int detach(Win *win, const void *base)
{
    Regions *regions = &win->regions;
    Region *due = NULL;
    lock_acquire(&regions->lock, LOCK_LEAF);
    const bool detached = detach_locked(regions, (uintptr_t)base);
    if (regions->detached_count == DETACHED_MAX) {
        due = regions->detached;
        regions->detached = NULL;
        regions->detached_count = 0;
    }
    lock_release(&regions->lock);
    if (due) {
        registry_await_handlers();
        free_detached(due);
        memory_note_freed(DETACHED_MAX * sizeof *due);
    }
    window_order_memory(win);
    return detached ? MPI_SUCCESS
                    : error_new(MPI_ERR_BASE, "base is %p, where no attached memory starts", base);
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
    if (!error)
        error = detach(found, base);
    return window_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Win_detach);
