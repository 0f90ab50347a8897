/* Which threads hold each cache line, and the tally of transfers by line and call stack.
 *
 * Both tables are open-addressed, claimed by compare-and-swap and never emptied, so a hook takes no lock and
 * makes no call that is itself hooked. */
#include "perf/sharing/recorder.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    LINE_BYTES = 64,
    LINES_OF_PAGE = 64,
    LINES_MAX = 1 << 23,
    TALLIES_MAX = 1 << 21,
    PROBES_MAX = 1 << 16,
    HOLDER_WORDS = 2,
    FRAMES = 4,
    /* A line that changes owner once has moved, and is not shared. */
    TAKEOVERS_OF_SHARED = 2
};

typedef struct {
    _Atomic uint64_t number;                /* address / LINE_BYTES; 0 in a free slot */
    _Atomic uint64_t holders[HOLDER_WORDS]; /* a bit for each thread that has a copy */
    _Atomic uint64_t takeovers;             /* writes that took it from another thread */
} Line;

typedef struct {
    _Atomic uint64_t key; /* a hash of the line, the frames and `writes`; 0 in a free slot */
    uint64_t line;
    const void *frames[FRAMES];
    bool writes;
    _Atomic uint32_t transfers[2];
} Tally;

_Thread_local CallStack recorder_calls;
_Atomic RecorderState recorder_state;

static Line lines[LINES_MAX];
static Tally tallies[TALLIES_MAX];
static _Atomic uint32_t used_tallies[TALLIES_MAX], used_tally_count;
static atomic_int thread_count;
static _Thread_local int thread_number = -1;

static _Noreturn void fail(const char *what)
{
    fprintf(stderr, "sharing recorder: %s\n", what);
    _Exit(1);
}

static uint64_t hash_add(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

/* Returns what the slot held, which is 0 if the caller has claimed it. */
static uint64_t slot_claim(_Atomic uint64_t *slot, uint64_t key)
{
    uint64_t found = atomic_load_explicit(slot, memory_order_relaxed);
    if (found == 0)
        atomic_compare_exchange_strong(slot, &found, key);
    return found;
}

/* The lines of a page are neighbours here too, which keeps the table's memory near that of the program. */
static Line *line_find(uint64_t number)
{
    const uint64_t start = hash_add(0, number / LINES_OF_PAGE) * LINES_OF_PAGE + number % LINES_OF_PAGE;
    for (uint64_t probe = 0; probe < PROBES_MAX; probe++) {
        Line *line = &lines[(start + probe * LINES_OF_PAGE) % LINES_MAX];
        const uint64_t found = slot_claim(&line->number, number);
        if (found == 0 || found == number)
            return line;
    }
    fail("too many cache lines were touched; raise LINES_MAX");
}

static const void *frame_at(unsigned level, const void *site)
{
    if (level == 0)
        return site;
    return level < recorder_calls.depth ? recorder_calls.returns[(recorder_calls.depth - level) % CALLS_KEPT]
                                        : NULL;
}

static Tally *tally_find(uint64_t line, bool writes, const void *site)
{
    uint64_t key = hash_add(0, 2 * line + writes);
    for (unsigned level = 0; level < FRAMES; level++)
        key = hash_add(key, (uintptr_t)frame_at(level, site));
    key |= 1ULL << 63;
    for (uint64_t probe = 0; probe < PROBES_MAX; probe++) {
        Tally *tally = &tallies[(key + probe) % TALLIES_MAX];
        const uint64_t found = slot_claim(&tally->key, key);
        if (found == 0) {
            tally->line = line;
            tally->writes = writes;
            for (unsigned level = 0; level < FRAMES; level++)
                tally->frames[level] = frame_at(level, site);
            used_tallies[used_tally_count++] = (uint32_t)(tally - tallies);
        }
        if (found == 0 || found == key)
            return tally;
    }
    fail("too many lines are shared; raise TALLIES_MAX");
}

/* Returns whether the line had to come from another thread. */
static bool line_acquire(Line *line, bool writes)
{
    const int own_word = thread_number / 64;
    const uint64_t own_bit = 1ULL << thread_number % 64;
    if (!writes) {
        if (atomic_load_explicit(&line->holders[own_word], memory_order_relaxed) & own_bit)
            return false;
        return (atomic_fetch_or(&line->holders[own_word], own_bit) & own_bit) == 0;
    }
    bool taken = false;
    for (int word = 0; word < HOLDER_WORDS; word++) {
        const uint64_t own = word == own_word ? own_bit : 0;
        if (atomic_load_explicit(&line->holders[word], memory_order_relaxed) != own)
            taken |= (atomic_exchange(&line->holders[word], own) & ~own) != 0;
    }
    if (taken)
        line->takeovers++;
    return taken;
}

void recorder_note(uintptr_t address, size_t size, bool writes, const void *site)
{
    if (thread_number < 0 && (thread_number = thread_count++) >= 64 * HOLDER_WORDS)
        fail("too many threads; raise HOLDER_WORDS");
    const bool second_half =
        atomic_load_explicit(&recorder_state, memory_order_relaxed) != RECORDER_FIRST_HALF;
    for (uint64_t number = address / LINE_BYTES; number <= (address + size - 1) / LINE_BYTES; number++) {
        Line *line = line_find(number);
        if (line_acquire(line, writes) && line->takeovers >= TAKEOVERS_OF_SHARED)
            tally_find(number, writes, site)->transfers[second_half]++;
    }
}

void recorder_set(RecorderState state)
{
    recorder_state = state;
}

void recorder_save(const char *folder, int rank, long operations)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%d", folder, rank);
    FILE *file = fopen(path, "w");
    if (!file)
        fail("cannot create the recording");
    fprintf(file, "%ld\n", operations);
    for (uint32_t i = 0; i < used_tally_count; i++) {
        const Tally *tally = &tallies[used_tallies[i]];
        fprintf(file, "%lx %s %u %u", (unsigned long)(tally->line * LINE_BYTES),
                tally->writes ? "write" : "read", tally->transfers[0], tally->transfers[1]);
        for (int level = 0; level < FRAMES && tally->frames[level]; level++)
            fprintf(file, " %lx", (unsigned long)(uintptr_t)tally->frames[level]);
        fputc('\n', file);
    }
    if (fclose(file) != 0)
        fail("cannot write the recording");
}
