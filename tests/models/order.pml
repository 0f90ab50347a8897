/* Ordered matching: two threads of one source send down a channel each, through sole and shared generations, while
 * the receiver starts and ends ordered matching at any moment. While it lasts, a message may be filed only after
 * every message whose send returned before its own began. Nothing may stay held, and a blocking probe has to end.
 *
 * Messages are indexed in stamp order. A step under the match lock is atomic, as is a regroup: bins.pml checks
 * those locks. routes.pml checks that FENCEs keep generations apart.
 *
 * NETWORK uses dense counts instead of the clock and passes. Each FAULT_ leaves out one rule, and has to fail. */
#define SENDS 3
#define CHANGES 2
#define STARTS 2
#define LAST (SENDS - 1)

#define bit_of(n) (1 << (n))
#define is_sole(m) (sole & bit_of(m))
#define in_order(m) ((before[m] & (~arrived | held)) == 0)

/* The sender. */
bool shared = true;
byte sole_channel, era, dense_count, stamped, sending, changes;
byte era_of[SENDS], count_of[SENDS], before[SENDS];
chan channel[2] = [SENDS] of { byte };
byte sent[2], delivered[2];

/* Sets of messages. One that has arrived and is neither held nor queued has been received. */
byte sole, returned, arrived, held, queued;
byte undelivered[CHANGES + 1]; /* by era */

/* The receiver. */
mtype = { no_probe, any_tag, last_tag };
mtype probe = no_probe;
bool ordered;
byte starts;
byte tally_era[2], tally_highest[2], tally_count[2]; /* by endpoint */
byte known_era, through, missing; /* of this era's counts up to `through`, `missing` have not arrived */
hidden byte i;

inline file(m)
{
    assert(!ordered || in_order(m));
    queued = queued | bit_of(m);
    if :: probe == any_tag && ordered || probe == last_tag && m == LAST -> probe = no_probe :: else fi
}

inline release_through(limit)
{
    for (i : 0 .. LAST) {
        if :: i <= limit && held & bit_of(i) -> held = held & ~bit_of(i); file(i) :: else fi
    }
}

#ifdef NETWORK
inline tally(e, m)
{
    if
    :: !is_sole(m) ->
        if :: era_of[m] > tally_era[e] -> tally_era[e] = era_of[m]; tally_highest[e] = 0; tally_count[e] = 0 :: else fi;
        tally_highest[e] = (count_of[m] > tally_highest[e] -> count_of[m] : tally_highest[e]);
        tally_count[e]++
    :: else
    fi
}

inline sum_tallies()
{
    known_era = (tally_era[0] > tally_era[1] -> tally_era[0] : tally_era[1]);
    for (i : 0 .. 1) {
        if
#ifdef FAULT_TALLY_MIXES_ERAS
        :: true ->
#else
        :: tally_era[i] != known_era
        :: else ->
#endif
            through = (tally_highest[i] > through -> tally_highest[i] : through);
            missing = missing + tally_count[i]
        fi
    }
#ifdef FAULT_NO_TALLY
    missing = 0
#else
    missing = (through > missing -> through - missing : 0)
#endif
}

inline note_count(m)
{
    if
#ifndef FAULT_COUNT_OUTLIVES_ERA
    :: era_of[m] > known_era -> known_era = era_of[m]; through = 0; missing = 0
#endif
    :: else -> if :: count_of[m] <= through && missing > 0 -> missing-- :: else fi
    fi
}

inline release_proven()
{
    for (i : 0 .. LAST) {
        if
        :: held & bit_of(i) ->
            if
            :: is_sole(i) || era_of[i] < known_era
            :: else ->
                if :: missing > 0 || count_of[i] > through + 1 -> break :: else fi;
                through = (count_of[i] > through -> count_of[i] : through)
            fi;
            held = held & ~bit_of(i); file(i)
        :: else
        fi
    }
    skip
}
#endif

inline arrive(m)
{
#if defined NETWORK && defined FAULT_TALLY_PAUSES
    if :: !ordered -> tally(c, m) :: else fi;
#elif defined NETWORK && !defined FAULT_TALLY_BEFORE_FILING
    tally(c, m);
#endif
    arrived = arrived | bit_of(m);
    if
    :: !ordered -> file(m)
    :: ordered && is_sole(m) ->
#ifndef FAULT_SOLE_PASSES_HELD
        release_through(LAST);
#endif
        file(m)
    :: else ->
        held = held | bit_of(m);
#ifdef NETWORK
        note_count(m); release_proven()
#endif
    fi
}

