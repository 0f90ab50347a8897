/* What a process does to itself as a rank, or as the child of one. */
#pragma once

/* For start-up. Part of it has been done when the library was loaded, if the process is an MPI program. */
void arrival_complete(void);
