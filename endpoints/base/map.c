/* Open addressing with linear probing, at most half full. */
#include "endpoints/base/map.h"

#include "endpoints/base/memory.h"

enum { KEPT_SLOTS = 1024 }; /* a map that fills and empties by turns keeps so many */

static uint32_t home_of(const Map *map, uint64_t key)
{
    return (uint32_t)((key ^ key >> 29) * 0x9e3779b97f4a7c15U >> 32) & (map->capacity - 1);
}

/* The key's slot, or the empty one where it would go. */
static MapSlot *slot_of(const Map *map, uint64_t key)
{
    uint32_t index = home_of(map, key);
    while (map->slots[index].value && map->slots[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->slots[index];
}

void *map_find(const Map *map, uint64_t key)
{
    return map->count ? slot_of(map, key)->value : NULL;
}

static bool resize(Map *map, uint32_t capacity)
{
    Map resized = {.capacity = capacity, .count = map->count};
    resized.slots = memory_lines(resized.capacity * sizeof *resized.slots);
    if (!resized.slots)
        return false;
    for (uint32_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *slot_of(&resized, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = resized;
    return true;
}

bool map_put(Map *map, uint64_t key, void *value)
{
    if (map->count >= map->capacity / 2 && !map_find(map, key) &&
        !resize(map, map->capacity ? 2 * map->capacity : 4))
        return false;
    MapSlot *slot = slot_of(map, key);
    map->count += !slot->value;
    *slot = (MapSlot){key, value};
    return true;
}

void map_put_or_wait(Map *map, uint64_t key, void *value)
{
    for (unsigned attempts = 0; !map_put(map, key, value);)
        memory_wait(&attempts);
}

void *map_remove(Map *map, uint64_t key)
{
    MapSlot *slot = map->count ? slot_of(map, key) : NULL;
    if (!slot || !slot->value)
        return NULL;
    void *value = slot->value;
    const uint32_t mask = map->capacity - 1;
    uint32_t hole = (uint32_t)(slot - map->slots);
    /* Entries that probed past the hole move back into it. */
    for (uint32_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
        if (((i - home_of(map, map->slots[i].key)) & mask) >= ((i - hole) & mask)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    }
    map->slots[hole].value = NULL;
    map->count--;
    if (UNLIKELY(map->capacity > KEPT_SLOTS && map->count < map->capacity / 16))
        resize(map, map->capacity / 4); /* without memory it stays as it is */
    return value;
}

void map_clear(Map *map)
{
    free(map->slots);
    *map = (Map){0};
}
