/* Predefined objects that only MPICH's ABI has names for. The standard ABI assigns none of these values, and
 * mpi.h does not publish them. */
#pragma once

#include <mpi.h>

#define MPIX_C_FLOAT16 ((MPI_Datatype)0x2fc)
#define MPIX_BFLOAT16 ((MPI_Datatype)0x2fd)

/* Types with no data and no bounds. libmpi.so.12 gives them their meaning in a structure. */
#define MPI_LB ((MPI_Datatype)0x2fe)
#define MPI_UB ((MPI_Datatype)0x2ff)
