/* The table of ways, and the costs that choose between two of them. Costs are hints, so races on them are
 * harmless. */
#include "endpoints/protocol/copy_choice.h"

#include "endpoints/base/config.h"
#include "endpoints/base/settings.h"
#include "endpoints/progress/endpoint.h"

/* Below the first size a round trip costs more than staging can save. From the second, which counts
 * both directions, little of a payload is in the sender's own cache. */
enum { TIMED_FROM_SHIFT = 14, TIMED_BELOW_SHIFT = 19 };

enum {
    TRIAL_COPIES = 4, /* the first ones pay for the change */
    INTERVAL_LEAST = 64,
    INTERVAL_MOST = 2048,
    SETTLED_SAMPLES = 8,
    /* Staging costs the receiver's copy and the sender's, in eighths of the former. */
    STAGED_EIGHTHS = 15
};

/* The values of STRAND_LONG_COPY. */
enum { LONG_COPY_AUTO, LONG_COPY_SINGLE, LONG_COPY_STAGED };

static const struct {
    size_t below;
    CopyWay one_way, to_be_read, both_ways;
    bool staged_if_cheaper;
} table[] = {{1 << TIMED_FROM_SHIFT, COPY_SHARED, COPY_SINGLE, COPY_SINGLE, false},
             {1 << TIMED_BELOW_SHIFT, COPY_SHARED, COPY_SINGLE, COPY_SINGLE, true},
             {SIZE_MAX, COPY_SHARED, COPY_SHARED, COPY_SINGLE, false}};

/* For messages within a factor of two in size. Costs are nanoseconds for a MiB, or 0 if unknown. */
typedef struct {
    _Atomic uint32_t costs[2]; /* not staged, staged */
    _Atomic uint32_t choices;  /* since the last trial began */
    _Atomic uint32_t interval; /* from that to the next */
    _Atomic uint32_t trial_left;
    _Atomic bool staged; /* outside trials */
} Band;

typedef struct {
    OWN_LINE_PAIR Band bands[TIMED_BELOW_SHIFT - TIMED_FROM_SHIFT];
    _Atomic uint64_t sending; /* lately, since a receive may be matched just before the sends of its step */
    _Atomic uint32_t least_staged_cost, staged_samples;
} Costs;

static Costs endpoint_costs[ENDPOINTS_MAX];

#define PEEK(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define POKE(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)

static Band *band_of(Costs *costs, size_t size)
{
    return &costs->bands[63 - __builtin_clzll(size) - TIMED_FROM_SHIFT];
}

/* Staging is not worth a trial while the other way beats the best that it has ever done. */
static bool is_trial_due(const Costs *costs, const Band *band)
{
    if (PEEK(band->choices) < size_max(PEEK(band->interval), TRIAL_COPIES) || !PEEK(band->costs[false]))
        return false;
    return PEEK(band->staged) || PEEK(costs->staged_samples) < SETTLED_SAMPLES ||
           PEEK(band->costs[false]) > PEEK(costs->least_staged_cost);
}

static bool should_stage(Costs *costs, Band *band)
{
    const bool staged = PEEK(band->staged);
    POKE(band->choices, (uint32_t)size_min(PEEK(band->choices) + 1, INTERVAL_MOST));
    if (PEEK(band->trial_left)) {
        POKE(band->trial_left, PEEK(band->trial_left) - 1);
        return !staged;
    }
    const uint32_t other = PEEK(band->costs[!staged]), own = PEEK(band->costs[staged]);
    if (other && other + other / 16 < own) {
        POKE(band->staged, !staged);
        POKE(band->choices, 0);
        POKE(band->interval, INTERVAL_LEAST / 4);
        return !staged;
    }
    if (is_trial_due(costs, band)) {
        POKE(band->costs[!staged], 0);
        POKE(band->choices, 0);
        POKE(band->interval,
             (uint32_t)size_min(size_max(4 * (size_t)PEEK(band->interval), INTERVAL_LEAST), INTERVAL_MOST));
        POKE(band->trial_left, TRIAL_COPIES);
    }
    return staged;
}

static size_t row_of(size_t size, size_t sending)
{
    size_t row = 0;
    while (row + 1 < COUNT_OF(table) && (row ? size + sending : size) >= table[row].below)
        row++;
    return row;
}

/* Where ranks take turns on the cores, the sender is seldom there to help. */
CopyWay copy_choose(unsigned endpoint, size_t size, size_t sending, bool read_at_once)
{
    if (setting_long_copy == LONG_COPY_STAGED && size < 1 << TIMED_BELOW_SHIFT)
        return COPY_STAGED;
    if (endpoints_config.crowded)
        return COPY_SINGLE;
    Costs *costs = &endpoint_costs[endpoint];
    const size_t lately = PEEK(costs->sending);
    sending = size_max(sending, lately - size_min(lately, size_max(size / 2, lately / 16)));
    POKE(costs->sending, sending);
    const size_t row = row_of(size, sending);
    if (table[row].staged_if_cheaper && setting_long_copy == LONG_COPY_AUTO &&
        should_stage(costs, band_of(costs, size)))
        return COPY_STAGED;
    const CopyWay way = sending        ? table[row].both_ways
                        : read_at_once ? table[row].to_be_read
                                       : table[row].one_way;
    return size < (size_t)setting_shared_copy_bytes ? COPY_SINGLE : way;
}

bool copy_would_stage(unsigned endpoint, size_t size)
{
    Costs *costs = &endpoint_costs[endpoint];
    if (setting_long_copy != LONG_COPY_AUTO)
        return setting_long_copy == LONG_COPY_STAGED;
    if (endpoints_config.crowded || !table[row_of(size, PEEK(costs->sending))].staged_if_cheaper)
        return false;
    const Band *band = band_of(costs, size);
    return PEEK(band->staged) != (PEEK(band->trial_left) != 0);
}

static bool is_timed(size_t size)
{
    return size >= 1 << TIMED_FROM_SHIFT && size < 1 << TIMED_BELOW_SHIFT;
}

void copy_note_refusal(unsigned endpoint, size_t size)
{
    if (!is_timed(size))
        return;
    _Atomic uint32_t *cost = &band_of(&endpoint_costs[endpoint], size)->costs[true];
    POKE(*cost, (uint32_t)size_min(PEEK(*cost) + PEEK(*cost) / 4, INT32_MAX));
}

/* Interrupts and page faults only ever add time, so a cost falls at once and rises slowly. */
void copy_note_time(unsigned endpoint, size_t size, bool staged, size_t copied, uint64_t nanoseconds)
{
    if (!is_timed(size) || !copied)
        return;
    Costs *costs = &endpoint_costs[endpoint];
    _Atomic uint32_t *cost = &band_of(costs, size)->costs[staged];
    const uint64_t weighed = nanoseconds * (staged ? STAGED_EIGHTHS : 8) / 8;
    const uint32_t sample = (uint32_t)size_min((weighed << 20) / copied + 1, INT32_MAX), before = PEEK(*cost);
    POKE(*cost, before ? (uint32_t)size_min(sample, before + before / 16) : sample);
    if (!staged)
        return;
    const uint32_t least = PEEK(costs->least_staged_cost);
    POKE(costs->least_staged_cost, least && least < sample ? least : sample);
    POKE(costs->staged_samples, (uint32_t)size_min(PEEK(costs->staged_samples) + 1, SETTLED_SAMPLES));
}
