/* Tells ThreadSanitizer of the ordering that Concurrency Kit's assembly gives, which it cannot see. */
#pragma once

#include "locks/compiler.h"

#if defined(__SANITIZE_THREAD__)
#define STRAND_THREAD_SANITIZER 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define STRAND_THREAD_SANITIZER 1
#endif
#endif

#ifdef STRAND_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#endif

static ALWAYS_INLINE void sanitizer_acquire(UNUSED void *address)
{
#ifdef STRAND_THREAD_SANITIZER
    __tsan_acquire(address);
#endif
}

static ALWAYS_INLINE void sanitizer_release(UNUSED void *address)
{
#ifdef STRAND_THREAD_SANITIZER
    __tsan_release(address);
#endif
}
