/* Moving bins: a program posts receives, cancels and probes, each call from either of two endpoints, while a reader
 * files messages from either, and units move and regroup. A key is 0, 1 or ANY. The fine mask has a unit for each
 * key; the coarse mask, which ANY needs, has one for all.
 *
 * A thread sees only the matcher that it has locked. The assertions see both: a message takes the oldest receive
 * that fits, a receive takes the oldest message of a key, nothing is queued past its match, and a cancel fails only
 * if the receive has matched.
 *
 * The second call is a receive, or with CANCEL or PROBE one of those.
 * Each FAULT_ leaves out one rule, and has to fail. */
#define RECEIVES 2
#define MESSAGES 2
#define CHANGES 2
#define ANY 2
#define NONE 7

#define bit_of(n) (1 << (n))
#define unit_of(k) (coarse -> 0 : (k) % ANY)
#define fits(wanted, k) (wanted == ANY || wanted == k)
#define is_pending(r) (receive_at[r] != NONE)

bool mailbox_locked, coarse;
byte locked, members = 1; /* sets of endpoints */
byte directory[2] = NONE;
byte counter[2];

/* Receives are indexed in posting order and messages in sending order. `_at` is the matcher that queues one. */
byte receive_at[RECEIVES] = NONE, receive_key[RECEIVES], number[RECEIVES];
byte message_at[MESSAGES] = NONE, message_key[MESSAGES];
byte probe_at = NONE, probe_key;
byte matched, cancelled; /* sets of receives */
hidden byte i, exact, wild, found;

inline lock(e) { atomic { !(locked & bit_of(e)) -> locked = locked | bit_of(e); held = held | bit_of(e) } }
inline unlock_all() { d_step { locked = locked & ~held; held = 0 } }
inline lock_mailbox() { atomic { !mailbox_locked -> mailbox_locked = true } }
inline unlock_mailbox() { atomic { unlock_all(); mailbox_locked = false } }

inline lock_set(set)
{
    if
    :: (set) == 1 -> lock(0)
    :: (set) == 2 -> lock(1)
    :: (set) == 3 -> lock(0); lock(1)
    fi
}

/* Brings a unit's contents to an endpoint, from the matchers that the caller has locked. */
inline gather(unit, to)
{
    for (i : 0 .. RECEIVES - 1) {
        if
        :: is_pending(i) && held & bit_of(receive_at[i]) && unit_of(receive_key[i]) == unit ->
            receive_at[i] = to;
#ifndef FAULT_NUMBERS_NOT_RAISED
            counter[to] = (number[i] > counter[to] -> number[i] : counter[to])
#endif
        :: else
        fi
    }
#ifndef FAULT_MESSAGES_LEFT_BEHIND
    for (i : 0 .. MESSAGES - 1) {
        if
        :: held & bit_of(message_at[i]) && unit_of(message_key[i]) == unit -> message_at[i] = to
        :: else
        fi
    }
#endif
#ifndef FAULT_PROBE_LEFT_BEHIND
    if :: held & bit_of(probe_at) && unit_of(probe_key) == unit -> probe_at = to :: else fi;
#endif
    directory[unit] = to
}

inline lock_for_regroup()
{
    lock_mailbox();
    members = members | bit_of(me);
#ifdef FAULT_REGROUP_WITHOUT_MEMBER_LOCKS
    lock(me)
#else
    lock_set(members)
#endif
}

inline make_coarse()
{
    lock_for_regroup();
    d_step { coarse = true; directory[1] = NONE; gather(0, me) }
    unlock_mailbox()
}

/* A unit stays with its owner if it has contents, and is otherwise free to claim. */
inline make_fine()
{
    lock_for_regroup();
    d_step {
        found = 0; /* the set of keys in use */
        for (i : 0 .. RECEIVES - 1) { found = found | (is_pending(i) -> bit_of(receive_key[i]) : 0) }
#ifdef FAULT_FINER_UNDER_RECEIVE
        found = found & ~bit_of(ANY);
#endif
        for (i : 0 .. MESSAGES - 1) { found = found | (message_at[i] != NONE -> bit_of(message_key[i]) : 0) }
#ifdef FAULT_FINER_UNDER_PROBE
        found = found | (probe_at != NONE -> bit_of(probe_key % ANY) : 0);
#else
        found = found | (probe_at != NONE -> bit_of(probe_key) : 0);
#endif
        if
        :: coarse && !(found & bit_of(ANY)) ->
            coarse = false;
            directory[1] = (found & 2 -> directory[0] : NONE);
            directory[0] = (found & 1 -> directory[0] : NONE)
        :: else
        fi
    }
    unlock_mailbox()
}

inline move_unit()
{
    lock_mailbox();
    if
    :: atomic { directory[unit_of(key)] == 1 - me -> members = members | bit_of(me) }
#ifdef FAULT_MOVE_WITHOUT_OLD_LOCK
        lock(me);
        d_step { held = 3; gather(unit_of(key), me); held = bit_of(me) }
#else
        lock_set(3);
        d_step { gather(unit_of(key), me) }
#endif
    :: else
    fi;
    unlock_mailbox()
}

