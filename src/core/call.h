/* The blocking call that a thread is in, kept for hang reports. */
#pragma once

#include "locks/compiler.h"

typedef struct {
    const char *_Atomic function; /* a thread that reads it sees the call's pins */
    /* Writes a line for each thing that the call still waits for. The waiting thread itself calls it. */
    void (*describe)(const void *subject, char *text, size_t size);
    const void *subject;
} Call;

extern THREAD_LOCAL Call current_call;

/* Entry points that may wait call this first, with their __func__. `subject` lasts until they return. */
static inline void call_note(const char *function, void (*describe)(const void *, char *, size_t),
                             const void *subject)
{
    current_call.describe = describe;
    current_call.subject = subject;
    atomic_store_explicit(&current_call.function, function, memory_order_release);
}
