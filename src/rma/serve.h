/* The target's end of streams (wire.h), and its lock in a window that is not on one node. */
#pragma once

#include "src/rma/window.h"
#include "src/rma/wire.h"

typedef struct Service Service;

/* NULL without memory. */
Service *service_new(void);
void service_free(Service *service);

/* For the packet's handler. Returns false for a batch that makes no sense. */
bool service_receive(Win *win, unsigned endpoint, const Batch *batch, size_t size);
