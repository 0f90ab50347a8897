/* Giving back memory that is no longer needed. The program's threads do it as they poll or wait, with no lock
 * held. Each layer adds its functions once, at start-up. They return whether a later call may find more. */
#pragma once

#include "locks/compiler.h"

typedef bool Tidier(void);

/* Called every STRAND_TIDY_MILLISECONDS, to give back what has been idle since the last call. */
void progress_add_tidier(Tidier *tidy);

/* Called soon after memory_note_excess, to give back what is idle and past the layer's bound in bytes. */
void progress_add_trimmer(Tidier *trim);

/* Makes the tidiers due. Locks may be held. */
void progress_tidy_soon(void);

/* Returns the nanoseconds for which a sleeper need not call it again, or PARK_FOREVER. */
uint64_t tidy_if_due(uint64_t now);
