#include "src/launcher/mapping.h"

#include "endpoints/base/memory.h"

#include <string.h>

enum { MAPPING_NUMBER_MAX = 1 << 24, MAPPING_DEPTH_MAX = 8 };

static bool skip(const char **text, const char *expected)
{
    *text += strspn(*text, " ");
    if (strncmp(*text, expected, strlen(expected)) != 0)
        return false;
    *text += strlen(expected);
    return true;
}

static bool take_number(const char **text, int least, int *number)
{
    char *end;
    const long value = strtol(*text, &end, 10);
    if (end == *text || value < least || value > MAPPING_NUMBER_MAX)
        return false;
    *text = end;
    *number = (int)value;
    return true;
}

static bool places_all(const PmiMapping *mapping)
{
    return mapping->period >= mapping->size;
}

/* It waits for memory, since a rank that did without the mapping would be alone in exchanging host names. */
static void add_block(PmiMapping *mapping, struct PmiBlock block)
{
    if (places_all(mapping))
        return;
    if (mapping->count == mapping->capacity) {
        mapping->capacity = 2 * mapping->count + 1;
        mapping->blocks = memory_resize_or_wait(mapping->blocks, mapping->capacity * sizeof block);
    }
    block.start = (int)mapping->period;
    mapping->blocks[mapping->count++] = block;
    mapping->period += (long long)block.hosts * block.ranks;
}

static bool take_block(const char **text, PmiMapping *mapping)
{
    struct PmiBlock block = {.hosts = 1, .ranks = 1};
    const bool good = skip(text, "(") ? take_number(text, 0, &block.first) && skip(text, ",") &&
                                            take_number(text, 1, &block.hosts) && skip(text, ",") &&
                                            take_number(text, 1, &block.ranks) && skip(text, ")")
                                      : take_number(text, 0, &block.first);
    if (good)
        add_block(mapping, block);
    return good;
}

/* What follows the bracket that closes the blocks from `first` on. */
static bool take_repeats(const char **text, PmiMapping *mapping, size_t first)
{
    int times;
    if (!skip(text, "x") || !take_number(text, 1, &times))
        return false;
    for (const size_t end = mapping->count; times > 1 && !places_all(mapping); times--)
        for (size_t i = first; i < end; i++)
            add_block(mapping, mapping->blocks[i]);
    return true;
}

bool pmi_mapping_parse(const char *text, int size, PmiMapping *mapping)
{
    size_t opened_at[MAPPING_DEPTH_MAX], depth = 0;
    mapping->size = size;
    mapping->period = 0;
    mapping->count = 0;
    if (!skip(&text, "(vector"))
        return false;
    while (skip(&text, ",")) {
        while (depth < MAPPING_DEPTH_MAX && skip(&text, "["))
            opened_at[depth++] = mapping->count;
        if (!take_block(&text, mapping))
            return false;
        while (depth > 0 && skip(&text, "]"))
            if (!take_repeats(&text, mapping, opened_at[--depth]))
                return false;
    }
    return mapping->count > 0 && depth == 0 && skip(&text, ")") && !*text;
}

int pmi_mapping_host(const PmiMapping *mapping, int rank)
{
    const int place = (int)(rank % mapping->period);
    const struct PmiBlock *block = mapping->blocks;
    for (size_t left = mapping->count; left > 1; left -= left / 2)
        if (block[left / 2].start <= place)
            block += left / 2;
    return block->first + (place - block->start) / block->ranks;
}

int pmi_mapping_count(const PmiMapping *mapping, int host)
{
    const long long rounds = mapping->size / mapping->period, remainder = mapping->size % mapping->period;
    long long count = 0;
    for (size_t i = 0; i < mapping->count; i++) {
        const struct PmiBlock *block = &mapping->blocks[i];
        if (host < block->first || host - block->first >= block->hosts)
            continue;
        const long long last_round =
            remainder - block->start - (long long)(host - block->first) * block->ranks;
        count += rounds * block->ranks;
        if (last_round > 0)
            count += last_round < block->ranks ? last_round : block->ranks;
    }
    return (int)count;
}
