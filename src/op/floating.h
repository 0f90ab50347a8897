/* Lets the helper thread reduce as the program's thread would have: with its rounding and its treatment of
 * subnormal numbers. The helper takes no signal, so it only collects exceptions, and the program raises them.
 */
#pragma once

#include <fenv.h>

typedef struct {
    femode_t mode;
    int exceptions;
} Floating;

/* Notes the calling thread's mode. */
void floating_capture(Floating *floating);

/* Round the helper's work. `own` keeps its environment meanwhile. */
void floating_enter(const Floating *floating, fenv_t *own);
void floating_leave(Floating *floating, const fenv_t *own);

/* Sets the flags of the collected exceptions in the calling thread, and takes the traps that it has enabled.
 */
void floating_raise(const Floating *floating);
