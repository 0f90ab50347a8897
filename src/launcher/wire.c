/* Parsers for the text of PMI-1. Any thread may call them. */
#include "src/launcher/wire.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAPPING_NUMBER_MAX = 1 << 24, MAPPING_DEPTH_MAX = 8 };

bool pmi_parse(char *line, size_t length, PmiMessage *message)
{
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)line[i] < ' ')
            return false;
    line[length] = '\0';

    char *rest;
    const char *first = strtok_r(line, " ", &rest);
    if (!first || strncmp(first, "cmd=", 4) != 0 || !first[4])
        return false;
    message->command = first + 4;
    message->count = 0;
    for (char *word; (word = strtok_r(NULL, " ", &rest));) {
        char *equals = strchr(word, '=');
        if (!equals)
            continue; /* some implementations end a line with a sentence */
        if (message->count == PMI_FIELDS_MAX)
            return false;
        *equals = '\0';
        message->fields[message->count].key = word;
        message->fields[message->count++].value = equals + 1;
    }
    return true;
}

char *pmi_field(const PmiMessage *message, const char *key)
{
    for (int i = 0; i < message->count; i++)
        if (strcmp(message->fields[i].key, key) == 0)
            return message->fields[i].value;
    return NULL;
}

bool pmi_number(const char *text, int least, int most, int *number)
{
    if (!text)
        return false;
    char *end;
    const long long value = strtoll(text, &end, 10);
    if (end == text || end[strspn(end, " \t\r\n")] || value < least || value > most)
        return false;
    *number = (int)value;
    return true;
}

bool pmi_job_id(const char *text, uint64_t *id)
{
    if (!text || !isxdigit((unsigned char)*text))
        return false;
    char *end;
    *id = strtoull(text, &end, 16);
    return !*end;
}

size_t pmi_escape(char *escaped, const char *text)
{
    size_t length = 0;
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
        if (*byte <= ' ' || *byte > '~' || strchr("%=;,\\", *byte))
            length += sprintf(escaped + length, "%%%02x", *byte);
        else
            escaped[length++] = (char)*byte;
    }
    escaped[length] = '\0';
    return length;
}

bool pmi_unescape(char *text)
{
    char *to = text;
    for (const char *from = text; *from; to++) {
        if (*from != '%') {
            *to = *from++;
            continue;
        }
        if (!isxdigit((unsigned char)from[1]) || !isxdigit((unsigned char)from[2]))
            return false;
        *to = (char)strtol((char[]){from[1], from[2], '\0'}, NULL, 16);
        if (!*to)
            return false;
        from += 3;
    }
    *to = '\0';
    return true;
}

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

static bool add_block(PmiMapping *mapping, struct PmiBlock block)
{
    if (mapping->count == PMI_BLOCKS_MAX)
        return false;
    mapping->blocks[mapping->count++] = block;
    mapping->period += (long long)block.hosts * block.ranks;
    return true;
}

static bool take_block(const char **text, PmiMapping *mapping)
{
    struct PmiBlock block = {.hosts = 1, .ranks = 1};
    if (!skip(text, "("))
        return take_number(text, 0, &block.first) && add_block(mapping, block);
    return take_number(text, 0, &block.first) && skip(text, ",") && take_number(text, 1, &block.hosts) &&
           skip(text, ",") && take_number(text, 1, &block.ranks) && skip(text, ")") &&
           add_block(mapping, block);
}

/* What follows the bracket that closes the blocks from `first` on. */
static bool take_repeats(const char **text, PmiMapping *mapping, int first)
{
    int times;
    bool good = skip(text, "x") && take_number(text, 1, &times);
    for (const int end = mapping->count; good && times > 1; times--)
        for (int i = first; good && i < end; i++)
            good = add_block(mapping, mapping->blocks[i]);
    return good;
}

bool pmi_mapping_parse(const char *text, PmiMapping *mapping)
{
    int opened_at[MAPPING_DEPTH_MAX], depth = 0;
    mapping->count = 0;
    mapping->period = 0;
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
    long long place = rank % mapping->period;
    for (const struct PmiBlock *block = mapping->blocks;; block++) {
        const long long span = (long long)block->hosts * block->ranks;
        if (place < span)
            return block->first + (int)(place / block->ranks);
        place -= span;
    }
}

int pmi_mapping_count(const PmiMapping *mapping, int host, int size)
{
    const long long rounds = size / mapping->period, remainder = size % mapping->period;
    long long count = 0, start = 0;
    for (int i = 0; i < mapping->count; i++) {
        const struct PmiBlock *block = &mapping->blocks[i];
        if (host >= block->first && host - block->first < block->hosts) {
            const long long last_round = remainder - start - (long long)(host - block->first) * block->ranks;
            count += rounds * block->ranks;
            if (last_round > 0)
                count += last_round < block->ranks ? last_round : block->ranks;
        }
        start += (long long)block->hosts * block->ranks;
    }
    return (int)count;
}
