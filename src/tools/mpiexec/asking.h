/* SIGUSR1 to mpiexec: it is the program's if the program takes it, and otherwise asks for a hang report. */
#pragma once

#include <sys/types.h>

/* Sends the process SIGUSR1 if it catches or awaits that. Any other gets SIGURG, which does nothing unless
 * the library is there to answer it. */
void pass_on_sigusr1(pid_t pid);
