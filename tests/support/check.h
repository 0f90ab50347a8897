/* Assertions, seeded random numbers and threads for tests. Nothing here needs MPI. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TEST_SKIPPED = 77, TEST_THREADS_MAX = 64 };

static inline void check_holds(bool holds, const char *what, const char *file, int line)
{
    if (!holds) {
        fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
        _exit(1);
    }
}

static inline void check_equal(long long got, long long wanted, const char *what, const char *file, int line)
{
    if (got != wanted) {
        fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", file, line, what, got, wanted);
        _exit(1);
    }
}

#define CHECK(condition) check_holds(condition, #condition, __FILE__, __LINE__)
#define CHECK_EQUAL(got, wanted) check_equal((long long)(got), (long long)(wanted), #got, __FILE__, __LINE__)

static inline void *test_alloc(size_t size)
{
    void *block = calloc(1, size ? size : 1);
    CHECK(block);
    return block;
}

/* TEST_SEED, or 1. It is printed, so that a failure can be repeated. */
static inline uint64_t test_seed(void)
{
    const char *text = getenv("TEST_SEED");
    const uint64_t seed = text ? strtoull(text, NULL, 0) : 1;
    printf("TEST_SEED=%llu\n", (unsigned long long)seed);
    fflush(stdout);
    return seed;
}

/* A number in [0, bound), from a linear congruential generator's high bits. */
static inline uint32_t test_random(uint64_t *state, uint32_t bound)
{
    *state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (uint32_t)(((*state >> 32) * bound) >> 32);
}

typedef struct {
    pthread_t thread;
    void (*body)(int thread);
    int index;
} TestThread;

static inline void *test_thread_main(void *argument)
{
    const TestThread *self = argument;
    self->body(self->index);
    return NULL;
}

/* Runs body(0) to body(count - 1) at the same time, and waits for them. */
static inline void test_threads(int count, void (*body)(int thread))
{
    TestThread threads[TEST_THREADS_MAX];
    CHECK(count <= TEST_THREADS_MAX);
    for (int i = 0; i < count; i++) {
        threads[i].body = body;
        threads[i].index = i;
        CHECK_EQUAL(pthread_create(&threads[i].thread, NULL, test_thread_main, &threads[i]), 0);
    }
    for (int i = 0; i < count; i++)
        pthread_join(threads[i].thread, NULL);
}
