/* Accesses that the network carries out itself. */
#pragma once

#include "src/rma/access.h"

/* Registers this rank's memory, if the network can reach it. */
void native_register(Win *win);

/* Whether this rank could use the network's atomics for the window, and they pay. The last two are over all
 * ranks. */
bool native_atomics_suit(Win *win, int64_t largest_size, int64_t most_neighbours);

/* Whether the access is one for the network, if native_open agrees. */
bool native_suits(const Access *access);

/* Whether the network can reach a ready target. The first call asks the target for its key, and waits. */
bool native_open(Target *target);

int native_access(const Access *access);
