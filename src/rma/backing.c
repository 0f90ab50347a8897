/* Lays out, makes and maps a window's memory. Only the thread that creates or frees the window enters. */
#include "src/rma/backing.h"

#include "endpoints/base/memory.h"
#include "src/coll/coll.h"

#include <sys/mman.h>

enum { PAGE = 4096 };

typedef struct {
    SegmentKey key;
    int64_t result;
} Announcement;

static bool allocates(const Win *win)
{
    return win->flavor == MPI_WIN_FLAVOR_ALLOCATE || win->flavor == MPI_WIN_FLAVOR_SHARED;
}

static int error_too_large(size_t size)
{
    return error_new(MPI_ERR_NO_MEM, "there is no memory for a window of %zu bytes on this node", size);
}

/* The size of the segment, or SIZE_MAX; and where in it this rank's part is. */
static size_t lay_out(const Win *win, uint64_t *own_offset)
{
    const bool contiguous = win->flavor == MPI_WIN_FLAVOR_SHARED && !win->hints.noncontiguous;
    size_t end = size_round_up((size_t)win->neighbours.size * sizeof(Control), PAGE);
    for (int i = 0; win->mapped && i < win->neighbours.size; i++) {
        const int rank = rank_map_rank(&win->comm->remote, rank_map_peer(&win->neighbours, i));
        const size_t size = (size_t)window_shape(win, rank).size;
        if (rank == win->rank)
            *own_offset = end;
        if (size > INT64_MAX - end)
            return SIZE_MAX;
        end += contiguous ? size : size_round_up(size, PAGE);
        if (end > INT64_MAX)
            return SIZE_MAX;
    }
    return end;
}

static int share_segment(Win *win, Comm *node, size_t size, SegmentKey *made)
{
    Announcement announcement = {0};
    const bool leads = !node || node->rank == 0;
    int error = MPI_SUCCESS;
    if (leads) {
        announcement.result = segment_create(size, true, &announcement.key);
        if (announcement.result == RESULT_OK)
            *made = announcement.key;
        else if (announcement.result != RESULT_NO_MEMORY)
            error = error_from((Result)announcement.result);
    }
    const int spread = node ? coll_bcast_bytes(node, &announcement, sizeof announcement, 0) : MPI_SUCCESS;
    if (error || spread)
        return error ? error : spread;
    if (announcement.result != RESULT_OK && announcement.result != RESULT_NO_MEMORY)
        return error_new(MPI_ERR_OTHER, "the first rank of this node could not make shared memory");

    void *segment = NULL;
    Result result = (Result)announcement.result;
    if (result == RESULT_OK)
        result = segment_map(peer_get(rank_map_peer(&win->neighbours, 0)), &announcement.key, NULL, &segment);
    if (result != RESULT_OK)
        return result == RESULT_NO_MEMORY ? error_too_large(size) : error_from(result);
    win->controls = segment;
    win->segment_size = size;
    return MPI_SUCCESS;
}

static int allocate_privately(Win *win)
{
    const size_t size = size_round_up(size_max((size_t)win->shape.size, 1), PAGE);
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return error_too_large((size_t)win->shape.size);
    win->base = memory;
    return MPI_SUCCESS;
}

int backing_open(Win *win, Comm *node, SegmentKey *made)
{
    win->neighbours = node ? rank_map_share(&node->remote) : rank_map_range(peer_self, 1);
    win->mapped = allocates(win) && win->hints.shared_memory;
    uint64_t offset = 0;
    const size_t size = lay_out(win, &offset);
    int error = MPI_SUCCESS;
    if (size == SIZE_MAX)
        error = error_new(MPI_ERR_NO_MEM, "the sizes of the window on this node add up to over 2^63 bytes");
    else if (node || win->mapped)
        error = share_segment(win, node, size, made);
    else if ((win->controls = aligned_alloc(_Alignof(Control), sizeof(Control))))
        memset(win->controls, 0, sizeof(Control));
    else
        error = error_no_memory();
    if (!error && allocates(win) && !win->mapped)
        error = allocate_privately(win);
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
    if (allocates(win) && !win->mapped && win->base)
        munmap(win->base, size_max((size_t)win->shape.size, 1));
    if (win->segment_size)
        munmap(win->controls, win->segment_size);
    else
        free(win->controls);
    rank_map_clear(&win->neighbours);
}
