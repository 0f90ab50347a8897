/* Carries out a batch of small puts and accumulates at the origin, with one cross-memory copy each way, where
 * each of them alone would take a system call or two. Any thread may call this, with its stream's lock held.
 */
#pragma once

#include "src/rma/format.h"
#include "src/rma/target.h"

/* The steps are whole ones of STEP_PUT and STEP_ACCUMULATE inside the window of a WAY_COPY target. Sets the
 * fault if the kernel could not copy. Returns false, with nothing changed, if it denies the copies. */
bool batch_copy_across(const Target *target, const char *steps, size_t size, Fault *fault);
