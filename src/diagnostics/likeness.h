/* Which threads count as alike in a hang report, and one text for what they wait for. Texts are compared word
 * by word, so those who describe calls need not know of this. */
#pragma once

#include "src/diagnostics/snapshot.h"

/* What may differ between threads that are at the same place. */
typedef enum { DIFFER_NOT, DIFFER_IN_RANKS, DIFFER_IN_NUMBERS, DIFFER_IN_TEXT } Leeway;

/* An order, in which 0 means alike. */
int states_compare(const ThreadState *a, const ThreadState *b, Leeway leeway);

/* For states that are alike with DIFFER_IN_NUMBERS, in the order of their ranks. Where they differ in a
 * number, it says so in braces: {own + 1}, {3,0,1}, {5 or 6} or {0 to 63}. */
void states_common_text(const ThreadState *const *states, int count, int job_size, char *text, size_t size);
