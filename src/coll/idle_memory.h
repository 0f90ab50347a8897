/* Gives the kernel the memory that collectives have stopped using: heap that schedules have freed, and the
 * slices of shared buffers. It waits for a whole period of tidying without use, so a program that keeps
 * calling long collectives takes no page faults. Any thread may enter. */
#pragma once

#include "endpoints/base/list.h"

struct SharedBuffer;

/* For the heap blocks of schedules. They write a shared line only once a thread has freed much more than it
 * has taken since. */
void idle_memory_note_taken(size_t bytes);
void idle_memory_note_freed(size_t bytes);

typedef enum { SLICES_EMPTY, SLICES_IN_USE, SLICES_USED, SLICES_IDLE } SlicesState;

/* Of what this member has written to slices and shares. Zeroed: nothing. */
typedef struct {
    _Atomic SlicesState state;
    _Atomic uint64_t last_step; /* in which any member may read it */
    ListLink link;              /* in the list of those that are not empty, under its lock */
} SlicesUse;

/* Round the steps in which this member writes slices or shares, and others read that. */
void idle_memory_enter_slices(struct SharedBuffer *shared);
void idle_memory_leave_slices(struct SharedBuffer *shared);

/* Before a shared buffer is unmapped. The member still counts as a user, since others may be reading. */
void idle_memory_forget_slices(struct SharedBuffer *shared);

/* Puts private zeroed pages where the shared buffer is mapped, at a time when no thread is tidying it. */
void idle_memory_replace_mapping(struct SharedBuffer *shared);
