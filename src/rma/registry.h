/* The windows that packets may name, and the way from a packet to its handler. */
#pragma once

#include "src/rma/window.h"

/* From now on other ranks may send to the window. */
int registry_add(Win *win);

/* Returns once no handler is using the window. It need not have been added. */
void registry_remove(Win *win);

/* Between these two a thread counts as a handler, and may do no more than one. */
Lock *registry_enter(void);
void registry_leave(Lock *entered);

/* Returns once all handlers that were running have returned. */
void registry_await_handlers(void);

/* For tests: how many packets have taken the registry's lock. */
uint64_t registry_lookups(void);
