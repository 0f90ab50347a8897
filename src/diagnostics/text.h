/* Reports are put together in a buffer and written at once, so that threads and ranks do not mix lines. */
#pragma once

#include "locks/compiler.h"

/* Adds to the string in `text`, which has room for `size` bytes. What does not fit is left out. */
void text_append(char *text, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);