inline start_ordered_matching()
{
    if
    :: !ordered ->
        ordered = true;
#ifndef FAULT_NO_REQUEUE
        held = held | queued; queued = 0;
#endif
#ifdef NETWORK
        sum_tallies(); release_proven()
#endif
    :: else
    fi;
    for (i : 0 .. LAST) { assert(!(queued & bit_of(i)) || in_order(i)) }
    skip
}

active [2] proctype sender()
{
    byte m;
end:
    do
    :: atomic {
            stamped < SENDS && (shared || sole_channel == _pid) ->
            m = stamped; stamped++; sending++;
            before[m] = returned; era_of[m] = era; undelivered[era] = undelivered[era] | bit_of(m);
            if :: shared -> dense_count++; count_of[m] = dense_count :: else -> sole = sole | bit_of(m) fi
        }
        atomic { channel[_pid] ! m; sent[_pid]++; returned = returned | bit_of(m); sending--; m = 0 }
    :: atomic {
            sending == 0 && stamped < SENDS && (dense_count > 0 || !shared || stamped == 0) && changes < CHANGES ->
            changes++; era++; dense_count = 0;
            if :: shared = true; sole_channel = 0 :: shared = false; sole_channel = _pid fi
        }
    od
}

#define fences_are_open(m) ((era_of[m] < 1 || undelivered[0] == 0) && (era_of[m] < 2 || undelivered[1] == 0))

active [2] proctype inlet()
{
    byte m;
    bit c = _pid - 2;
end:
    do
    :: channel[c] ? m;
        fences_are_open(m);
#ifdef FAULT_TALLY_BEFORE_FILING
        d_step { tally(c, m) }
#endif
#ifdef FAULT_DELIVERED_BEFORE_FILING
        delivered[c]++;
#endif
        atomic {
            d_step { arrive(m) }
            /* A posted receive may take it, except the last, which is for the probe to find. */
            if :: m != LAST -> queued = queued & ~bit_of(m) :: true fi
        }
        d_step {
#ifndef FAULT_DELIVERED_BEFORE_FILING
            delivered[c]++;
#endif
            undelivered[era_of[m]] = undelivered[era_of[m]] & ~bit_of(m); m = 0
        }
    od
}

#ifndef NETWORK
/* A send returns while its packet waits for room in the ring, here of one packet, so a pass has to count it. */
#ifdef FAULT_BACKLOG_NOT_COUNTED
#define count(c) (sent[c] > delivered[c] -> delivered[c] + 1 : sent[c])
#else
#define count(c) sent[c]
#endif

inline note_horizon() { d_step { for (i : 0 .. LAST) { horizon = (held & bit_of(i) -> i : horizon) } skip } }

active proctype pass()
{
    byte horizon, awaited[2];
end:
    do
    :: atomic {
            ordered && held != 0 ->
#ifndef FAULT_HORIZON_AFTER_COUNTS
            note_horizon()
#endif
        }
        awaited[0] = count(0);
        awaited[1] = count(1);
#ifdef FAULT_HORIZON_AFTER_COUNTS
        note_horizon();
#endif
#ifndef FAULT_PASS_DOES_NOT_WAIT
        delivered[0] >= awaited[0] && delivered[1] >= awaited[1];
#endif
        d_step {
#ifdef FAULT_RELEASE_PAST_HORIZON
            horizon = LAST;
#endif
            if :: ordered -> release_through(horizon) :: else fi;
            horizon = 0; awaited[0] = 0; awaited[1] = 0
        }
    od
}
#endif

#if defined FAULT_END_WHILE_HELD
#define may_end (probe != any_tag)
#elif defined FAULT_END_UNDER_PROBE
#define may_end (held == 0)
#else
#define may_end (held == 0 && probe != any_tag)
#endif

active proctype receiver()
{
    bool probed;
    do
    :: d_step { !ordered && starts < STARTS -> starts++; start_ordered_matching() }
    :: d_step { ordered && may_end -> ordered = false; known_era = 0; through = 0; missing = 0 }
    :: d_step { !probed && ordered -> probed = true; probe = (queued == 0 -> any_tag : no_probe) }
    :: d_step { !probed -> probed = true; probe = (queued & bit_of(LAST) -> no_probe : last_tag) }
    :: break
    od;
    timeout;
    assert(arrived == bit_of(SENDS) - 1 && held == 0 && probe == no_probe)
}
