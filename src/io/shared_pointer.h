/* The file pointer that the ranks of a file share: a counter at rank 0 that any thread of any rank changes
 * atomically, whatever rank 0 is doing. It needs nothing of the file system. */
#pragma once

#include "src/comm/comm.h"

typedef struct {
    struct Win *window;    /* NULL for a file of one rank */
    _Atomic int64_t alone; /* the counter then */
    _Atomic bool moved;    /* this rank has changed it since the view was set */
} SharedPointer;

/* Collective. It starts at 0. Closing is allowed after opening has failed. */
int shared_pointer_open(SharedPointer *pointer, Comm *comm);
int shared_pointer_close(SharedPointer *pointer);

int shared_pointer_add(SharedPointer *pointer, int64_t amount, int64_t *before);
int shared_pointer_set(SharedPointer *pointer, int64_t value);
