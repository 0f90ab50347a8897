/* A writer counts itself and then reads the state. veto_lift changes the state and then reads the count. Both
 * are sequentially consistent, so no veto ends under a write that relies on it. */
#include "src/io/veto.h"

#include "src/io/range_lock.h"

#include <errno.h>
#include <fcntl.h>

/* After the images of range_lock.c. */
static const FileRange veto_byte = {2 * RANGE_LOCK_FILE_END, 2 * RANGE_LOCK_FILE_END + 1};

/* Gives the caller the right to change the state, and what it was. */
static bool seize(Veto *veto, VetoState *state)
{
    *state = atomic_load(&veto->state);
    return *state != VETO_CHANGING && atomic_compare_exchange_strong(&veto->state, state, VETO_CHANGING);
}

static VetoState place(VetoState state, int descriptor)
{
    const int number = state == VETO_NONE ? range_lock_set(descriptor, veto_byte, F_RDLCK) : 0;
    if (number == EAGAIN)
        return VETO_NONE;
    /* Where locks are refused, nobody sieves. */
    if (number || state == VETO_IN_FORCE)
        return VETO_IN_FORCE;
    return range_lock_is_free(descriptor, (FileRange){0, RANGE_LOCK_FILE_END}, F_RDLCK) ? VETO_IN_FORCE
                                                                                        : VETO_PLACED;
}

bool veto_enter(Veto *veto, int descriptor)
{
    atomic_fetch_add(&veto->writers, 1);
    VetoState state = atomic_load(&veto->state);
    if (state == VETO_IN_FORCE)
        return true;
    if (seize(veto, &state)) {
        state = place(state, descriptor);
        atomic_store(&veto->state, state);
    }
    if (state != VETO_IN_FORCE)
        veto_leave(veto);
    return state == VETO_IN_FORCE;
}

void veto_leave(Veto *veto)
{
    atomic_fetch_sub(&veto->writers, 1);
}

void veto_lift(Veto *veto, int descriptor)
{
    VetoState state;
    if (!seize(veto, &state))
        return;
    if (state != VETO_NONE && atomic_load(&veto->writers) == 0) {
        range_lock_set(descriptor, veto_byte, F_UNLCK);
        state = VETO_NONE;
    }
    atomic_store(&veto->state, state);
}

bool veto_found(int descriptor)
{
    return !range_lock_is_free(descriptor, veto_byte, F_WRLCK);
}
