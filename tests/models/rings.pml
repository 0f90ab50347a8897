/* Moving rings: two inlets move between two endpoints while the endpoints' threads poll them, and a third thread
 * polls by try-lock, as a pass or a sweep does. Inlet 0 carries messages 0 and 1; inlet 1 carries a FENCE for both,
 * then messages 2 and 3. All four must be handled once, in that order.
 *
 * A doorbell is a plain flag here; sleep.pml has its protocol. Each FAULT_ leaves out one rule, and has to fail. */
#define MOVES 3
#define FENCE_COUNT 2

#define packets(i) (2 + i)
#define at_fence(i) (i == 1 && delivered[1] == 0)
#define message_at(i) (i + delivered[i])
#define fence_is_open (delivered[0] >= FENCE_COUNT)

byte published[2], delivered[2], server[2];
bool locked[2], doorbell[2];
byte handled, moves;

inline move(inlet, e)
{
    server[inlet] = 1 - e;
#ifndef FAULT_MOVER_DOES_NOT_RING
    doorbell[1 - e] = true
#endif
}

inline handle(inlet)
{
    message = message_at(inlet);
#ifdef FAULT_DELIVERED_BEFORE_HANDLER
    delivered[inlet]++;
#endif
    d_step { assert(message == handled); handled++; message = 0 }
#ifndef FAULT_DELIVERED_BEFORE_HANDLER
    delivered[inlet]++
#endif
}

/* The caller holds the poll lock of e, which serves the inlet. */
inline drain(inlet, e)
{
    do
    :: delivered[inlet] < published[inlet] ->
        if
#ifdef FAULT_FENCE_IGNORED
        :: at_fence(inlet) -> delivered[inlet]++
#else
        :: at_fence(inlet) && fence_is_open -> delivered[inlet]++
        :: at_fence(inlet) && !fence_is_open -> stalled = true; break
#endif
        :: else -> handle(inlet)
        fi
    :: atomic { moves < MOVES -> moves++ }
        move(inlet, e);
#ifndef FAULT_READ_AFTER_MOVE
        break
#endif
    :: delivered[inlet] == published[inlet] -> break
    od
}

/* Nobody rings when a FENCE opens, so a thread that has left one unread keeps polling. */
#ifdef FAULT_SLEEP_AT_FENCE
#define has_work doorbell[_pid]
#else
#define has_work (doorbell[_pid] || stalled && fence_is_open)
#endif

active [2] proctype poller()
{
    byte inlet, message;
    bool stalled;
end:
    do
    :: has_work ->
        atomic { doorbell[_pid] = false; stalled = false }
        atomic { !locked[_pid] -> locked[_pid] = true }
        for (inlet : 0 .. 1) {
            if :: server[inlet] == _pid -> drain(inlet, _pid) :: else fi
        }
        locked[_pid] = false
    od
}

active proctype visitor()
{
    byte inlet, message, e;
    bool stalled;
    atomic { if :: inlet = 0 :: inlet = 1 fi; e = server[inlet] }
    if
    :: atomic { !locked[e] -> locked[e] = true }
        if
#ifdef FAULT_NO_SERVER_RECHECK
        :: true -> drain(inlet, e)
#else
        :: server[inlet] == e -> drain(inlet, e)
        :: else
#endif
        fi;
        locked[e] = false
    :: else
    fi
}

active proctype sender()
{
    byte inlet, e;
    do
    :: atomic {
            if
            :: published[0] < packets(0) -> inlet = 0
            :: published[0] == packets(0) && published[1] < packets(1) -> inlet = 1
            fi;
            published[inlet]++
        }
        e = server[inlet];
        atomic { doorbell[e] = true; e = 0 }
    :: published[1] == packets(1) -> break
    od;
    timeout;
    assert(handled == 4)
}
