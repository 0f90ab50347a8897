/* Moving routes: threads send to one destination, each with a channel of its own. They claim, borrow and take over
 * tag bindings and change the route's generation, at any moment.
 *
 * A channel's position is the set of messages that the receiver delivers before the channel's next packet, so a
 * FENCE is a union; rings.pml checks that the receiver honours it. A message has to follow
 * - every message with its tag whose send returned before its own began, in any thread;
 * - every such message with any tag, if it is stamped SOLE;
 * - every message stamped in an earlier generation, on which order.pml relies.
 *
 * Two threads send two tags, or with THREE_THREADS three send one.
 * Each FAULT_ leaves out one rule, and has to fail. */
#ifdef THREE_THREADS
#define THREADS 3
#define TAGS 1
#define CHANGES 1
#define STARTS_SHARED true
#else
#define THREADS 2
#define TAGS 2
#define CHANGES 3
#define STARTS_SHARED false
#endif
#define SENDS 4
#define UNBOUND 7

#define me _pid
#define bit_of(n) (1 << (n))
#define is_member(c) (members & bit_of(c))
#define carries(c) (shared -> binding[tag] == c : is_member(c))

bool route_locked, shared = STARTS_SHARED;
byte locked;      /* a set of channels, like the next two */
byte members = 1;
byte fenced = 1;  /* these have put this generation's FENCEs */
byte binding[2] = UNBOUND;
byte position[THREADS], noted[THREADS];
byte begun, changes;
byte returned, stamped, earlier, tagged[2]; /* sets of messages, for the assertions */
hidden byte i;

inline lock(c) { atomic { !(locked & bit_of(c)) -> locked = locked | bit_of(c); held = held | bit_of(c) } }
inline unlock_all() { d_step { locked = locked & ~held; held = 0 } }
inline lock_route() { atomic { !route_locked -> route_locked = true } }

/* In ascending order. */
inline lock_wanted()
{
    do
    :: atomic { wanted & 1 && !(locked & 1) -> locked = locked | 1; held = held | 1; wanted = wanted & ~1 }
    :: atomic { (wanted & 3) == 2 && !(locked & 2) -> locked = locked | 2; held = held | 2; wanted = wanted & ~2 }
    :: atomic { wanted == 4 && !(locked & 4) -> locked = locked | 4; held = held | 4; wanted = 0 }
    :: wanted == 0 -> break
    od;
    skip
}

inline put_generation_fences(c)
{
    if
    :: !(fenced & bit_of(c)) ->
#ifndef FAULT_NO_GENERATION_FENCE
        for (i : 0 .. THREADS - 1) { position[c] = position[c] | noted[i] }
#endif
        fenced = fenced | bit_of(c)
    :: else
    fi
}

inline send_on(c)
{
#ifndef FAULT_STAMP_BEFORE_LOCK
    stamped = stamped | message;
#endif
    d_step {
        put_generation_fences(c);
        assert((before & tagged[tag] & ~position[c]) == 0);
        assert(shared || (before & ~position[c]) == 0);
        assert((earlier & ~position[c]) == 0);
        position[c] = position[c] | message;
        returned = returned | message;
        message = 0; before = 0; tag = 0
    }
}

inline change_generation()
{
    lock_route();
#ifdef FAULT_CHANGE_WITHOUT_MEMBER_LOCKS
    wanted = bit_of(me);
#else
    wanted = members | bit_of(me);
#endif
    lock_wanted();
    d_step {
        for (i : 0 .. THREADS - 1) { noted[i] = (is_member(i) -> position[i] : 0) }
        earlier = stamped
    }
    atomic {
        if :: shared = true :: shared = false fi;
        members = bit_of(me); fenced = 0; binding[0] = UNBOUND; binding[1] = UNBOUND
    }
#ifndef FAULT_CHANGER_FENCES_LATE
    /* The next change forgets the old members, and may come before this generation's first message. */
    d_step { put_generation_fences(me) }
#endif
    atomic { unlock_all(); route_locked = false }
}

/* The route's lock keeps a channel from joining behind a change that has already listed the members. */
inline join()
{
#ifdef FAULT_JOIN_WITHOUT_ROUTE_LOCK
    members = members | (shared -> bit_of(me) : 0)
#else
    lock_route();
    atomic { members = members | (shared -> bit_of(me) : 0); route_locked = false }
#endif
}

inline borrow()
{
    lock(owner);
    if
#ifdef FAULT_BORROW_WITHOUT_RECHECK
    :: true -> send_on(owner)
#else
    :: carries(owner) -> send_on(owner)
    :: else
#endif
    fi
}

#if defined FAULT_TAKE_OVER_WITHOUT_RECHECK
#define may_take_over (shared && is_member(me))
#elif defined FAULT_TAKE_OVER_BY_FORMER_MEMBER
#define may_take_over (binding[tag] == owner)
#else
#define may_take_over (binding[tag] == owner && is_member(me))
#endif

inline take_over()
{
#ifdef FAULT_TAKE_OVER_WITHOUT_OLD_LOCK
    wanted = bit_of(me);
#else
    wanted = bit_of(me) | bit_of(owner);
#endif
    lock_wanted();
    if
    :: may_take_over ->
#ifndef FAULT_TAKE_OVER_WITHOUT_FENCE
        position[me] = position[me] | position[owner];
#endif
        binding[tag] = me;
        send_on(me)
    :: else
    fi
}

inline try_to_send()
{
    lock(me);
    if
    :: !shared && is_member(me) -> send_on(me)
    :: atomic { !shared && !is_member(me) -> owner = members >> 1 } unlock_all(); borrow()
    :: shared && !is_member(me) -> unlock_all(); join()
    :: shared && is_member(me) ->
        d_step { binding[tag] = (binding[tag] == UNBOUND -> me : binding[tag]); owner = binding[tag] }
        if
        :: owner == me -> send_on(me)
        :: else -> unlock_all(); if :: borrow() :: take_over() fi
        fi
    fi;
    atomic { unlock_all(); owner = 0 }
}

active [THREADS] proctype sender()
{
    byte message, before, tag, owner, held, wanted;
end:
    do
    :: atomic {
            begun < SENDS -> message = bit_of(begun); before = returned;
            if :: tag = 0 :: begun > 0 -> tag = TAGS - 1 fi;
            tagged[tag] = tagged[tag] | message; begun++
        }
#ifdef FAULT_STAMP_BEFORE_LOCK
        stamped = stamped | message;
#endif
        do
        :: message != 0 -> try_to_send()
        :: atomic { message != 0 && changes < CHANGES -> changes++ } change_generation()
        :: message == 0 -> break
        od
    od
}
