/* What every file of MPI entry points includes. */
#pragma once

#include "src/core/error.h"
#include "src/core/object.h"
#include "src/core/pin.h"

#include <mpi.h>

/* Follows the definition of PMPI_x, and makes MPI_x a weak name for it: MPI_ALIAS(MPI_Send); */
#define MPI_ALIAS(name) extern __typeof__(P##name) name __attribute__((weak, alias("P" #name)))
