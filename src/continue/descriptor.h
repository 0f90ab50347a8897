/* The eventfd of a set, which is readable while the set has ready callbacks, or a step is left to the
 * program. It is written and read only when that changes between two tests, so a busy stream makes no system
 * call here. Any thread may enter. */
#pragma once

#include "src/continue/types.h"

/* Does nothing if it is open. Returns an MPI error code. */
int descriptor_open(CallbackSet *set);
void descriptor_close(CallbackSet *set);

/* After a callback of a set that has one has become ready, with its dispatcher's lock still held. */
void descriptor_announce(CallbackSet *set);

/* Round a test or a wait. */
void descriptor_enter(CallbackSet *set);
void descriptor_leave(CallbackSet *set);
