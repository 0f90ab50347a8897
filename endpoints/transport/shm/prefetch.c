#include "endpoints/transport/shm/prefetch.h"

#include "endpoints/base/clock.h"
#include "endpoints/base/memory.h"
#include "endpoints/transport/shm/record.h"

#include <string.h>
#include <unistd.h>

enum {
    STEP_LINES = 320,
    TIMED_LINES = 64,
    PAYLOADS_BETWEEN_TIMINGS = 16,
    /* Within a cache that two cores share, a run of lines takes about half of this each; beyond it, twice. */
    FAR_NANOSECONDS_A_LINE = 12,
    BYPASSES = 4 * PAYLOADS_BETWEEN_TIMINGS /* a thread that stops waiting stops timing, so verdicts lapse */
};

THREAD_LOCAL WritePrefetch write_prefetch;

/* Reading it displaces all else from a first-level cache. */
static struct {
    OWN_LINE const volatile char *bytes;
    size_t size;
} filler;

void write_prefetch_clear(Block *block, size_t lines)
{
    Record *first = block->address;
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

static bool first_level_is_slow_to_read(void)
{
    return __builtin_cpu_is("intel");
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

static bool first_level_is_slow_to_read(void)
{
    return false;
}

static void copy_to_memory(char *to, const char *from, size_t size)
{
    memcpy(to, from, size);
}
#endif

/* Pages that nobody has written would all be the kernel's one page of zeroes. */
Result write_prefetch_start(void)
{
    const long size = sysconf(_SC_LEVEL1_DCACHE_SIZE);
    if (filler.bytes || size <= 0 || !first_level_is_slow_to_read())
        return RESULT_OK;
    char *bytes = memory_alloc((size_t)size);
    if (!bytes)
        return RESULT_NO_MEMORY;
    filler.bytes = memset(bytes, 1, (size_t)size);
    filler.size = (size_t)size;
    return RESULT_OK;
}

void write_prefetch_push_down(void)
{
    write_prefetch.to_push_down = false;
    const volatile char *bytes = filler.bytes;
    const size_t size = filler.size;
#pragma GCC unroll 4
    for (size_t at = 0; at < size; at += CACHE_LINE)
        (void)bytes[at];
}

static bool last_reader_is_far(Block *block)
{
    const uint64_t start = clock_nanoseconds();
    write_prefetch_clear(block, TIMED_LINES);
    atomic_thread_fence(memory_order_seq_cst);
    return clock_nanoseconds() - start > (uint64_t)TIMED_LINES * FAR_NANOSECONDS_A_LINE;
}

static bool should_bypass(Block *block)
{
    if (!block->cleared && write_prefetch.long_payloads >= PAYLOADS_BETWEEN_TIMINGS) {
        write_prefetch.long_payloads = 0;
        write_prefetch.bypasses = last_reader_is_far(block) ? BYPASSES : 0;
    }
    return write_prefetch.bypasses;
}

static void prefetch_lines(const Block *block, size_t lines)
{
    const Record *first = block->address;
    for (size_t line = 0; line < lines; line++)
        prefetch_for_write(first + line);
}

void write_prefetch_step(void)
{
    const size_t wanted = write_prefetch.lines;
    Block *block = pool_take(write_prefetch.endpoint, wanted, true);
    write_prefetch.lines = 0;
    if (!block)
        return;
    const bool is_long = wanted * CACHE_LINE > PREFETCH_LONG_BYTES;
    if (is_long && !is_amd()) {
        prefetch_lines(block, wanted);
    } else if (!is_long || !should_bypass(block)) {
        write_prefetch_clear(block, size_min(wanted, (size_t)block->cleared + STEP_LINES));
        write_prefetch.lines = block->cleared < wanted ? (uint32_t)wanted : 0;
    }
    pool_return(write_prefetch.endpoint, block);
}

void write_prefetch_copy_long(void *to, const void *from, size_t size)
{
    write_prefetch.long_payloads += write_prefetch.long_payloads < PAYLOADS_BETWEEN_TIMINGS;
    if (write_prefetch.bypasses) {
        write_prefetch.bypasses--;
        copy_to_memory(to, from, size);
    } else {
        memcpy(to, from, size);
    }
}
