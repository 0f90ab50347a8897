/* Ordered matching (endpoints/order.c): sends that the program orders go down two channels, two threads poll
 * them, and a third switches the context to ordered matching at any moment. Messages must be released in the
 * order of sending, and all of them in the end.
 *
 * NETWORK uses dense stamps, and lets a message arrive long after its send. Each FAULT_ leaves out one rule,
 * and has to fail. */
#define SENDS 4

mtype = { unsent, travelling, unexpected, held, gone };

mtype state[SENDS] = unsent;
byte pass_of[SENDS];
chan wire[2] = [SENDS] of { byte };
bool locked[2], unsettled[2], merged;
byte passes;
byte arrived, highest, through, missing; /* of dense stamps; message m has stamp m + 1 */

#define any_held (state[0] == held || state[1] == held || state[2] == held || state[3] == held)
#define all_gone_before(m) ((m < 1 || state[0] == gone) && (m < 2 || state[1] == gone) && (m < 3 || state[2] == gone))

inline lock(e) { atomic { !locked[e] -> locked[e] = true } }

inline read_one(e)
{
    atomic {
        wire[e] ? m;
        if
        :: merged && m == through && missing == 0 && !any_held ->
            assert(all_gone_before(m));
            state[m] = gone; through++
        :: merged && (m != through || missing > 0 || any_held) ->
            state[m] = held; pass_of[m] = passes; unsettled[e] = true;
            if :: missing > 0 && m < through -> missing-- :: else fi
        :: else ->
#ifdef NETWORK
            arrived++;
            highest = (m + 1 > highest -> m + 1 : highest);
#endif
            if :: state[m] = unexpected :: state[m] = gone /* to an exact receive */ fi
        fi;
        m = 0
    }
}

#ifdef NETWORK
#define proven(m) (missing == 0 && m <= through)
#elif defined FAULT_RUNNING_PASS
#define proven(m) (pass_of[m] <= pass)
#else
#define proven(m) (pass_of[m] < pass)
#endif

inline release()
{
    d_step {
        for (m : 0 .. SENDS - 1) {
            if
            :: state[m] == held && proven(m) ->
                assert(all_gone_before(m));
                state[m] = gone;
                through = (m >= through -> m + 1 : through)
            :: state[m] == held && !proven(m) -> break
            :: else
            fi
        }
        m = 0; e = 0; pass = 0
    }
}

inline settle()
{
    atomic { passes++; pass = passes }
#ifndef NETWORK
    for (e : 0 .. 1) {
        if
        :: lock(e);
            do :: nempty(wire[e]) -> read_one(e) :: empty(wire[e]) -> break od;
            locked[e] = false
#ifdef FAULT_TRY_LOCK
        :: locked[e]
#endif
        fi
    }
#endif
    release()
}

active proctype sender()
{
    byte m;
    for (m : 0 .. SENDS - 1) {
        atomic { state[m] = travelling; if :: wire[0] ! m :: wire[1] ! m fi }
    }
}

active [2] proctype poller()
{
    byte m, e, pass;
    bit own = _pid - 1;
end:
    do
    :: atomic { !locked[own] && (nempty(wire[own]) || unsettled[own]) -> locked[own] = true }
        if :: nempty(wire[own]) -> read_one(own) :: empty(wire[own]) fi;
        if
        :: atomic { unsettled[own] -> unsettled[own] = false; locked[own] = false } settle()
        :: else -> locked[own] = false
        fi
    od
}

active proctype switcher()
{
    byte m, e, pass;
    lock(0);
    lock(1);
    d_step {
        for (m : 0 .. SENDS - 1) {
            if :: state[m] == unexpected -> state[m] = held :: else fi
        }
#ifdef NETWORK
        through = highest;
#ifndef FAULT_NO_COUNT
        missing = highest - arrived;
#endif
#endif
        merged = true; locked[0] = false; locked[1] = false; m = 0
    }
#ifdef FAULT_NO_PASS_AT_SWITCH
    pass = 1;
    release();
#else
    settle();
#endif
    timeout;
    for (m : 0 .. SENDS - 1) { assert(state[m] == gone) }
}
