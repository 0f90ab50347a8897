/* The pace of waits outside the endpoints, on a launcher or a socket, which must also keep messages moving.
 */
#pragma once

#include <stdbool.h>

enum { PAUSE_MILLISECONDS_MAX = 10, PAUSE_STEPS_PER_MILLISECOND = 8 };

/* How long to block before polling the endpoints again. It grows while they are idle. *steps starts at 0. */
static inline int pause_milliseconds(unsigned *steps, bool worked)
{
    if (worked)
        *steps = 0;
    else if (*steps < PAUSE_MILLISECONDS_MAX * PAUSE_STEPS_PER_MILLISECOND)
        *steps += *steps ? 1 : PAUSE_STEPS_PER_MILLISECOND;
    return (int)(*steps / PAUSE_STEPS_PER_MILLISECOND);
}
