/* SIGTSTP to mpiexec stops the ranks too, and they go on when mpiexec does. */
#pragma once

/* In the main thread, after jobs_prepare. */
void suspend_watch(void);
