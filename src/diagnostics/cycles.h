/* Ranks that wait for each other. Only the reporter thread enters. */
#pragma once

#include "src/diagnostics/census.h"

/* Returns how many cycles with no rank in common it has found. `first` has room for every state, and
 * gets those of the first cycle: each waits for the next, and the last for the first. */
int cycles_find(const Census *census, const ThreadState **first, int *length);
