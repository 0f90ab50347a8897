/* Attributes and hints that every layer uses. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CACHE_LINE = 64 };

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define COLD __attribute__((cold, noinline))
#define UNUSED __attribute__((unused))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#define OWN_LINE _Alignas(CACHE_LINE)

/* Initial-exec storage is one load away, but a dlopened library has little of it: keep these small. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/* Keeps a value in its register, where the compiler would work it out anew for each use. */
#define KEEP_IN_REGISTER(variable) __asm__("" : "+r"(variable))

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

static inline size_t size_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t size_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t size_round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

/* For a statistic that one thread at a time adds to, and any thread reads. */
static ALWAYS_INLINE void counter_add(_Atomic uint64_t *counter, uint64_t amount)
{
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
    __asm__("addq %1, %0" : "+m"(*(uint64_t *)counter) : "er"(amount)); /* compilers make three of it */
#else
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount,
                          memory_order_relaxed);
#endif
}

static ALWAYS_INLINE void prefetch_for_write(const void *address)
{
#ifdef __x86_64__
    __asm__("prefetchw (%0)" : : "r"(address)); /* the builtin gives this only with -mprfchw */
#else
    __builtin_prefetch(address, 1);
#endif
}
