/* Jobs on other hosts. mpiexec becomes a launcher that can reach them, and that starts each rank through
 * another mpiexec, which does for the one rank what the first does for the ranks of a job on its own host. */
#pragma once

#include <stdbool.h>

/* Returns if the job is to run on this host. `arguments` is all of argv. */
void hand_over_if_needed(char **arguments);

/* Whether a pattern, which may be NULL, is of one file for all ranks that the launcher writes for them. */
bool is_launchers_file(const char *pattern);

/* remote_rank.c. Takes the arguments after ORDERS_OPTION. */
_Noreturn void remote_rank_run(char **arguments);
