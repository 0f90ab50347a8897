/* The call in which a thread waits or tests, kept for hang reports. */
#pragma once

#include "src/core/awaited.h"

/* Adds what a call still waits for. The calling thread itself runs it, with no lock held. */
typedef void Describe(const void *subject, Awaited *awaited);

typedef struct {
    const char *_Atomic function; /* a thread that reads it sees the call's pins */
    Describe *describe;
    const void *subject;
} Call;

extern THREAD_LOCAL Call current_call;

/* Entry points that may wait call this first, with their __func__. `subject` lasts until they return. */
static inline void call_note(const char *function, Describe *describe, const void *subject)
{
    current_call.describe = describe;
    current_call.subject = subject;
    atomic_store_explicit(&current_call.function, function, memory_order_release);
}

/* After a user's callback, whose own calls have left notes. `outer` is a copy of current_call from before. */
static inline void call_resume(const Call *outer)
{
    call_note(outer->function, outer->describe, outer->subject);
}

/* Set only while loops of tests are being looked for. */
typedef void FailedTestHook(const char *function, Describe *describe, const void *subject);
extern FailedTestHook *_Atomic call_on_failed_test;

/* Tests and probes call this when they have found nothing, with no lock held. */
static ALWAYS_INLINE void call_note_failed_test(const char *function, Describe *describe, const void *subject)
{
    FailedTestHook *hook = atomic_load_explicit(&call_on_failed_test, memory_order_relaxed);
    if (UNLIKELY(hook))
        hook(function, describe, subject);
}
