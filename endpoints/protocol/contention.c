/* A table of fixed size. A newcomer wears down the rarer of the two that are in its places, and then replaces
 * it. */
#include "endpoints/protocol/contention.h"

void (*contention_name_context)(const Context *context, char *text, size_t size);

static Lock lock;
static Contention table[CONTENTIONS_MAX];

static Contention *place_of_locked(uint64_t context, ContentionKind kind, int tag, bool *found)
{
    lock_assert_held(&lock);
    const uint64_t hash = (context * 31 + (uint64_t)(uint32_t)tag * 4 + kind) * 0x9e3779b97f4a7c15U;
    Contention *places[] = {&table[(hash >> 32) % CONTENTIONS_MAX], &table[(hash >> 48) % CONTENTIONS_MAX]};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        *found = places[i]->count && places[i]->context == context && places[i]->kind == kind &&
                 places[i]->tag == tag;
        if (*found)
            return places[i];
    }
    return places[places[1]->count < places[0]->count];
}

/* The name is taken now, since the communicator may be freed before the report. Rare ones need none. */
NOINLINE void contention_note(const Context *context, ContentionKind kind, int tag)
{
    enum { NAMED_AT = 16 };
    if (LIKELY(!contention_name_context) || !context->of_program)
        return;
    bool found;
    lock_acquire(&lock, LOCK_LEAF);
    Contention *place = place_of_locked(context->id, kind, tag, &found);
    if (!found && place->count)
        place->count--;
    if (!place->count)
        *place = (Contention){.context = context->id, .kind = kind, .tag = tag};
    const bool unnamed = (found || !place->count) && ++place->count == NAMED_AT && !*place->name;
    lock_release(&lock);
    char name[CONTENTION_NAME_MAX];
    if (!unnamed)
        return;
    contention_name_context(context, name, sizeof name);
    lock_acquire(&lock, LOCK_LEAF);
    place = place_of_locked(context->id, kind, tag, &found);
    if (found)
        memcpy(place->name, name, sizeof name);
    lock_release(&lock);
}

unsigned contentions_read(Contention *found, unsigned most)
{
    unsigned count = 0;
    lock_acquire(&lock, LOCK_LEAF);
    for (const Contention *one = table; one < table + CONTENTIONS_MAX; one++) {
        unsigned place = count;
        while (place && found[place - 1].count < one->count)
            place--;
        if (!*one->name || place == most)
            continue;
        count += count < most;
        memmove(&found[place + 1], &found[place], (count - 1 - place) * sizeof *found);
        found[place] = *one;
    }
    lock_release(&lock);
    return count;
}
