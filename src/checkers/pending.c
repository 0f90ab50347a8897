#include "src/checkers/pending.h"

#include "endpoints/base/map.h"
#include "endpoints/base/memory.h"
#include "src/core/request.h"

#include <pthread.h>
#include <stdlib.h>

/* Guarded by the mutex. Several threads may see the same part end, and only the first accesses it. */
struct Pending {
    Use use;
    MPI_Request handle;
    OrderPoint point; /* orders the calls on the request */
    int references;   /* the table's, and those of watches */
    int parts;        /* its partitions, or 1 */
    bool active;
    bool ended[]; /* for each part */
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Map by_handle;

static Pending *find_locked(MPI_Request request)
{
    return map_find(&by_handle, (uintptr_t)request);
}

/* With no lock held, since the end of a datatype may call the program. */
static void release(Pending *pending)
{
    pthread_mutex_lock(&mutex);
    const bool last = pending && --pending->references == 0;
    pthread_mutex_unlock(&mutex);
    if (last) {
        use_drop_areas(&pending->use);
        free(pending);
    }
}

void pending_add(Use *use, int result, const MPI_Request *request, bool persistent)
{
    if (result != MPI_SUCCESS || !request || !request_from(*request) || *request == request_completed()) {
        use_end(use, result);
        return;
    }
    const int parts = use->partitions > 0 && use->area_count ? use->partitions : 1;
    Pending *pending = memory_alloc_or_wait(sizeof *pending + (size_t)parts);
    *pending = (Pending){*use, *request, 0, 1, parts, !persistent};
    memset(pending->ended, 0, (size_t)parts);
    use->areas = NULL;
    checker_release(&pending->point);
    pthread_mutex_lock(&mutex);
    Pending *earlier = find_locked(*request);
    map_put_or_wait(&by_handle, (uintptr_t)*request, pending);
    pthread_mutex_unlock(&mutex);
    release(earlier);
}

static bool sends_partitions(const Use *use)
{
    return use->partitions && use->area_count && use->areas->flags & AREA_READ;
}

static Area part_of(const Pending *pending, const Area *whole, int part)
{
    Area area = *whole;
    area.size /= pending->parts;
    area.offset = area.size * part;
    return area;
}

static void start_locked(Pending *pending)
{
    checker_acquire(&pending->point);
    if (!sends_partitions(&pending->use))
        use_start(&pending->use);
    checker_release(&pending->point);
    pending->active = true;
    memset(pending->ended, 0, (size_t)pending->parts);
}

void pending_start(int count, const MPI_Request requests[])
{
    pthread_mutex_lock(&mutex);
    for (int i = 0; requests && i < count; i++) {
        Pending *pending = find_locked(requests[i]);
        if (pending)
            start_locked(pending);
    }
    pthread_mutex_unlock(&mutex);
}

void pending_ready_range(MPI_Request request, int first, int last)
{
    pthread_mutex_lock(&mutex);
    Pending *pending = find_locked(request);
    if (pending && sends_partitions(&pending->use) && first >= 0 && last < pending->parts) {
        for (int part = first; part <= last; part++) {
            const Area area = part_of(pending, pending->use.areas, part);
            use_start_area(&pending->use, &area);
        }
    }
    if (pending) {
        checker_release(&pending->point);
        use_release_points(&pending->use);
    }
    pthread_mutex_unlock(&mutex);
}

void pending_ready_list(MPI_Request request, int count, const int partitions[])
{
    for (int i = 0; partitions && i < count; i++)
        pending_ready_range(request, partitions[i], partitions[i]);
}

void pending_hasten(const MPI_Request *request)
{
    pthread_mutex_lock(&mutex);
    Pending *pending = request ? find_locked(*request) : NULL;
    if (pending)
        checker_release(&pending->point);
    pthread_mutex_unlock(&mutex);
}

static void end_parts_locked(Pending *pending, int first, int last)
{
    const Use *use = &pending->use;
    checker_acquire(&pending->point);
    for (int part = first; part <= last; part++) {
        for (size_t i = 0; !pending->ended[part] && i < use->area_count; i++) {
            const Area area = part_of(pending, &use->areas[i], part);
            use_end_area(use, &area);
        }
        pending->ended[part] = true;
    }
    checker_release(&pending->point);
    use_acquire_points(use);
}

void pending_arrived(MPI_Request request, int partition)
{
    pthread_mutex_lock(&mutex);
    Pending *pending = find_locked(request);
    if (pending) {
        const int part = partition >= 0 && partition < pending->parts ? partition : 0;
        end_parts_locked(pending, part, pending->active ? part : -1);
    }
    pthread_mutex_unlock(&mutex);
}

static void end(Pending *pending)
{
    if (!pending)
        return;
    pthread_mutex_lock(&mutex);
    end_parts_locked(pending, 0, pending->active ? pending->parts - 1 : -1);
    pending->active = false;
    areas_end_defining(pending->use.number, !pending->use.outlasts_call);
    pthread_mutex_unlock(&mutex);
}

Watch watch_open(int count, const MPI_Request requests[])
{
    if (count <= 0 || !requests)
        return (Watch){0};
    const Watch watch = {count, requests, memory_alloc_or_wait((size_t)count * sizeof(Pending *))};
    pthread_mutex_lock(&mutex);
    for (int i = 0; i < count; i++) {
        watch.found[i] = find_locked(requests[i]);
        if (watch.found[i])
            watch.found[i]->references++;
    }
    pthread_mutex_unlock(&mutex);
    return watch;
}

void watch_end_some(const Watch *watch, int count, const int indices[])
{
    for (int i = 0; i < count; i++)
        if (indices[i] >= 0 && indices[i] < watch->count)
            end(watch->found[indices[i]]);
}

void watch_end_all(const Watch *watch)
{
    for (int i = 0; i < watch->count; i++)
        end(watch->found[i]);
}

/* The caller has a reference too. */
static void forget(Pending *pending)
{
    pthread_mutex_lock(&mutex);
    if (find_locked(pending->handle) == pending) {
        map_remove(&by_handle, (uintptr_t)pending->handle);
        pending->references--;
    }
    pthread_mutex_unlock(&mutex);
}

void watch_close(const Watch *watch, bool complete)
{
    for (int i = 0; i < watch->count; i++) {
        Pending *pending = watch->found[i];
        if (pending && watch->requests[i] == MPI_REQUEST_NULL) {
            if (complete)
                end(pending);
            forget(pending);
        } else if (pending && object_from(watch->requests[i], OBJECT_HELD_REQUEST)) {
            use_acquire_points(&pending->use); /* a wait for callbacks follows them even if one has failed */
        }
        release(pending);
    }
    free(watch->found);
}
