/* What a Fortran binding has stated of its logicals, for the reductions. Any thread may read or add to it. */
#pragma once

/* The sizes in bytes for which true is not 1. Each is a power of two, and so a bit. */
extern _Atomic unsigned truth_unusual_sizes;
