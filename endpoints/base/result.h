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
    RESULT_UNREACHABLE, /* the peer has ended, or the network has lost it */
    RESULT_COPY_FAILED, /* the kernel would not copy between the two buffers */
    RESULT_FAILED       /* result_cause() says why */
} Result;

/* Keeps the cause for the calling thread. result_fail also gives RESULT_FAILED, in sight of analysers. */
COLD void result_note(const char *format, ...) PRINTF_LIKE(1, 2);
#define result_fail(...) (result_note(__VA_ARGS__), RESULT_FAILED)
const char *result_cause(void);

/* Prints the cause and ends the job: for faults that no call can return, such as a lost peer. */
COLD _Noreturn void result_fatal(const char *format, ...) PRINTF_LIKE(1, 2);

/* What result_fatal calls with its text. Without one, it prints and exits. */
extern void (*result_on_fatal)(const char *cause);

/* Set once another process could not be reached. Its end may be the cause of a failure that follows. */
extern _Atomic bool result_peer_may_have_ended;
