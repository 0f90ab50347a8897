/* The targets of a window that may have operations outstanding, so that a flush of all need not visit every
 * one that was ever used. Any thread may call these, with locks held. */
#pragma once

#include "src/rma/target.h"

enum { OUTSTANDING_PER_WORD = 64 };

static inline size_t outstanding_words(const Win *win)
{
    return ((size_t)win->size + OUTSTANDING_PER_WORD - 1) / OUTSTANDING_PER_WORD;
}

void outstanding_add(Target *target);

/* Follows the sequentially consistent store or fence that ends the target's being idle. */
static inline void outstanding_note(Target *target)
{
    if (UNLIKELY(!target->outstanding))
        outstanding_add(target);
}

/* The first of them from `rank` on, or NULL. */
Target *outstanding_from(const Win *win, int rank);

/* Whether a flush would have nothing to wait for or to report. */
bool target_is_idle(const Target *target);

void outstanding_remove_if_idle(Target *target);
