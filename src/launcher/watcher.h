/* The watcher is a thread that sleeps on descriptors for those who sleep on a futex, or are outside the
 * library. It starts when it is first needed, and takes none of the library's locks. Any thread may call
 * these. */
#pragma once

#include <stdbool.h>

typedef struct Watched {
    int fd; /* that nothing else has added */
    /* Called by the watcher when the descriptor is ready, and perhaps once before. It may not block. */
    void (*ready)(struct Watched *watched);
} Watched;

/* Watches for poll's `events`, until they first come. False without a thread, a descriptor or memory. */
bool watcher_add(Watched *watched, short events);

/* `ready` is not running when this returns, and is not called again. */
void watcher_remove(const Watched *watched);

/* When nothing is watched any more. A later watcher_add starts the thread again. */
void watcher_stop(void);
