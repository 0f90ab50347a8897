/* The target's end of streams (format.h), and its lock in a window that is not on one node. */
#pragma once

#include "src/rma/format.h"
#include "src/rma/window.h"

typedef struct Service Service;

/* NULL without memory. */
Service *service_new(const Win *win);
void service_free(Service *service);

/* For the packet's handler, which lends FETCHED_MAX bytes of `scratch`. Returns false for a batch that makes
 * no sense. */
bool service_receive(Win *win, const Batch *batch, size_t size, char *scratch);

/* The same for GATE_SUSPEND and GATE_RESUME. */
void service_suspend(Win *win, const Address *packet);
bool service_resume(Win *win, const Address *packet, char *scratch);
