#include "endpoints/shm/warming.h"

#include "endpoints/base/clock.h"
#include "endpoints/shm/record.h"

#include <string.h>

enum {
    STEP_LINES = 320,
    TIMED_LINES = 64,
    PAYLOADS_BETWEEN_TIMINGS = 16,
    /* Within a cache that two cores share, a run of lines takes about half of this each; beyond it, twice. */
    FAR_NANOSECONDS_A_LINE = 12,
    BYPASSES = 4 * PAYLOADS_BETWEEN_TIMINGS /* a thread that stops waiting stops timing, so verdicts lapse */
};

THREAD_LOCAL Warming warming;

void warming_clear(Block *block, size_t lines)
{
    Record *first = arena_block(arena_self.header, block->line);
#pragma GCC unroll 8
    for (size_t line = block->cleared; line < lines; line++)
        atomic_store_explicit(&first[line].header, 0, memory_order_relaxed);
    block->cleared = (uint32_t)size_max(block->cleared, lines);
}

#ifdef __x86_64__
#include <immintrin.h>

static bool is_amd(void)
{
    return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx");
}

__attribute__((target("avx"))) static void copy_to_memory(char *to, const char *from, size_t size)
{
    size_t done = -(uintptr_t)to % CACHE_LINE;
    memcpy(to, from, done);
    for (; done + CACHE_LINE <= size; done += CACHE_LINE) {
        const __m256i *source = (const __m256i *)(from + done);
        _mm256_stream_si256((__m256i *)(to + done), _mm256_loadu_si256(source));
        _mm256_stream_si256((__m256i *)(to + done) + 1, _mm256_loadu_si256(source + 1));
    }
    memcpy(to + done, from + done, size - done);
    _mm_sfence(); /* a release does not order those stores */
}
#else
static bool is_amd(void)
{
    return false;
}

static void copy_to_memory(char *to, const char *from, size_t size)
{
    memcpy(to, from, size);
}
#endif

static bool last_reader_is_far(Block *block)
{
    const uint64_t start = clock_nanoseconds();
    warming_clear(block, TIMED_LINES);
    atomic_thread_fence(memory_order_seq_cst);
    return clock_nanoseconds() - start > (uint64_t)TIMED_LINES * FAR_NANOSECONDS_A_LINE;
}

static bool should_bypass(Block *block)
{
    if (!block->cleared && warming.long_payloads >= PAYLOADS_BETWEEN_TIMINGS) {
        warming.long_payloads = 0;
        warming.bypasses = last_reader_is_far(block) ? BYPASSES : 0;
    }
    return warming.bypasses;
}

static void prefetch_lines(const Block *block, size_t lines)
{
    const Record *first = arena_block(arena_self.header, block->line);
    for (size_t line = 0; line < lines; line++)
        prefetch_for_write(first + line);
}

void warming_step(void)
{
    const size_t wanted = warming.lines;
    Block *block = pool_take(warming.endpoint, wanted);
    warming.lines = 0;
    if (!block)
        return;
    const bool is_long = wanted * CACHE_LINE > WARMING_LONG_BYTES;
    if (is_long && !is_amd()) {
        prefetch_lines(block, wanted);
    } else if (!is_long || !should_bypass(block)) {
        warming_clear(block, size_min(wanted, (size_t)block->cleared + STEP_LINES));
        warming.lines = block->cleared < wanted ? (uint32_t)wanted : 0;
    }
    pool_return(warming.endpoint, block);
}

void warming_copy_long(void *to, const void *from, size_t size)
{
    warming.long_payloads += warming.long_payloads < PAYLOADS_BETWEEN_TIMINGS;
    if (warming.bypasses) {
        warming.bypasses--;
        copy_to_memory(to, from, size);
    } else {
        memcpy(to, from, size);
    }
}
