/* The ABIs that a program may be built for, known by the names of the libraries that it needs. The library,
 * mpiexec and the guard for Open MPI share this. */
#pragma once

#include <stdbool.h>

typedef enum { ABI_NONE, ABI_STANDARD, ABI_MPICH, ABI_OPEN_MPI } Abi;

/* Has the bit 1 << abi for each member. ABI_NONE is never one. */
typedef unsigned AbiSet;

/* `file` is a soname, or the name or path of a library's file. */
Abi abi_of_library(const char *file);

/* The word for --abi and for PMI, and back. An unknown word gives ABI_NONE. */
const char *abi_name(Abi abi);
Abi abi_named(const char *name);

/* For messages: "MPICH's ABI". */
const char *abi_title(Abi abi);

void abi_set_add(AbiSet *set, Abi abi);
bool abi_set_has(AbiSet set, Abi abi);

/* ABI_NONE if the set is empty. */
Abi abi_set_first(AbiSet set);

#define ABI_OPEN_MPI_REMEDY "rebuild it with Strand's mpicc, or start it with Open MPI's mpiexec"
