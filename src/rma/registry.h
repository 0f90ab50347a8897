/* The windows that packets may name, and the way from a packet to its handler. */
#pragma once

#include "src/rma/window.h"

/* From now on other ranks may send to the window. */
int registry_add(Win *win);

/* Returns once no handler is using the window. It need not have been added. */
void registry_remove(Win *win);

/* For tests: how many packets have taken the registry's lock. */
uint64_t registry_lookups(void);
