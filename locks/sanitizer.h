/* Tells the sanitizers what they cannot see, such as the ordering that Concurrency Kit's assembly gives. */
#pragma once

#include "locks/compiler.h"

#if defined(__SANITIZE_THREAD__)
#define STRAND_THREAD_SANITIZER 1
#elif defined(__SANITIZE_ADDRESS__)
#define STRAND_ADDRESS_SANITIZER 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define STRAND_THREAD_SANITIZER 1
#elif __has_feature(address_sanitizer)
#define STRAND_ADDRESS_SANITIZER 1
#endif
#endif

#ifdef STRAND_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);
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

/* Between these two it sees neither reads nor writes. */
static ALWAYS_INLINE void sanitizer_ignore_begin(void)
{
#ifdef STRAND_THREAD_SANITIZER
    AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
#endif
}

static ALWAYS_INLINE void sanitizer_ignore_end(void)
{
#ifdef STRAND_THREAD_SANITIZER
    AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
#endif
}