#if defined FAULT_NO_OWNER_RECHECK
#define still_owns (coarse || key != ANY)
#elif defined FAULT_NO_MASK_RECHECK
#define still_owns (directory[unit] == owner)
#else
#define still_owns ((coarse || key != ANY) && directory[unit_of(key)] == owner)
#endif

/* Only a member may claim, or a regroup would not hold the claimant's lock. */
#ifdef FAULT_CLAIM_WITHOUT_JOINING
#define may_claim true
#else
#define may_claim (members & bit_of(me))
#endif

/* Ends with the match lock of the owner of the key's unit. */
inline lock_owner()
{
    do
    :: lock(me);
        if
        :: key == ANY && !coarse -> unlock_all(); make_coarse()
        :: atomic { key != ANY || coarse -> unit = unit_of(key); claiming = (may_claim != 0) }
            d_step {
                if
                :: directory[unit] == NONE && claiming -> directory[unit] = me; members = members | bit_of(me)
                :: else
                fi;
                owner = directory[unit]
            }
            if
            :: owner == me && claiming -> break
            :: owner == NONE -> unlock_all(); lock_mailbox(); members = members | bit_of(me); unlock_mailbox()
            :: else ->
                unlock_all();
                lock(owner);
                if :: still_owns -> break :: else -> unlock_all() fi
            fi
        fi
    od;
    skip
}

inline leave() { atomic { unlock_all(); me = 0; key = 0; unit = 0; owner = 0; claiming = false } }

/* Sets `found` to the oldest message that fits. */
inline find_message()
{
    found = NONE;
    for (i : 0 .. MESSAGES - 1) {
        if :: found == NONE && message_at[i] == owner && fits(key, message_key[i]) -> found = i :: else fi
    }
    for (i : 0 .. MESSAGES - 1) {
        assert(message_at[i] == NONE || !fits(key, message_key[i]) ||
               found != NONE && (i >= found || message_key[i] != message_key[found]))
    }
}

inline match(r)
{
    assert(!((matched | cancelled) & bit_of(r)));
    matched = matched | bit_of(r); receive_at[r] = NONE; number[r] = 0
}

inline post(r)
{
    lock_owner();
    d_step {
        find_message();
        receive_key[r] = key;
        if
        :: found != NONE -> message_at[found] = NONE; message_key[found] = 0; match(r)
        :: else -> counter[owner]++; number[r] = counter[owner]; receive_at[r] = owner
        fi
    }
}

inline cancel(r)
{
#ifdef FAULT_CANCEL_WHERE_POSTED
    owner = posted_at; lock(owner);
#else
    lock_owner();
#endif
    d_step {
        if :: receive_at[r] == owner -> receive_at[r] = NONE; cancelled = bit_of(r) :: else fi;
        assert((matched ^ cancelled) & bit_of(r))
    }
}

inline probe()
{
    lock_owner();
    d_step { find_message(); if :: found == NONE -> probe_at = owner; probe_key = key :: else fi }
}

/* The oldest receives of the key's bin and of the wildcard's bin compete by posting number. */
inline deliver(m)
{
    exact = NONE; wild = NONE;
    for (i : 0 .. RECEIVES - 1) {
        if
        :: receive_at[i] == owner && receive_key[i] == key && exact == NONE -> exact = i
        :: receive_at[i] == owner && receive_key[i] == ANY && wild == NONE -> wild = i
        :: else
        fi
    }
    found = (exact == NONE || wild != NONE && number[wild] <= number[exact] -> wild : exact);
    for (i : 0 .. RECEIVES - 1) { assert(i >= found || !is_pending(i) || !fits(receive_key[i], key)) }
    if
    :: found != NONE -> match(found)
    :: else ->
        message_at[m] = owner; message_key[m] = key;
        if :: probe_at == owner && fits(probe_key, key) -> probe_at = NONE :: else fi;
        assert(probe_at == NONE || !fits(probe_key, key))
    fi
}

inline choose_endpoint() { if :: me = 0 :: me = 1 fi }
inline choose_key() { if :: key = 0 :: key = 1 :: key = ANY fi }

active proctype program()
{
    byte me, key, unit, owner, held, posted_at;
    bool claiming;
    atomic { choose_endpoint(); if :: key = 1 :: key = ANY fi }
    post(0);
#ifdef FAULT_CANCEL_WHERE_POSTED
    posted_at = owner;
#endif
    leave();
#if !defined CANCEL && !defined PROBE
    atomic { choose_endpoint(); choose_key() }
    post(1);
    leave();
#endif
#if defined CANCEL
    atomic { choose_endpoint(); key = receive_key[0] }
    cancel(0);
    leave();
#elif defined PROBE
    atomic { choose_endpoint(); choose_key() }
    probe();
    leave();
#endif
}

active proctype reader()
{
    byte me, key, unit, owner, held, m;
    bool claiming;
    for (m : 0 .. MESSAGES - 1) {
        atomic { choose_endpoint(); if :: key = 0 :: key = 1 fi }
        lock_owner();
        d_step { deliver(m) }
        leave()
    }
}

active proctype mover()
{
    byte me, key, held, changes;
    for (changes : 1 .. CHANGES) {
        if
        :: atomic { choose_endpoint(); if :: key = 0 :: key = 1 fi } move_unit()
        :: atomic { coarse -> choose_endpoint() } make_fine()
        fi;
        atomic { me = 0; key = 0 }
    }
}
