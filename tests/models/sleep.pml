/* Sleeping and waking (endpoints/wait.c). Thread 1 waits for one message on endpoint 1 and leaves. The sender
 * then needs a second one handled there, with no thread of its own, before it sends what thread 0 waits for
 * on endpoint 0. A lost wake-up is a deadlock.
 *
 * The sender does not fence: its store stays in a buffer for any time, or until a sleeper's heavy fence.
 * Each FAULT_ leaves out one rule, and has to fail. */
#define VACANCY 4

byte ring[2], buffered[2], handled[2];
bool locked[2], polled[2], watchman;
byte sleeping, futex, asleep[2]; /* asleep: the futex bits that a thread waits with */

inline flush() { d_step { ring[0] = ring[0] + buffered[0]; ring[1] = ring[1] + buffered[1]; buffered[0] = 0; buffered[1] = 0 } }

inline wake(bits)
{
    futex++;
    d_step {
        asleep[0] = (asleep[0] & bits -> 0 : asleep[0]);
        asleep[1] = (asleep[1] & bits -> 0 : asleep[1])
    }
}

inline wake_if_asleep(e)
{
    if
    :: sleeping & 1 << e -> sleeping = sleeping & ~(1 << e); wake(1 << e)
    :: else
    fi
}

/* Sets `stirred` if there was work or another thread. */
inline poll(e)
{
    if
    :: atomic { !locked[e] -> locked[e] = true }
        do
        :: ring[e] > 0 ->
            atomic { ring[e]--; stirred = true }
            handled[e]++;
            wake_if_asleep(e)
        :: else -> break
        od;
        locked[e] = false
    :: else -> stirred = true
    fi
}

inline watch_if_vacant() { atomic { if :: !watchman -> watchman = true; watching = true :: else fi } }

active [2] proctype waiter()
{
    byte ticket, set;
    bool armed, watching, stirred;
    do
    :: handled[_pid] > 0 -> break
    :: handled[_pid] == 0 && !armed ->
        if
        :: polled[_pid] = true; poll(_pid)
        :: ticket = futex;
            watch_if_vacant();
            atomic {
                set = 1 << _pid;
                if
                :: watching && !polled[1 - _pid] -> set = 3
                :: watching && polled[1 - _pid] -> polled[1 - _pid] = false
                :: else
                fi
            }
            sleeping = sleeping | set;
#ifndef FAULT_NO_FENCE
            flush();
#endif
            if :: set & 1 -> poll(0) :: else fi;
            if :: set & 2 -> poll(1) :: else fi;
            armed = !stirred
        fi;
        stirred = false
    :: handled[_pid] == 0 && armed ->
        atomic {
            armed = false;
#ifdef FAULT_NO_HANDOVER
            asleep[_pid] = (futex == ticket -> set : 0)
#else
            asleep[_pid] = (futex == ticket -> set | (watching -> 0 : VACANCY) : 0)
#endif
        }
        if
        :: asleep[_pid] == 0
#ifndef FAULT_NO_TIMER
        :: watching && set != 3 -> asleep[_pid] = 0
#endif
        fi;
        watch_if_vacant()
    od;
    if :: watching -> watchman = false; wake(VACANCY) :: else fi
}

inline send(e)
{
    buffered[e]++;
    if
    :: sleeping & 1 << e -> flush(); wake_if_asleep(e)
    :: else
    fi
}

active proctype sender()
{
    send(1);
    handled[1] == 1;
    send(1);
    handled[1] == 2;
    send(0)
}

active proctype store_buffer()
{
end:
    do :: buffered[0] + buffered[1] > 0 -> flush() od
}
