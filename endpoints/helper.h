/* The helper thread, one a process, which serves endpoints while the program computes or sleeps. */
#pragma once

#include "endpoints/base/result.h"

/* Starts the thread, unless it runs. It turns locking on when it first has work. */
Result helper_start(void);
bool helper_stop(void); /* returns whether it ran */

/* False where `ulimit -u` has left no thread for it. */
bool helper_runs(void);

/* Work that the program's threads usually do first. It returns whether there has been any since its last
 * call. The helper thread calls it within a few milliseconds of each helper_remind, with no lock held. There
 * is one. Setting it turns locking on, so call with no lock held. */
typedef bool HelperChore(void);
void helper_set_chore(HelperChore *function);
