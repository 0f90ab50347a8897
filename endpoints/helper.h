/* The helper thread, one a process, which serves endpoints while the program computes or sleeps. */
#pragma once

#include "endpoints/base/result.h"

/* Turns locking on and starts the thread, unless it runs. Call with no lock held. */
Result helper_start(void);
void helper_stop(void);
