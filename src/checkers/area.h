/* A buffer of the program's that an MPI call uses, and what the checkers are told of it. For hidden threads
 * (endpoints/base/checker.h). */
#pragma once

#include "src/datatype/datatype.h"

typedef enum {
    AREA_READ = 1,
    AREA_WRITTEN = 2,
    AREA_AS_RECEIVED = 4, /* only as far as the status says, and so not at the start */
    AREA_LEFT_EARLY = 8,  /* another thread may know that it is free before the operation ends */
    AREA_LOCAL = 16       /* its bytes stay in the process */
} AreaFlags;

/* Packed bytes [offset, offset + size) of the elements at `base`. */
typedef struct {
    uintptr_t base;
    Datatype *type;
    int64_t offset, size;
    unsigned flags;
} Area;

/* Shows ThreadSanitizer a read or a write of it by that function. */
void area_access(const Area *area, const void *function);

/* Has Memcheck take the bytes that are to be sent as defined. No undefined byte then reaches a system call,
 * or shared memory, where the mark would outlast another process's write.
 *
 * `owner` names the operation. At its end it has the bytes marked as they were, if it may `restore` them and
 * no other has used them meanwhile. The area's type lasts until then. */
void area_define(const Area *area, uint64_t owner);
void areas_end_defining(uint64_t owner, bool restore);
