/* The gate: a process's side of it, and the root's. Any thread may enter.
 *
 * A process asks the root once and keeps its admission, so later epochs on the same side send nothing. When
 * someone waits for the other side the root recalls all admissions, and each process returns its own once it
 * has no epoch open. The sides take turns, and a turn admits all who wait for that side.
 *
 * While the other side waits, a new epoch joins the current turn only by the rule of passing.h. A process
 * that still has its admission decides that itself, and any other urges the root to.
 *
 * Some thread waits for the outcome of every packet, so none is in flight when the window is freed. */
#include "src/rma/gate.h"

#include "endpoints/base/clock.h"
#include "endpoints/helper.h"
#include "src/rma/passing.h"
#include "src/rma/stream.h"

typedef enum { RANK_OUTSIDE, RANK_ADMITTED, RANK_RECALLED, RANK_WAITING /* plus its side */ } Standing;

typedef struct {
    uint8_t standing;
    uint16_t stream; /* that its requests come by */
} Member;

struct Gate {
    Lock lock; /* guards all */

    /* This process. */
    Side side;
    bool asked, admitted;
    uint64_t recalled_at; /* 0 unless it is to return its admission */
    int epochs;           /* that are open or wait for admission */
    uint64_t requests, urges, urges_heard;

    /* The root alone. */
    Side turn;
    uint64_t blocked_since; /* when the other side began to wait for this turn's end */
    int inside, unrecalled, waiting[SIDES];
    Member members[]; /* by rank */
};

Gate *gate_new(const Win *win)
{
    return memory_lines(sizeof(Gate) + (win->rank == win->root ? (size_t)win->size * sizeof(Member) : 0));
}

static Side other_side(Side side)
{
    return side == SIDE_ALL ? SIDE_EXCLUSIVE : SIDE_ALL;
}

static void tell_root_locked(Win *win, GateMessage message)
{
    target_notify(target_get(win, win->root), PACKET_RMA_GATE, message, PACKET_URGENT);
}

static void return_if_unused_locked(Win *win)
{
    Gate *gate = win->gate;
    if (!gate->recalled_at || gate->epochs)
        return;
    gate->admitted = gate->asked = false;
    gate->recalled_at = 0;
    tell_root_locked(win, GATE_RETURN);
    window_wake(win);
}

/* One thread on its way in. */
typedef struct {
    Side side;
    bool holds_locks;
    bool joined;    /* it counts among the process's epochs */
    uint64_t urges; /* that the root has to have heard */
} Entrant;

typedef enum { ENTRY_WAITS, ENTRY_DONE, ENTRY_CLASHES } Entry;

/* A request returns an admission to the other side. */
static void join_locked(Win *win, Side side)
{
    Gate *gate = win->gate;
    gate->epochs++;
    if (gate->asked && gate->side == side)
        return;
    gate->side = side;
    gate->asked = true;
    gate->admitted = false;
    gate->requests++;
    tell_root_locked(win, side == SIDE_ALL ? GATE_ASK_ALL : GATE_ASK_EXCLUSIVE);
}

static Entry try_enter_locked(Win *win, Entrant *entrant, bool may_urge)
{
    Gate *gate = win->gate;
    if (!entrant->joined) {
        if (gate->epochs && gate->side != entrant->side)
            return ENTRY_CLASHES;
        if (gate->recalled_at && !passing_allowed(gate->recalled_at, entrant->holds_locks))
            return ENTRY_WAITS;
        join_locked(win, entrant->side);
        entrant->joined = true;
        may_urge = entrant->holds_locks;
    }
    if (gate->urges_heard < entrant->urges)
        return ENTRY_WAITS;
    if (!gate->admitted && may_urge) {
        tell_root_locked(win, entrant->holds_locks ? GATE_URGE_AS_HOLDER : GATE_URGE);
        entrant->urges = ++gate->urges;
    }
    return gate->admitted ? ENTRY_DONE : ENTRY_WAITS;
}

static Entry try_enter(Win *win, Entrant *entrant, bool may_urge)
{
    lock_acquire(&win->gate->lock, LOCK_HANDLER);
    const Entry entry = try_enter_locked(win, entrant, may_urge);
    lock_release(&win->gate->lock);
    return entry;
}

int gate_enter(Win *win, Side side, bool holds_locks)
{
    /* A recall may come while the program computes. */
    const int error = win->hints.no_locks ? error_from(helper_start()) : MPI_SUCCESS;
    if (error)
        return error;
    Entrant entrant = {.side = side, .holds_locks = holds_locks};
    Waiter waiter = window_waiter(win);
    Patience patience = {0};
    Entry entry;
    for (bool due = false; (entry = try_enter(win, &entrant, due)) == ENTRY_WAITS;)
        due = patience_step(&patience, &waiter);
    waiter_finish(&waiter);
    if (entry == ENTRY_CLASHES)
        return error_new(MPI_ERR_RMA_SYNC, "another thread is opening an epoch of %s",
                         side == SIDE_ALL ? "MPI_Win_lock" : "MPI_Win_lock_all");
    return MPI_SUCCESS;
}

