/* What a process does about its standard streams, and about the programs that it may start. */
#pragma once

/* First in start-up. Part of it has been done when the library was loaded, if the process is an MPI program. */
void arrival_complete(void);
