/* The variables that lead a rank's loader to the libraries of this installation. */
#pragma once

/* For --abi. Gives up if the library is not installed. */
void libraries_use_abi(void);

/* Has Open MPI load guard/open_mpi.c, in any process that mpiexec or the launcher after it starts. */
void libraries_guard_open_mpi(void);