void gate_leave(Win *win)
{
    Gate *gate = win->gate;
    lock_acquire(&gate->lock, LOCK_HANDLER);
    gate->epochs--;
    return_if_unused_locked(win);
    lock_release(&gate->lock);
}

static bool hear_root_locked(Win *win, GateMessage message)
{
    Gate *gate = win->gate;
    if (message == GATE_ADMIT && gate->asked && !gate->admitted) {
        gate->admitted = true;
    } else if (message == GATE_URGE_HEARD && gate->urges_heard < gate->urges) {
        gate->urges_heard++;
    } else if (message == GATE_RECALL) {
        /* Without an admission, it has crossed a request for the other side. */
        gate->recalled_at = gate->admitted ? clock_nanoseconds() : 0;
        return_if_unused_locked(win);
    } else {
        return false;
    }
    return true;
}

static void tell_member_locked(const Win *win, int rank, GateMessage message)
{
    const Address packet = {window_id(win), win->rank, win->gate->members[rank].stream, message};
    packet_send_or_wait(stream_answer_channel(peer_get(comm_peer(win->comm, rank)), packet.stream),
                        PACKET_RMA_GATE, &packet, sizeof packet, NULL, 0, 0,
                        message == GATE_RECALL ? PACKET_URGENT : PACKET_NOW);
}

static void admit_locked(const Win *win, int rank)
{
    Gate *gate = win->gate;
    gate->members[rank].standing = RANK_ADMITTED;
    gate->waiting[gate->turn]--;
    gate->inside++;
    gate->unrecalled++;
    tell_member_locked(win, rank, GATE_ADMIT);
}

static void advance_locked(const Win *win)
{
    Gate *gate = win->gate;
    if (!gate->inside) {
        if (gate->waiting[other_side(gate->turn)]) {
            gate->turn = other_side(gate->turn);
            gate->blocked_since = clock_nanoseconds();
        }
        for (int rank = 0; gate->waiting[gate->turn]; rank++)
            if (gate->members[rank].standing == RANK_WAITING + gate->turn)
                admit_locked(win, rank);
    }
    for (int rank = 0; gate->waiting[other_side(gate->turn)] && gate->unrecalled; rank++) {
        if (gate->members[rank].standing != RANK_ADMITTED)
            continue;
        gate->members[rank].standing = RANK_RECALLED;
        gate->unrecalled--;
        tell_member_locked(win, rank, GATE_RECALL);
    }
}

static void take_back_locked(Gate *gate, Member *member)
{
    gate->inside -= member->standing != RANK_OUTSIDE;
    gate->unrecalled -= member->standing == RANK_ADMITTED;
    member->standing = RANK_OUTSIDE;
}

static bool hear_member_locked(const Win *win, const Address *packet)
{
    Gate *gate = win->gate;
    Member *member = &gate->members[packet->rank];
    member->stream = packet->stream;
    if (packet->flags == GATE_URGE || packet->flags == GATE_URGE_AS_HOLDER) {
        if (member->standing == RANK_WAITING + gate->turn &&
            passing_allowed(gate->blocked_since, packet->flags == GATE_URGE_AS_HOLDER))
            admit_locked(win, packet->rank);
        tell_member_locked(win, packet->rank, GATE_URGE_HEARD);
    } else if (packet->flags == GATE_RETURN) {
        if (member->standing != RANK_RECALLED)
            return false;
        take_back_locked(gate, member);
    } else {
        const Side side = packet->flags == GATE_ASK_ALL ? SIDE_ALL : SIDE_EXCLUSIVE;
        if (member->standing >= RANK_WAITING)
            return false;
        take_back_locked(gate, member);
        member->standing = (uint8_t)(RANK_WAITING + side);
        if (!gate->waiting[side]++ && side != gate->turn)
            gate->blocked_since = clock_nanoseconds();
        if (side == gate->turn && !gate->waiting[other_side(side)])
            admit_locked(win, packet->rank);
    }
    advance_locked(win);
    return true;
}

bool gate_receive(Win *win, const Address *packet)
{
    const bool for_root = packet->flags < GATE_ADMIT;
    if ((for_root ? win->rank : packet->rank) != win->root)
        return false;
    lock_acquire(&win->gate->lock, LOCK_HANDLER);
    const bool valid = for_root ? hear_member_locked(win, packet) : hear_root_locked(win, packet->flags);
    lock_release(&win->gate->lock);
    if (!for_root)
        window_wake(win);
    return valid;
}

uint64_t gate_requests(Win *win)
{
    lock_acquire(&win->gate->lock, LOCK_HANDLER);
    const uint64_t requests = win->gate->requests;
    lock_release(&win->gate->lock);
    return requests;
}
