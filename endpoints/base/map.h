/* A hash table from 64-bit keys to pointers. A zeroed Map is empty. The caller does the locking. */
#pragma once

#include "locks/compiler.h"

typedef struct {
    uint64_t key;
    void *value; /* NULL in an empty slot */
} MapSlot;

typedef struct {
    MapSlot *slots; /* to visit every entry, look at the first `capacity` of these */
    uint32_t capacity, count;
} Map;

void *map_find(const Map *map, uint64_t key);

/* Adds or replaces. `value` is not NULL. Fails only without memory. */
bool map_put(Map *map, uint64_t key, void *value);
void map_put_or_wait(Map *map, uint64_t key, void *value);

/* Returns the value that was there, or NULL. It may move the others, and shrink the map. */
void *map_remove(Map *map, uint64_t key);
void map_clear(Map *map);
