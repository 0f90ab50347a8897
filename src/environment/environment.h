/* What a process can learn about where and how it runs. */
#pragma once

#include "src/info/info.h"

/* Fills MPI_INFO_ENV, or updates its thread level. */
void environment_publish(int thread_level);

/* Answers MPI_Comm_get_attr for a predefined key. Returns false for any other. */
bool environment_attribute(int keyval, void *value, int *flag);

/* Adds mpi_memory_alloc_kinds. */
void environment_put_memory_kinds(Info *info);

/* "MPI_THREAD_SINGLE" and so on; NULL for a number that is no level. */
const char *thread_level_name(int level);
