#include "src/checkers/use.h"

#include "endpoints/base/memory.h"
#include "src/core/status.h"
#include "src/rma/window.h"

#include <stdlib.h>

enum { TAG_POINTS = 4093 };

static OrderPoint other_processes;
static OrderPoint own_messages[TAG_POINTS]; /* by a hash of communicator and tag */

void use_open(Use *use, const void *function, void *return_address)
{
    static _Atomic uint64_t opened;
    const bool was_hidden = checker_hide();
    *use = (Use){.function = function, .was_hidden = was_hidden, .number = ++opened};
    checker_push_frame(return_address);
}

void use_drop_areas(Use *use)
{
    if (!use->areas)
        return;
    areas_end_defining(use->number, false);
    for (size_t i = 0; i < use->area_count; i++)
        object_release(&use->areas[i].type->object);
    free(use->areas);
}

void use_close(Use *use)
{
    use_drop_areas(use);
    checker_pop_frame();
    checker_unhide(use->was_hidden);
}

void use_start_area(const Use *use, const Area *area)
{
    if (!(area->flags & AREA_AS_RECEIVED))
        area_access(area, use->function);
    area_define(area, use->number);
}

void use_end_area(const Use *use, const Area *area)
{
    Area used = *area;
    if (area->flags & AREA_AS_RECEIVED && status_bytes(use->status) < area->size)
        used.size = status_bytes(use->status);
    if (!use->outlasts_call && !(area->flags & AREA_LEFT_EARLY))
        area_access(&used, use->function);
}

void use_release_points(const Use *use)
{
    for (int i = 0; i < USE_POINTS_MAX && use->releases[i]; i++)
        checker_release(use->releases[i]);
}

void use_acquire_points(const Use *use)
{
    for (int i = 0; i < USE_POINTS_MAX && use->acquires[i]; i++)
        checker_acquire(use->acquires[i]);
}

void use_start(const Use *use)
{
    for (size_t i = 0; i < use->area_count; i++)
        use_start_area(use, &use->areas[i]);
    use_release_points(use);
}

void use_end(const Use *use, int result)
{
    for (size_t i = 0; i < use->area_count && result == MPI_SUCCESS; i++)
        use_end_area(use, &use->areas[i]);
    if (use->area_count)
        areas_end_defining(use->number, !use->outlasts_call);
    use_acquire_points(use);
}

/* The room doubles whenever the count is a power of two. */
static void add_area(Use *use, Area area)
{
    const size_t count = use->area_count++;
    if (!(count & (count - 1)))
        use->areas = memory_resize_or_wait(use->areas, size_max(2 * count, 1) * sizeof area);
    object_retain(&area.type->object);
    use->areas[count] = area;
}

void use_memory(Use *use, unsigned flags, const void *base, MPI_Count count, MPI_Datatype type)
{
    Datatype *found;
    Buffer buffer;
    if (base != MPI_IN_PLACE && count > 0 && !datatype_check_buffer(base, count, type, &found, &buffer) &&
        buffer.size)
        add_area(use, (Area){(uintptr_t)base, found, 0, (int64_t)buffer.size, flags});
}

void use_blocks(Use *use, unsigned flags, const void *base, int blocks, MPI_Count count, MPI_Datatype type)
{
    if (blocks > 0 && base != MPI_IN_PLACE && !__builtin_mul_overflow(count, blocks, &count))
        use_memory(use, flags, base, count, type);
}

MPI_Status *use_status(Use *use, MPI_Status *status, MPI_Status *spare)
{
    for (size_t i = 0; i < use->area_count; i++)
        if (use->areas[i].flags == AREA_WRITTEN)
            use->areas[i].flags |= AREA_AS_RECEIVED;
    if (status == MPI_STATUS_IGNORE)
        status = spare;
    use->status = status;
    return status;
}

static void add_point(OrderPoint *points[USE_POINTS_MAX], OrderPoint *point)
{
    while (*points && *points != point)
        points++;
    *points = point;
}

void use_tells_others(Use *use)
{
    add_point(use->releases, &other_processes);
}

void use_meets_others(Use *use)
{
    use_tells_others(use);
    add_point(use->acquires, &other_processes);
}

void use_changes_object(Use *use)
{
    add_point(use->releases, &checker_objects);
}

void use_reads_object(Use *use)
{
    add_point(use->acquires, &checker_objects);
}

static bool is_self(int rank, MPI_Comm comm)
{
    const Comm *found = object_from(comm, OBJECT_COMM);
    return found && !found->inter && rank == found->rank;
}

static OrderPoint *point_of_own_messages(MPI_Comm comm, int tag)
{
    return &own_messages[((uintptr_t)comm * 1021 + (unsigned)tag) % TAG_POINTS];
}

void use_send(Use *use, const void *base, MPI_Count count, MPI_Datatype type, int dest, int tag,
              MPI_Comm comm)
{
    if (dest == MPI_PROC_NULL)
        return;
    const bool to_self = is_self(dest, comm);
    use_memory(use, AREA_READ | (to_self ? AREA_LEFT_EARLY : 0), base, count, type);
    if (to_self) {
        add_point(use->releases, point_of_own_messages(comm, tag));
        add_point(use->releases, point_of_own_messages(comm, MPI_ANY_TAG));
    } else {
        use_tells_others(use);
    }
}

void use_probe(Use *use, int source, int tag, MPI_Comm comm)
{
    const bool from_self = is_self(source, comm);
    if (from_self || source == MPI_ANY_SOURCE)
        add_point(use->acquires, point_of_own_messages(comm, tag));
    if (!from_self && source != MPI_PROC_NULL)
        add_point(use->acquires, &other_processes);
}

/* The end of a synchronous send shows that the receive has started. */
void use_receive(Use *use, unsigned flags, void *base, MPI_Count count, MPI_Datatype type, int source,
                 int tag, MPI_Comm comm)
{
    if (source == MPI_PROC_NULL)
        return;
    use_memory(use, flags, base, count, type);
    use_tells_others(use);
    use_probe(use, source, tag, comm);
}

/* The probe has done the ordering. */
void use_matched_receive(Use *use, void *base, MPI_Count count, MPI_Datatype type, const MPI_Message *message)
{
    if (message && *message != MPI_MESSAGE_NO_PROC)
        use_memory(use, AREA_WRITTEN, base, count, type);
    use_tells_others(use);
}

MPI_Count use_partitions(Use *use, int partitions, MPI_Count count)
{
    use->partitions = partitions;
    return partitions < 0 || __builtin_mul_overflow(count, partitions, &count) ? 0 : count;
}

void use_origin(Use *use, unsigned flags, const void *base, MPI_Count count, MPI_Datatype type, int target)
{
    if (target != MPI_PROC_NULL)
        use_memory(use, flags, base, count, type);
    use->outlasts_call = true;
    use_tells_others(use);
}

/* This process may have stored undefined bytes in the same places before. */
void use_window_stores(MPI_Win window)
{
    const Win *win = checker == CHECKER_MEMCHECK ? window_from(window) : NULL;
    if (win && win->mapped)
        memcheck_define_mapping(win->controls, win->segment_size);
}
