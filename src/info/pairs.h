/* Keys with values, in the order of their first setting. Every operation on one pair takes at most
 * logarithmic time. A zeroed Pairs is empty. The caller does the locking. */
#pragma once

#include "endpoints/base/map.h"

typedef struct {
    Map by_hash;              /* of the key */
    struct PairPlace *places; /* in order, with holes where pairs have been removed */
    int count, used, capacity;
} Pairs;

/* The key's value, or NULL. */
const char *pairs_find(const Pairs *pairs, const char *key);

/* The key of an index below `count`, and the value that belongs to a key from there. */
const char *pairs_key(const Pairs *pairs, int index);
const char *pairs_value_of(const char *key);

/* Keeps at most `length_max` characters of the value. Fails only without memory, and changes nothing then. */
bool pairs_set(Pairs *pairs, const char *key, const char *value, size_t length_max);

/* Returns whether the key was there. */
bool pairs_remove(Pairs *pairs, const char *key);
void pairs_clear(Pairs *pairs);
