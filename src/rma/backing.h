/* The memory of a window: one segment for each node, with a Control for each rank there, and then their
 * parts of the window unless those are private. */
#pragma once

#include "endpoints/transport/shm/segment.h"
#include "src/rma/window.h"

/* Sets the window's neighbours, controls and, if it allocates, base. Collective over `node`, which is NULL
 * for a rank that has no neighbour. If it leaves a size in `*made`, pass that to segment_close once every
 * neighbour has returned. */
int backing_open(Win *win, Comm *node, SegmentKey *made);

/* Also after a failure, or without backing_open. */
void backing_close(Win *win);
