/* Parsers for the text of PMI-1. Any thread may call them. */
#include "src/launcher/wire.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

static bool needs_escape(unsigned char byte)
{
    return byte <= ' ' || byte > '~' || strchr("%=;,\\", byte);
}

size_t pmi_escape_fit(const char *text, size_t room)
{
    size_t length = 0;
    for (size_t used = 0; text[length] && (used += needs_escape(text[length]) ? 3 : 1) <= room;)
        length++;
    return length;
}

size_t pmi_escape(char *escaped, const char *text)
{
    size_t length = 0;
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
        if (needs_escape(*byte))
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
