/* Waiting until other processes have read what this one has sent them, so that its exit takes no message with
 * it. They need only to poll, or to have a helper thread. Call with no lock held. */
#pragma once

#include "src/comm/comm.h"

/* For the communicator's processes of other jobs. */
void delivery_await_comm(const Comm *comm);

/* For all processes of other jobs, and with `own_job` for this job's too. With `leaving` they are told that
 * this process may exit, unless it is heard from again. */
void delivery_await_all(bool own_job, bool leaving);
