/* Messages for standard error. They go round stdio, since one of the program's threads may hold a stream's
 * lock, or that of the list of streams, for as long as it likes. Any thread may call these. */
#pragma once

#include "locks/compiler.h"

void say_text(const char *text);

/* Up to about a thousand bytes, in one write. */
void say(const char *format, ...) PRINTF_LIKE(1, 2);
