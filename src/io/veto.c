/* A writer counts itself and then reads the state. A lift changes the state and then reads the count. Both
 * are sequentially consistent, so no veto ends under a write that relies on it.
 *
 * Idle vetoes are lifted by a thread that lives only while some veto is placed. */
#include "src/io/veto.h"

#include "endpoints/base/thread.h"
#include "src/io/range_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>

enum { STACK_BYTES = 64 * 1024, TICK_NANOSECONDS = 10000000 };

/* The ticks that an idle veto lasts. Where each lock is a request to a server, it is placed anew more seldom.
 */
enum { TICKS_LOCAL = 1, TICKS_NETWORKED = 25 };

/* After the images of range_lock.c. */
static const FileRange veto_byte = {2 * RANGE_LOCK_FILE_END, 2 * RANGE_LOCK_FILE_END + 1};

/* Guards these, and all changes of a state. It is a plain one, since the library's locks may be off. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static List placed;
static bool ticking;

static void lift_locked(Veto *veto)
{
    const VetoState state = atomic_exchange(&veto->state, VETO_NONE);
    if (state == VETO_NONE)
        return;
    if (atomic_load(&veto->writers) > 0) {
        atomic_store(&veto->state, state);
        return;
    }
    range_lock_set(veto->descriptor, veto_byte, F_UNLCK);
    list_remove(&veto->link);
}

static void *lift_idle_vetoes(UNUSED void *argument)
{
    for (bool more = true; more;) {
        nanosleep(&(struct timespec){0, TICK_NANOSECONDS}, NULL);
        pthread_mutex_lock(&mutex);
        for (ListLink *link = placed.first; link; link = link->next) {
            Veto *veto = CONTAINER_OF(link, Veto, link);
            if (atomic_fetch_add(&veto->idle_ticks, 1) >= veto->ticks_most)
                lift_locked(veto);
        }
        more = ticking = placed.first;
        pthread_mutex_unlock(&mutex);
    }
    return NULL;
}

static bool start_ticking_locked(void)
{
    pthread_t thread;
    if (!ticking && thread_start(&thread, THREAD_PREFIX "veto", lift_idle_vetoes, STACK_BYTES) == 0) {
        pthread_detach(thread);
        ticking = true;
    }
    return ticking;
}

static VetoState place_locked(Veto *veto, int descriptor, bool networked)
{
    const VetoState state = atomic_load(&veto->state);
    if (state == VETO_NONE) {
        if (!start_ticking_locked())
            return VETO_NONE;
        const int number = range_lock_set(descriptor, veto_byte, F_RDLCK);
        if (number == EAGAIN)
            return VETO_NONE;
        veto->descriptor = descriptor;
        veto->ticks_most = networked ? TICKS_NETWORKED : TICKS_LOCAL;
        list_push(&placed, &veto->link);
        if (number) /* where locks are refused, nobody sieves */
            return VETO_IN_FORCE;
    }
    return state == VETO_IN_FORCE ||
                   range_lock_is_free(descriptor, (FileRange){0, RANGE_LOCK_FILE_END}, F_RDLCK)
               ? VETO_IN_FORCE
               : VETO_PLACED;
}

bool veto_enter(Veto *veto, int descriptor, bool networked)
{
    atomic_fetch_add(&veto->writers, 1);
    if (atomic_load(&veto->state) == VETO_IN_FORCE)
        return true;
    pthread_mutex_lock(&mutex);
    const VetoState state = place_locked(veto, descriptor, networked);
    atomic_store(&veto->state, state);
    pthread_mutex_unlock(&mutex);
    if (state != VETO_IN_FORCE)
        veto_leave(veto);
    return state == VETO_IN_FORCE;
}

void veto_leave(Veto *veto)
{
    atomic_store_explicit(&veto->idle_ticks, 0, memory_order_relaxed);
    atomic_fetch_sub(&veto->writers, 1);
}

void veto_lift(Veto *veto)
{
    pthread_mutex_lock(&mutex);
    lift_locked(veto);
    pthread_mutex_unlock(&mutex);
}

bool veto_found(int descriptor)
{
    return !range_lock_is_free(descriptor, veto_byte, F_WRLCK);
}
