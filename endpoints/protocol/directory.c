/* Open addressing, with entries claimed by compare-and-swap. */
#include "endpoints/protocol/directory.h"

#include "endpoints/base/memory.h"

#include <sched.h>

enum { PROBES = 12 };

Directory *directory_create(size_t capacity)
{
    uint32_t shift = 0;
    while ((size_t)1 << shift < capacity)
        shift++;
    Directory *directory = memory_lines(sizeof *directory + (sizeof(DirectoryEntry) << shift));
    if (directory) {
        directory->capacity = 1U << shift;
        directory->shift = shift;
        directory->probes = PROBES;
    }
    return directory;
}

DirectoryEntry *directory_claim(Directory *directory, uint64_t address, unsigned endpoint, uint32_t streak)
{
    const uint32_t stride = (uint32_t)(address * 0x9e3779b97f4a7c15U >> 40) | 1;
    uint32_t index = directory_home(directory, address);
    for (uint32_t left = directory->probes; left;
         left--, index = (index + stride) & (directory->capacity - 1)) {
        DirectoryEntry *entry = &directory->entries[index];
        uint64_t key = atomic_load_explicit(&entry->key, memory_order_relaxed);
        if (!key && atomic_compare_exchange_strong(&entry->key, &key, ~address)) {
            directory_hand_over(entry, endpoint, streak);
            return entry;
        }
        if (key != ~address)
            continue;
        while (UNLIKELY(!atomic_load_explicit(&entry->owner, memory_order_acquire)))
            sched_yield();
        return entry;
    }
    return NULL;
}
