/* A hash of text, for identifiers that processes have to agree on without talking. */
#pragma once

#include <stdint.h>

/* FNV-1a, and then a mix, so that texts which differ only at the end differ in all bits. */
static inline uint64_t hash_text(const char *text)
{
    uint64_t hash = 0xcbf29ce484222325U;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3U;
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 29;
}
