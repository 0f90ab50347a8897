/* Telling a slip in a known name from a name of another meaning. Letter case never matters. */
#pragma once

#include <stdbool.h>

enum { SPELLING_MAX = 64 }; /* a known name is shorter */

/* The fewest insertions, deletions, changes of a letter and swaps of two that turn one into the other. */
int spelling_distance(const char *typed, const char *known);

/* For names of words with '_' between them: whether `typed` is `known` but for a few letters, for the order
 * of its words, or for one word among several. */
bool spelling_is_near(const char *typed, const char *known);
