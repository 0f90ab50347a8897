/* Lays out, makes and maps a window's memory. Only the thread that creates or frees the window enters. */
#include "src/rma/backing.h"

#include "endpoints/base/memory.h"
#include "endpoints/base/ulimits.h"
#include "src/coll/coll.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    SegmentKey key;
    int64_t result;
} Announcement;

static size_t page_bytes(void)
{
    return (size_t)getpagesize();
}

static int error_too_large(size_t size, const char *why)
{
    return error_new(MPI_ERR_NO_MEM, "there is no memory for a window of %zu bytes on this node: %s", size,
                     why);
}

static size_t controls_size(const Win *win)
{
    return size_round_up((size_t)win->neighbours.size * sizeof(Control), page_bytes());
}

/* Maps private memory, so that the page at `anchor` in it is at a multiple of `alignment`. NULL on failure.
 */
static char *map_aligned(size_t size, size_t anchor, size_t alignment, int protection)
{
    size = size_round_up(size, page_bytes());
    const size_t slack = size_max(alignment, page_bytes()) - page_bytes();
    char *room = mmap(NULL, size + slack, slack ? PROT_NONE : protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED || !slack)
        return room == MAP_FAILED ? NULL : room;
    const size_t before = -((uintptr_t)room + anchor) & (alignment - 1);
    if (before)
        munmap(room, before);
    if (before < slack)
        munmap(room + before + size, slack - before);
    if (mprotect(room + before, size, protection) == 0)
        return room + before;
    munmap(room + before, size);
    return NULL;
}

/* Each process moves its own mapping, so alignment leaves no gaps in the segment. */
static int align_segment(Win *win, size_t own_offset)
{
    const size_t size = win->segment_size,
                 anchor = window_is_contiguous(win) ? controls_size(win) : own_offset;
    char *place = map_aligned(size, anchor, (size_t)win->hints.alignment, PROT_NONE);
    if (place && mremap(win->controls, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, place) != MAP_FAILED) {
        win->controls = (Control *)place;
        return MPI_SUCCESS;
    }
    if (place)
        munmap(place, size);
    return error_new(MPI_ERR_NO_MEM, "there is no room to align a window of %zu bytes to %lld bytes", size,
                     (long long)win->hints.alignment);
}

/* The size of the segment, or SIZE_MAX; and where in it this rank's part is. */
static size_t lay_out(const Win *win, uint64_t *own_offset)
{
    const bool contiguous = window_is_contiguous(win);
    size_t end = controls_size(win);
    for (int i = 0; win->mapped && i < win->neighbours.size; i++) {
        const int rank = rank_map_rank(&win->comm->remote, rank_map_peer(&win->neighbours, i));
        const size_t size = (size_t)window_shape(win, rank).size;
        if (rank == win->rank)
            *own_offset = end;
        if (size > INT64_MAX - end)
            return SIZE_MAX;
        end += contiguous ? size : size_round_up(size, page_bytes());
        if (end > INT64_MAX)
            return SIZE_MAX;
    }
    return end;
}

static int error_of_segment(Result result, size_t size)
{
    return result == RESULT_NO_MEMORY ? error_too_large(size, result_cause()) : error_from(result);
}

/* Each rank allocates its own part, so that it lies on that rank's NUMA node. */
static int share_segment(Win *win, Comm *node, size_t size, SegmentPart own, SegmentKey *made)
{
    Announcement announcement = {0};
    const bool leads = !node || node->rank == 0;
    int error = MPI_SUCCESS;
    if (leads) {
        announcement.result = segment_create(size, &announcement.key);
        if (announcement.result == RESULT_OK)
            *made = announcement.key;
        else
            error = error_of_segment((Result)announcement.result, size);
    }
    const int spread = node ? coll_bcast_bytes(node, &announcement, sizeof announcement, 0) : MPI_SUCCESS;
    if (error || spread)
        return error ? error : spread;
    if (announcement.result == RESULT_NO_MEMORY)
        return error_too_large(size, "its first rank has found none");
    if (announcement.result != RESULT_OK)
        return error_new(MPI_ERR_OTHER,
                         "the first rank of this node could not make %zu bytes of shared memory%s", size,
                         size > segment_size_limit() ? " (see ulimit -f)" : "");

    void *segment = NULL;
    const Result result =
        segment_map(peer_get(rank_map_peer(&win->neighbours, 0)), &announcement.key, own, &segment);
    if (result != RESULT_OK)
        return error_of_segment(result, size);
    win->controls = segment;
    win->segment_size = size;
    return MPI_SUCCESS;
}

static int allocate_privately(Win *win)
{
    const size_t size = (size_t)win->shape.size;
    win->base = map_aligned(size_max(size, 1), 0, (size_t)win->hints.alignment, PROT_READ | PROT_WRITE);
    return win->base ? MPI_SUCCESS : error_too_large(size, ulimit_strerror(errno));
}

int backing_open(Win *win, Comm *node, SegmentKey *made)
{
    win->neighbours = node ? rank_map_share(&node->remote) : rank_map_range(peer_self, 1);
    win->mapped = window_allocates(win) && win->hints.shared_memory;
    uint64_t offset = 0;
    const size_t size = lay_out(win, &offset);
    int error = MPI_SUCCESS;
    if (size == SIZE_MAX)
        error = error_new(MPI_ERR_NO_MEM, "the sizes of the window on this node add up to over 2^63 bytes");
    else if (node || win->mapped)
        error = share_segment(win, node, size,
                              (SegmentPart){offset, win->mapped ? (size_t)win->shape.size : 0}, made);
    else if ((win->controls = aligned_alloc(_Alignof(Control), sizeof(Control))))
        memset(win->controls, 0, sizeof(Control));
    else
        error = error_no_memory();
    if (!error && window_allocates(win) && !win->mapped)
        error = allocate_privately(win);
    if (!error && win->mapped && (size_t)win->hints.alignment > page_bytes())
        error = align_segment(win, offset);
    if (error)
        return error;

    if (win->mapped)
        win->base = (char *)win->controls + offset;
    win->control = &win->controls[node ? node->rank : 0];
    win->control->address = (uintptr_t)win->base;
    win->control->offset = offset;
    return MPI_SUCCESS;
}

void backing_close(Win *win)
{
    if (window_allocates(win) && !win->mapped && win->base)
        munmap(win->base, size_max((size_t)win->shape.size, 1));
    if (win->segment_size)
        munmap(win->controls, win->segment_size);
    else
        free(win->controls);
    rank_map_clear(&win->neighbours);
}
