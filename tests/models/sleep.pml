/* Doorbells: a waker stores its data and does not fence, so the store stays in a buffer for any time, or until its
 * own exchange or somebody's membarrier. Two threads sleep; the rate limit may deny them the membarrier at any time.
 * Once all is still, nothing may be left for them to do. A QUIET endpoint, which sweeps skip, has to be empty.
 *
 * By default both sleep on endpoint 0, which serves a ring. With MOVING each sleeps on its own endpoint, and the
 * ring moves from 0 to 1. With TOPIC, doorbell 1 is a condition's, and thread 1 sleeps on both doorbells.
 * Each FAULT_ leaves out one rule, and has to fail. */
#define STORES 2

#define me _pid
#define bit_of(n) (1 << (n))
#define is_safe(d) (state[d] == FENCED || state[d] == QUIET)

#if defined MOVING
#define endpoint me
#define doorbells bit_of(me)
#elif defined TOPIC
#define endpoint 0
#define doorbells (me == 0 -> 1 : 3)
#else
#define endpoint 0
#define doorbells 1
#endif

mtype = { IDLE, ARMED, FENCING, FENCED, QUIET };

mtype state[2] = IDLE;
byte subscribers[2];
bool futex_changed[2]; /* since its thread read it */
bool fence_locked, poll_locked[2];
byte buffered, visible;
bit server;
bool ringing; /* the waker has stored, and has yet to ring */

inline flush() { visible = visible + buffered; buffered = 0 }
inline cas(d, from, to) { state[d] = (state[d] == from -> to : state[d]) }

/* The exchange empties only the store buffer of its own thread. */
inline ring(d, is_waker)
{
    if
#ifdef FAULT_WAKER_SKIPS_QUIET
    :: state[d] == IDLE || state[d] == QUIET
#else
    :: state[d] == IDLE
#endif
    :: else ->
        d_step { if :: is_waker -> flush() :: else fi; state[d] = IDLE }
        d_step { woken = subscribers[d]; subscribers[d] = 0 }
        d_step {
            futex_changed[0] = futex_changed[0] || woken & 1;
            futex_changed[1] = futex_changed[1] || woken & 2;
            woken = 0
        }
    fi
}

/* Sets `busy` unless the endpoint was seen to be empty. The holder of the lock may already be past the ring. */
inline poll(e)
{
    if
    :: atomic { !poll_locked[e] -> poll_locked[e] = true }
#ifndef TOPIC
        d_step { if :: server == e && visible > 0 -> visible--; busy = true :: else fi }
#endif
        poll_locked[e] = false
    :: poll_locked[e] ->
#ifndef FAULT_FAILED_TRY_LOCK_IS_EMPTY
        busy = true
#endif
    fi
}

inline lock_fence()
{
#ifdef FAULT_TWO_FENCERS
    skip
#else
    atomic { !fence_locked -> fence_locked = true }
#endif
}

inline fence()
{
    lock_fence();
#ifndef FAULT_NO_FENCING_STATE
    cas(0, ARMED, FENCING);
    cas(1, ARMED, FENCING);
#endif
#ifndef FAULT_NO_MEMBARRIER
    d_step { flush() }
#endif
#ifdef FAULT_NO_FENCING_STATE
    cas(0, ARMED, FENCED);
    cas(1, ARMED, FENCED);
#else
    cas(0, FENCING, FENCED);
    cas(1, FENCING, FENCED);
#endif
    fence_locked = false
}

inline subscribe(d) { subscribers[d] = subscribers[d] | bit_of(me) }

inline arm(d)
{
    if
    :: doorbells & bit_of(d) ->
#ifndef FAULT_SUBSCRIBE_AFTER_POLL
        subscribe(d);
#endif
        d_step { cas(d, IDLE, ARMED); timed = timed || !is_safe(d) }
    :: else
    fi
}

active [2] proctype sleeper()
{
    bool timed, busy;
    do
    :: futex_changed[me] = false;
        arm(0);
        arm(1);
        poll(endpoint);
#ifdef FAULT_SUBSCRIBE_AFTER_POLL
        subscribe(endpoint);
#endif
#ifdef TOPIC
        if :: atomic { me == 1 && visible == STORES -> visible = 0 } break :: else fi;
#endif
#if defined FAULT_STATE_READ_AFTER_POLL
        timed = !is_safe(endpoint);
#elif defined FAULT_NO_TIMER
        timed = false;
#elif defined FAULT_ONE_DOORBELL_FENCED
        timed = timed && !is_safe(0);
#endif
        if
        :: atomic { busy || timed -> busy = false; timed = false }
            if :: fence() :: true fi
        :: else ->
end:        futex_changed[me]
        fi
    od
}

active proctype waker()
{
    byte stores, woken;
    bit d;
    for (stores : 1 .. STORES) {
#ifdef FAULT_DOORBELL_CHOSEN_BEFORE_STORE
        d = server;
#endif
        atomic { buffered++; ringing = true }
#if defined TOPIC
        d = 1;
#elif !defined FAULT_DOORBELL_CHOSEN_BEFORE_STORE
        d = server;
#endif
        ring(d, true);
        atomic { ringing = false; d = 0 }
    }
    timeout;
    assert(visible == 0)
}

active proctype store_buffer()
{
end:
    do :: d_step { buffered > 0 -> flush() } od
}

#ifdef MOVING
active proctype mover()
{
    byte woken;
    atomic { !poll_locked[0] -> poll_locked[0] = true }
    server = 1;
#ifndef FAULT_MOVER_DOES_NOT_RING
    ring(1, false);
#endif
    poll_locked[0] = false
}
#elif !defined TOPIC
active proctype sweeper()
{
    bool busy;
#ifndef FAULT_QUIET_WITHOUT_LOCK
    lock_fence();
#endif
    if
    :: state[0] == FENCED ->
#ifndef FAULT_QUIET_WITHOUT_POLL
        poll(0);
#endif
        if :: !busy -> cas(0, FENCED, QUIET) :: else fi
    :: else
    fi;
#ifndef FAULT_QUIET_WITHOUT_LOCK
    fence_locked = false
#endif
}

active proctype quiet_is_empty()
{
end:
    atomic { state[0] == QUIET && !ringing && buffered + visible > 0 -> assert(false) }
}
#endif
