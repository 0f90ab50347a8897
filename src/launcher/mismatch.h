/* Ends a process that was built for one ABI and started for another, before a handle of the one reaches the
 * functions of the other. It needs only the C library and no set-up, so it also serves libmpi.so.12 and the
 * guard for Open MPI. Any thread may enter. */
#pragma once

#include "src/launcher/abi.h"

/* The ABIs of the MPI libraries that the loaded objects name. What those libraries name does not count. */
AbiSet mismatch_abis_needed(void);

/* Returns unless the process's MPI calls go to the library of an ABI that none of its objects is built for.
 */
void mismatch_check(void);

/* Our mpiexec says why, once for the job. Under any other launcher the process does. */
_Noreturn void mismatch_refuse(Abi built);

/* Whether our mpiexec is at the other end. Its variables alone could have come through another launcher. */
bool mismatch_is_own_mpiexec(int socket);
