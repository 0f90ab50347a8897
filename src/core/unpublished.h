/* Predefined objects that only MPICH's ABI has names for. The standard ABI assigns none of these values, and
 * mpi.h does not publish them. */
#pragma once

#include <mpi.h>

#define MPIX_C_FLOAT16 ((MPI_Datatype)0x2fc)
#define MPIX_BFLOAT16 ((MPI_Datatype)0x2fd)

/* Types with no data and no bounds. libmpi.so.12 gives them their meaning in a structure. */
#define MPI_LB ((MPI_Datatype)0x2fe)
#define MPI_UB ((MPI_Datatype)0x2ff)

/* Acts as MPI_ERRORS_RETURN. MPICH's C++ classes throw when they find it on the object. */
#define MPIR_ERRORS_THROW_EXCEPTIONS ((MPI_Errhandler)0x147)
