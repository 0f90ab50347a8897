/* Gives the kernel what a burst of small blocks has left in the heap. free() alone returns only the heap's
 * top, so one block that outlives a burst would keep all of it resident.
 *
 * Owners of blocks that can come in great numbers report them in one of two ways. Both write a shared line,
 * so they are not for each message. Any thread may call these at any time. */
#pragma once

#include "locks/compiler.h"

/* For an owner that knows when a burst is over: it has given so much back to malloc. A later poll trims. */
void memory_note_freed(size_t bytes);

/* For one that does not: roughly how many bytes it has just taken or freed. When those add up to a fall after
 * a burst, freeing trims at once, since no poll need follow. */
void heap_note_taken(size_t bytes);
void heap_note_freed(size_t bytes);

/* What may have been noted before a poll trims the heap: soon, and at the next tidying. */
enum { HEAP_KEPT_BYTES = 32 << 20, HEAP_IDLE_BYTES = 4 << 20 };

/* Gives the heap's free pages to the kernel if so much has been noted. Returns true if it has put that off.
 */
bool memory_trim_heap(size_t least);
