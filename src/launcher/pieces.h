/* A long value goes through a PMI-1 launcher in pieces that fit its limits. Each starts with a mark, so one
 * request is enough for a short value. */
#pragma once

#include "src/launcher/launcher.h"

#include <string.h>

enum { PIECE_MORE = '+', PIECE_LAST = '.' };

/* Appends a piece to a value that has *length characters so far. RESULT_RETRY if more are to come. */
static inline Result piece_append(char value[LAUNCHER_VALUE_MAX], size_t *length, const char *piece)
{
    const bool more = piece[0] == PIECE_MORE && piece[1];
    if ((!more && piece[0] != PIECE_LAST) || *length + strlen(piece + 1) >= LAUNCHER_VALUE_MAX)
        return result_fail("a value that another rank gave the launcher is malformed");
    *length = stpcpy(value + *length, piece + 1) - value;
    return more ? RESULT_RETRY : RESULT_OK;
}
