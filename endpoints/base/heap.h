/* Gives the kernel what a burst of small blocks has left in the heap. free() alone returns only the heap's
 * top, so one block that outlives a burst would keep all of it resident.
 *
 * Owners of blocks that can come in great numbers say roughly how many bytes they take and free. That writes
 * a shared line, and freeing may make system calls, so fast paths report whole slabs. Any thread may call
 * these at any time. */
#pragma once

#include <stddef.h>

void heap_note_taken(size_t bytes);

/* Call after free(). */
void heap_note_freed(size_t bytes);
