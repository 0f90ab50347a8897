/* A directory says which endpoint owns each of some addresses. Routes and mailboxes have one while several
 * endpoints use them. An endpoint looks an address up, or claims it, under a lock of its own and with no
 * other write, so whoever replaces a directory holds the locks of them all. Entries are never removed. */
#pragma once

#include "locks/compiler.h"

typedef struct {
    _Atomic uint64_t key;   /* the complement of an address, which is not 0 */
    _Atomic uint32_t owner; /* an endpoint plus one; changed with the locks of both owners held */
    uint32_t streak;        /* uses by others since the owner's last; guarded by the owner's lock */
} DirectoryEntry;

typedef struct {
    uint32_t capacity, shift;
    uint32_t probes; /* an address that is not placed after so many finds it full */
    OWN_LINE DirectoryEntry entries[];
} Directory;

/* Those that fill are made anew, four times as large up to the most. Tags that are used once would fill any,
 * so past DIRECTORY_FOR_ANY_USE one grows only if its entries are used again. Tidiers make them small again.
 */
enum { DIRECTORY_LEAST = 128, DIRECTORY_FOR_ANY_USE = 8192, DIRECTORY_MOST = 1 << 16 };

static inline size_t directory_grown(size_t capacity)
{
    return size_max(DIRECTORY_LEAST, size_min(4 * capacity, DIRECTORY_MOST));
}

/* With room for at least so many. NULL without memory. Release it with free(). */
Directory *directory_create(size_t capacity);

/* Tags that are close together never collide, and lie in order. */
static ALWAYS_INLINE uint32_t directory_home(const Directory *directory, uint64_t address)
{
    const uint32_t tag = (uint32_t)(address >> 32);
    const uint32_t rest = ((uint32_t)address * 0x9e3779b1U + (tag >> directory->shift)) * 0x85ebca6bU;
    return (tag + (rest >> 8)) & (directory->capacity - 1);
}

/* The entry of an address. A new one gets that owner and streak. NULL if there is no room. */
DirectoryEntry *directory_claim(Directory *directory, uint64_t address, unsigned endpoint, uint32_t streak);

static ALWAYS_INLINE unsigned directory_owner(const DirectoryEntry *entry)
{
    return atomic_load_explicit(&entry->owner, memory_order_acquire) - 1;
}

static inline void directory_hand_over(DirectoryEntry *entry, unsigned endpoint, uint32_t streak)
{
    entry->streak = streak;
    atomic_store_explicit(&entry->owner, endpoint + 1, memory_order_release);
}

/* True if the endpoint owns the address unchallenged. False may also mean that it takes a search to tell. */
static ALWAYS_INLINE bool directory_surely_owns(const Directory *directory, uint64_t address,
                                                unsigned endpoint)
{
    const DirectoryEntry *entry = &directory->entries[directory_home(directory, address)];
    return atomic_load_explicit(&entry->key, memory_order_relaxed) == ~address &&
           directory_owner(entry) == endpoint && !entry->streak;
}
