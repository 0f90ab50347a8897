/* Room for arrays that are converted: on the stack for short ones. */
#pragma once

#include "locks/compiler.h"

#include <stdlib.h>

enum { NEAR_ELEMENTS = 256 };

/* `near` if that is long enough, else an allocation or NULL. */
static ALWAYS_INLINE void *array_take(void *near, int64_t length, size_t size)
{
    return LIKELY(length <= NEAR_ELEMENTS) ? near : reallocarray(NULL, (size_t)length, size);
}

static ALWAYS_INLINE void array_give_back(void *array, const void *near)
{
    if (UNLIKELY(array != near))
        free(array);
}
