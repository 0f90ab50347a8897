/* Checks of the library's own structures, which builds with assertions run where a structure is reorganised.
 * Bad input never reaches one. */
#pragma once

#include "endpoints/base/result.h"

#ifdef NDEBUG
enum { VALIDATING = false };
#else
enum { VALIDATING = true };
#endif

static ALWAYS_INLINE void validate_that(bool holds, const char *condition, const char *file, int line)
{
    if (VALIDATING && !holds)
        result_fatal("internal error: %s does not hold at %s:%d", condition, file, line);
}

#define VALIDATE(condition) validate_that(condition, #condition, __FILE__, __LINE__)
