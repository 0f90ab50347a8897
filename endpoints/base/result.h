/* How this layer reports trouble. */
#pragma once

#include "locks/compiler.h"

typedef enum {
    RESULT_OK,
    RESULT_RETRY, /* a queue is full: make progress and call again */
    RESULT_NO_MEMORY,
    RESULT_TRUNCATED,
    RESULT_CANCELLED,
    RESULT_UNSUPPORTED,
    RESULT_FAILED /* result_cause() says why */
} Result;

/* Keeps the cause for the calling thread and returns RESULT_FAILED. */
COLD Result result_fail(const char *format, ...) PRINTF_LIKE(1, 2);
const char *result_cause(void);

/* Prints the cause and ends the job: for faults that no call can return, such as a lost peer. */
COLD _Noreturn void result_fatal(const char *format, ...) PRINTF_LIKE(1, 2);

/* What result_fatal calls with its text. Without one, it prints and exits. */
extern void (*result_on_fatal)(const char *cause);
