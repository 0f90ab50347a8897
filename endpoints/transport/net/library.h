/* Loading a network's library, which only jobs that need the network pay for. One thread at a time. */
#pragma once

#include "endpoints/base/result.h"

typedef struct {
    const char *name;
    void *slot; /* the address of a function pointer */
} LibrarySymbol;

/* The library stays loaded. */
Result library_load(const char *file, const LibrarySymbol *symbols, size_t count);

/* These libraries take some settings only from the environment. Changes last until library_restore, so that
 * the program and its children see what the user set. A NULL value changes nothing. */
void library_set(const char *name, const char *value);
void library_default(const char *name, const char *value);
void library_restore(void);
