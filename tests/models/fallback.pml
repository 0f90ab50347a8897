/* The fallback waiter: three threads wait, each on its own endpoint. Threads 1 and 2 get a message and leave. Only
 * then comes a message for endpoint 2, which somebody has to handle before thread 0 gets its own. A lost wake-up is
 * a deadlock.
 *
 * A doorbell is only its set of subscribers here; sleep.pml has the rest. Each FAULT_ leaves out one rule, and has
 * to fail. */
#define THREADS 3
#define ALL 7

#define me _pid
#define bit_of(n) (1 << (n))

/* Sets of threads or of their endpoints. */
byte pending, satisfied, polled, sleepers, futex_changed;
byte subscribers[THREADS];
bool role_taken;
byte left;
hidden byte i;

inline ring(e) { futex_changed = futex_changed | subscribers[e]; subscribers[e] = 0 }

inline poll(set)
{
    d_step {
        for (i : 0 .. THREADS - 1) {
            if
            :: pending & set & bit_of(i) -> pending = pending & ~bit_of(i); satisfied = satisfied | bit_of(i); ring(i)
            :: else
            fi
        }
        skip
    }
}

inline take_role_if_vacant() { d_step { if :: !role_taken -> role_taken = true; has_role = true :: else fi } }

inline wake_a_sleeper()
{
    atomic {
        if
        :: sleepers & 1 -> futex_changed = futex_changed | 1
        :: sleepers & 2 -> futex_changed = futex_changed | 2
        :: sleepers & 4 -> futex_changed = futex_changed | 4
        :: else
        fi
    }
}

active [THREADS] proctype waiter()
{
    byte watched;
    bool has_role;
    do
    :: atomic { futex_changed = futex_changed & ~bit_of(me); polled = polled | bit_of(me) }
#ifdef FAULT_ROLE_TRIED_BEFORE_LISTING
        take_role_if_vacant();
        sleepers = sleepers | bit_of(me);
#else
        sleepers = sleepers | bit_of(me);
        take_role_if_vacant();
#endif
        d_step {
            watched = bit_of(me);
            if :: has_role -> watched = watched | ALL & ~polled; polled = 0 :: else fi;
            for (i : 0 .. THREADS - 1) {
#ifdef FAULT_UNATTENDED_NOT_SUBSCRIBED
                if :: i == me -> subscribers[i] = subscribers[i] | bit_of(me) :: else fi
#else
                if :: watched & bit_of(i) -> subscribers[i] = subscribers[i] | bit_of(me) :: else fi
#endif
            }
            skip
        }
        poll(watched);
        atomic {
            if
            :: satisfied & bit_of(me) -> watched = 0; break
#ifndef FAULT_NO_TIMER
            :: !(satisfied & bit_of(me)) && has_role && watched != ALL -> watched = 0
#endif
            :: else -> watched = 0; futex_changed & bit_of(me)
            fi
        }
    od;
    sleepers = sleepers & ~bit_of(me);
    if :: has_role -> role_taken = false :: else fi;
    /* A thread that was woken to take the role may be leaving too, so whoever leaves it vacant wakes another. */
    if
#if defined FAULT_ONLY_HOLDER_HANDS_OVER
    :: has_role -> wake_a_sleeper()
#elif !defined FAULT_NO_HANDOVER
    :: !role_taken -> wake_a_sleeper()
#endif
    :: else
    fi;
    left++
}

inline send(e) { pending = pending | bit_of(e); d_step { ring(e) } }

active proctype sender()
{
    send(1);
    send(2);
    left == 2;
    send(2);
    !(pending & bit_of(2));
    send(0)
}
