/* A hash table finds a key. The places keep the order, and form a Fenwick tree that counts the pairs among
 * them, so that the nth pair is found in spite of holes. They are packed when they run out or are mostly
 * holes. */
#include "src/info/pairs.h"

#include "endpoints/base/memory.h"

#include <limits.h>
#include <string.h>

enum { PLACES_MIN = 4 };

typedef struct Pair {
    struct Pair *same_hash;
    int place, bytes;
    char text[]; /* the key and then the value, both terminated */
} Pair;

typedef struct PairPlace {
    Pair *pair;
    int sum; /* of the pairs in the span_of this place that ends with it */
} PairPlace;

static int span_of(int place)
{
    return (place + 1) & -(place + 1);
}

/* FNV-1a. */
static uint64_t hash_of(const char *key)
{
    uint64_t hash = 0xcbf29ce484222325U;
    for (; *key; key++)
        hash = (hash ^ (unsigned char)*key) * 0x100000001b3U;
    return hash;
}

static Pair *find(const Pairs *pairs, const char *key)
{
    Pair *pair = map_find(&pairs->by_hash, hash_of(key));
    while (pair && strcmp(pair->text, key) != 0)
        pair = pair->same_hash;
    return pair;
}

const char *pairs_value_of(const char *key)
{
    return key + strlen(key) + 1;
}

const char *pairs_find(const Pairs *pairs, const char *key)
{
    const Pair *pair = find(pairs, key);
    return pair ? pairs_value_of(pair->text) : NULL;
}

const char *pairs_key(const Pairs *pairs, int index)
{
    if (pairs->used == pairs->count)
        return pairs->places[index].pair->text;
    int place = 0;
    for (int span = pairs->capacity / 2; span; span /= 2) {
        const int sum = pairs->places[place + span - 1].sum;
        if (sum <= index) {
            place += span;
            index -= sum;
        }
    }
    return pairs->places[place].pair->text;
}

static void recount(Pairs *pairs, int place, int change)
{
    pairs->count += change;
    for (; place < pairs->capacity; place += span_of(place))
        pairs->places[place].sum += change;
}

static void append(Pairs *pairs, Pair *pair)
{
    pair->place = pairs->used++;
    pairs->places[pair->place].pair = pair;
    recount(pairs, pair->place, 1);
}

/* Moves the pairs to a power of two of places, of which they fill at most half. */
static bool pack(Pairs *pairs)
{
    if (pairs->count > INT_MAX / 4)
        return false;
    Pairs packed = {.by_hash = pairs->by_hash, .capacity = PLACES_MIN};
    while (packed.capacity < 2 * pairs->count)
        packed.capacity *= 2;
    packed.places = memory_zeroed(packed.capacity, sizeof *packed.places);
    if (!packed.places)
        return false;
    for (int place = 0; place < pairs->used; place++)
        if (pairs->places[place].pair)
            append(&packed, pairs->places[place].pair);
    free(pairs->places);
    *pairs = packed;
    return true;
}

static Pair *pair_new(const char *key, const char *value, size_t length_max)
{
    const size_t key_size = strlen(key) + 1, length = strnlen(value, length_max);
    const size_t bytes = sizeof(Pair) + key_size + length + 1;
    Pair *pair = memory_alloc(bytes);
    if (!pair)
        return NULL;
    heap_note_taken(bytes);
    pair->bytes = (int)bytes;
    memcpy(pair->text, key, key_size);
    memcpy(pair->text + key_size, value, length);
    pair->text[key_size + length] = '\0';
    return pair;
}

static void pair_free(Pair *pair)
{
    const size_t bytes = pair->bytes;
    free(pair);
    heap_note_freed(bytes);
}

static void unhash(Pairs *pairs, const Pair *pair)
{
    const uint64_t hash = hash_of(pair->text);
    Pair *first = map_find(&pairs->by_hash, hash), **link = &first;
    while (*link != pair)
        link = &(*link)->same_hash;
    *link = pair->same_hash;
    if (first)
        map_put_or_wait(&pairs->by_hash, hash, first); /* which replaces, and so needs no memory */
    else
        map_remove(&pairs->by_hash, hash);
}

bool pairs_set(Pairs *pairs, const char *key, const char *value, size_t length_max)
{
    Pair *old = find(pairs, key);
    if (!old && pairs->used == pairs->capacity && !pack(pairs))
        return false;
    Pair *pair = pair_new(key, value, length_max);
    if (!pair)
        return false;
    const uint64_t hash = hash_of(key);
    pair->same_hash = map_find(&pairs->by_hash, hash);
    if (!map_put(&pairs->by_hash, hash, pair)) {
        pair_free(pair);
        return false;
    }
    if (!old) {
        append(pairs, pair);
        return true;
    }
    pair->place = old->place;
    pairs->places[pair->place].pair = pair;
    unhash(pairs, old);
    pair_free(old);
    return true;
}

bool pairs_remove(Pairs *pairs, const char *key)
{
    Pair *pair = find(pairs, key);
    if (!pair)
        return false;
    unhash(pairs, pair);
    pairs->places[pair->place].pair = NULL;
    recount(pairs, pair->place, -1);
    pair_free(pair);
    if (!pairs->count)
        pairs_clear(pairs);
    else if (pairs->count < pairs->capacity / 8)
        pack(pairs); /* without memory they stay as they are */
    return true;
}

void pairs_clear(Pairs *pairs)
{
    map_clear(&pairs->by_hash);
    for (int place = 0; place < pairs->used; place++)
        if (pairs->places[place].pair)
            pair_free(pairs->places[place].pair);
    free(pairs->places);
    *pairs = (Pairs){0};
}
