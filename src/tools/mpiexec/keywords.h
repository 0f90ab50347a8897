/* The words and numbers in the values of options. Mistakes in them end mpiexec. */
#pragma once

#include "src/tools/mpiexec/common.h"

/* Each of `names` is a word and its synonyms, with spaces between them, or NULL. Returns the index of the one
 * that `word` is, in any letter case, or else of the only one that it begins; or -1. */
int keyword_find(const char *word, const char *const *names, size_t count);

/* The same, but gives up with the choices. `what` is the option. */
int keyword_choose(const char *what, const char *word, const char *const *names, size_t count);

int number_for(const char *what, const char *text, int least);

/* Cuts text at any of the separators, and takes the spaces off each piece. Empty pieces are left out. */
Words pieces_of(const char *text, const char *separators);

/* Ends "key=value" after the key. Returns the value, or "" if there is none. */
const char *cut_value(char *text, char separator);
