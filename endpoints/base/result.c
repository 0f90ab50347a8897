#include "endpoints/base/result.h"

#include "endpoints/base/say.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum { CAUSE_MAX = 400 };

void (*result_on_fatal)(const char *cause);
_Atomic bool result_peer_may_have_ended;

/* One thread's variables all come from the same small reserve once any is initial-exec, so only a pointer
 * lives there. Causes are rare and are read at once, so a few buffers in turn are enough. */
static char causes[16][CAUSE_MAX];
static _Atomic unsigned causes_used;
static THREAD_LOCAL const char *last_cause;

void result_note(const char *format, ...)
{
    char *cause = causes[atomic_fetch_add(&causes_used, 1) % COUNT_OF(causes)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, CAUSE_MAX, format, arguments);
    va_end(arguments);
    last_cause = cause;
}

const char *result_cause(void)
{
    return last_cause ? last_cause : "unknown cause";
}

void result_fatal(const char *format, ...)
{
    char cause[2 * CAUSE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (result_on_fatal)
        result_on_fatal(cause);
    say("strand: %s\n", cause);
    _exit(1);
}
