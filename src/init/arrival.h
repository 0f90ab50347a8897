/* What a process does about its standard streams, and about the programs that it may start. */
#pragma once

/* First in start-up. In an MPI program, part of it was done when the library was loaded. */
void arrival_complete(void);
