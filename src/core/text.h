/* Strings. Reports are put together in a buffer and written at once, so that threads and ranks do not mix
 * lines. */
#pragma once

#include "locks/compiler.h"

/* Adds to the string in `text`, which has room for `size` bytes. What does not fit is left out. */
void text_append(char *text, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);

/* Whether `text` is the first `length` bytes of `word`, but for letter case and spaces around it. */
bool text_is_part(const char *text, const char *word, size_t length);

/* The same for the whole word. */
bool text_is(const char *text, const char *word);

const char *text_skip_spaces(const char *text);
