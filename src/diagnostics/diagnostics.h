/* What the library tells users about their program: hang reports, backtraces, and the account at the end. */
#pragma once

#include <stdbool.h>

/* Part of start-up, before any peer can send. */
void diagnostics_start(void);

/* Set from the last finalisation until MPI starts again. Meanwhile this rank takes no part in hang
 * reports. */
void diagnostics_rest(bool resting);

/* This rank has finished. Prints the account if STRAND_REPORT asks for it. */
void diagnostics_finish(void);
