/* The helper thread, one a process, which serves endpoints while the program computes or sleeps. */
#pragma once

#include "endpoints/base/result.h"

/* Turns locking on and starts the thread, unless it runs. Call with no lock held. */
Result helper_start(void);
bool helper_stop(void); /* returns whether it ran */

/* Work that the program's threads usually do first. It returns whether there has been any since its last
 * call. The helper thread calls it within a few milliseconds of each helper_remind, with no lock held. There
 * is one. */
typedef bool HelperChore(void);
void helper_set_chore(HelperChore *function);
