/* Keeps the accumulates of a process in order at a target, without sending all threads down one stream. */
#pragma once

#include "src/rma/stream.h"

/* The stream for an accumulate on bytes [low, high) of an open target. It may wait. */
Stream *ordering_choose(Target *target, uint64_t low, uint64_t high);

/* Follows once all the steps of that accumulate have been added. It may wait. */
void ordering_confirm(Target *target, Stream *stream);

/* For an accumulate that takes no stream: waits for those that it may not pass. */
void ordering_flush_before(Target *target, uint64_t low, uint64_t high);

/* No accumulate is under way, or none that a later one could pass. The window's lock is held. */
void ordering_end_epoch_locked(Target *target);
