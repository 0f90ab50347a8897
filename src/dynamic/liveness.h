/* Liveness monitors notice the death of a connected job that another launcher started. Any thread may call
 * these. */
#pragma once

#include "src/comm/comm.h"

/* Takes the socket between the roots. If its other end closes without a farewell, this job ends. */
void liveness_watch(int fd, const Comm *comm);

/* Says farewell on the socket of the communicator with that context, if this process has it. */
void liveness_unwatch(uint64_t context);
void liveness_unwatch_all(void);
