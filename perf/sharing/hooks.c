/* What code compiled with -fsanitize=thread calls, in place of ThreadSanitizer's runtime, and wrappers for
 * the functions of the C library that touch its memory. Each passes the access to the recorder. */
#include "locks/compiler.h"
#include "perf/sharing/recorder.h"

#include <pthread.h>

#define JOIN_EXPANDED(a, b, c) a##b##c
#define JOIN(a, b, c) JOIN_EXPANDED(a, b, c)

#define BYTES 1
#define BITS 8
#include "perf/sharing/word_hooks.h"

#define BYTES 2
#define BITS 16
#include "perf/sharing/word_hooks.h"

#define BYTES 4
#define BITS 32
#include "perf/sharing/word_hooks.h"

#define BYTES 8
#define BITS 64
#include "perf/sharing/word_hooks.h"

#define BYTES 16
#define BITS 128
#include "perf/sharing/word_hooks.h"

void __tsan_init(void)
{
}

void __tsan_func_entry(const void *return_address)
{
    recorder_calls.returns[recorder_calls.depth++ % CALLS_KEPT] = return_address;
}

void __tsan_func_exit(void)
{
    recorder_calls.depth--;
}

void __tsan_read_range(const void *address, size_t size)
{
    recorder_access(address, size, false);
}

void __tsan_write_range(const void *address, size_t size)
{
    recorder_access(address, size, true);
}

void __tsan_atomic_thread_fence(int order)
{
    if (order == __ATOMIC_SEQ_CST)
        atomic_thread_fence(memory_order_seq_cst);
    else
        atomic_thread_fence(memory_order_acq_rel);
}

/* The call itself keeps the compiler from moving accesses across it. */
void __tsan_atomic_signal_fence(UNUSED int order)
{
}

/* Annotations: see annotations.h. What ThreadSanitizer is told to ignore moves cache lines like the rest. */

void __tsan_acquire(void *address)
{
    recorder_access(address, 1, true);
}

void __tsan_release(void *address)
{
    recorder_access(address, 1, true);
}

void AnnotateIgnoreWritesBegin(UNUSED const char *file, UNUSED int line)
{
}

void AnnotateIgnoreWritesEnd(UNUSED const char *file, UNUSED int line)
{
}

/* The linker's --wrap sends calls here. Clang from version 15 calls the __tsan_ names instead. */

void *__real_memcpy(void *to, const void *from, size_t size);
void *__real_memmove(void *to, const void *from, size_t size);
void *__real_memset(void *to, int byte, size_t size);
int __real_memcmp(const void *a, const void *b, size_t size);
int __real_pthread_mutex_lock(pthread_mutex_t *mutex);
int __real_pthread_mutex_trylock(pthread_mutex_t *mutex);
int __real_pthread_mutex_unlock(pthread_mutex_t *mutex);

void *__wrap_memcpy(void *to, const void *from, size_t size)
{
    recorder_access(from, size, false);
    recorder_access(to, size, true);
    return __real_memcpy(to, from, size);
}

void *__wrap_memmove(void *to, const void *from, size_t size)
{
    recorder_access(from, size, false);
    recorder_access(to, size, true);
    return __real_memmove(to, from, size);
}

void *__wrap_memset(void *to, int byte, size_t size)
{
    recorder_access(to, size, true);
    return __real_memset(to, byte, size);
}

void *__tsan_memcpy(void *to, const void *from, size_t size) __attribute__((alias("__wrap_memcpy")));
void *__tsan_memmove(void *to, const void *from, size_t size) __attribute__((alias("__wrap_memmove")));
void *__tsan_memset(void *to, int byte, size_t size) __attribute__((alias("__wrap_memset")));

int __wrap_memcmp(const void *a, const void *b, size_t size)
{
    recorder_access(a, size, false);
    recorder_access(b, size, false);
    return __real_memcmp(a, b, size);
}

int __wrap_pthread_mutex_lock(pthread_mutex_t *mutex)
{
    recorder_access(mutex, 1, true);
    return __real_pthread_mutex_lock(mutex);
}

int __wrap_pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    recorder_access(mutex, 1, true);
    return __real_pthread_mutex_trylock(mutex);
}

int __wrap_pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    recorder_access(mutex, 1, true);
    return __real_pthread_mutex_unlock(mutex);
}
