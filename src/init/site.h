/* What the process finds around itself at start-up: its launcher, and the processors that it may use. */
#pragma once

#include <stdbool.h>

/* The nearest ancestor that has started this host's ranks, past any wrapper of one rank. 0 if there is none,
 * or if it is outside this process's namespace. */
int site_launcher_pid(void);

/* By affinity and by the cgroup's quota. */
int site_own_processors(void);

/* Whether so many ranks outnumber the processors that the job has on this host. */
bool site_is_crowded(int ranks, int launcher_pid);
