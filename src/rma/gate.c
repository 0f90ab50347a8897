/* The gate: a process's side of it, and the root's. Any thread may enter.
 *
 * A process asks the root once and keeps its admission, so later epochs on the same side send nothing. When
 * someone waits for the other side the root recalls all admissions, and each process returns its own once it
 * has no epoch open. The sides take turns, and a turn admits all who wait for that side.
 *
 * While the other side waits, a new epoch joins the current turn only by the rule of passing.h. A process
 * that still has its admission decides that itself, and any other urges the root to.
 *
 * An exclusive request that waits at its target holds nothing, so it must not keep MPI_Win_lock_all out. When
 * those who wait for that urge the root at a time when nobody may pass, it presses the recalled processes.
 * Each asks its targets to suspend its requests, which keep their places but are not granted. If that leaves
 * it no other epoch, it gives up its admission by asking for the next, and resumes them when that comes.
 * Handlers do all this, since the owner of a lazy lock may be anywhere. The turn lasts until every press has
 * been answered.
 *
 * Some thread waits for the outcome of every packet, so none is in flight when the window is freed. */
#include "src/rma/gate.h"

#include "endpoints/base/clock.h"
#include "src/rma/passing.h"
#include "src/rma/stream.h"

enum { ROOT = 0 }; /* the rank that keeps the gate */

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
    int suspending, suspended; /* targets at SUSPENSION_ASKED and SUSPENSION_DONE */

    /* The root alone. */
    Side turn;
    uint64_t blocked_since; /* when the other side began to wait for this turn's end */
    int inside, unrecalled, waiting[SIDES];
    int presses;      /* that have not been answered */
    Member members[]; /* by rank */
};

Gate *gate_new(const Win *win)
{
    return memory_lines(sizeof(Gate) + (win->rank == ROOT ? (size_t)win->size * sizeof(Member) : 0));
}

static Side other_side(Side side)
{
    return side == SIDE_ALL ? SIDE_EXCLUSIVE : SIDE_ALL;
}

static void tell_root_locked(Win *win, GateMessage message)
{
    target_notify(target_get(win, ROOT), PACKET_RMA_GATE, message, PACKET_URGENT);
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

/* A request returns the admission that the process has. */
static void ask_locked(Win *win, Side side)
{
    Gate *gate = win->gate;
    gate->side = side;
    gate->asked = true;
    gate->admitted = false;
    gate->recalled_at = 0;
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
        gate->epochs++;
        if (!gate->asked || gate->side != entrant->side)
            ask_locked(win, entrant->side);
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

static void resume_locked(Win *win)
{
    for (Target *target = win->all_targets; win->gate->suspended; target = target->next) {
        if (target->suspension != SUSPENSION_DONE)
            continue;
        target->suspension = SUSPENSION_NONE;
        win->gate->suspended--;
        target_notify(target, PACKET_RMA_GATE, GATE_RESUME, PACKET_URGENT);
    }
}

static void answer_press_if_due_locked(Win *win)
{
    const Gate *gate = win->gate;
    if (gate->suspending)
        return;
    if (gate->admitted && gate->suspended && gate->suspended == gate->epochs)
        ask_locked(win, SIDE_EXCLUSIVE);
    else if (gate->admitted)
        resume_locked(win);
    tell_root_locked(win, GATE_PRESS_HEARD);
}

/* Epochs open and close meanwhile, so only a target's answer says that a request waits. */
static void suspend_locked(Win *win)
{
    for (Target *target = win->all_targets; target; target = target->next) {
        if (target->stage != STAGE_AWAITED || target->claim != CLAIM_EXCLUSIVE)
            continue;
        stream_ask(stream_home(target), FLUSH_REMOTE); /* a lazy request may not have left */
        target->suspension = SUSPENSION_ASKED;
        win->gate->suspending++;
        target_notify(target, PACKET_RMA_GATE, GATE_SUSPEND, PACKET_URGENT);
    }
}

static bool hear_target_locked(Win *win, Target *target, GateMessage message)
{
    if (!target || target->suspension != SUSPENSION_ASKED ||
        (message != GATE_SUSPENDED && message != GATE_NOT_WAITING))
        return false;
    target->suspension = message == GATE_SUSPENDED ? SUSPENSION_DONE : SUSPENSION_NONE;
    win->gate->suspended += message == GATE_SUSPENDED;
    win->gate->suspending--;
    answer_press_if_due_locked(win);
    return true;
}

static bool hear_root_locked(Win *win, GateMessage message)
{
    Gate *gate = win->gate;
    if (message == GATE_ADMIT && gate->asked && !gate->admitted) {
        gate->admitted = true;
        resume_locked(win);
    } else if (message == GATE_URGE_HEARD && gate->urges_heard < gate->urges) {
        gate->urges_heard++;
    } else if (message == GATE_RECALL) {
        /* Without an admission, it has crossed a request for the other side. */
        gate->recalled_at = gate->admitted ? clock_nanoseconds() : 0;
        return_if_unused_locked(win);
    } else if (message == GATE_PRESS && !gate->suspending) {
        if (gate->admitted)
            suspend_locked(win);
        answer_press_if_due_locked(win);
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
                        message == GATE_RECALL || message == GATE_PRESS ? PACKET_URGENT : PACKET_NOW);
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

static void admit_waiting_locked(const Win *win)
{
    const Gate *gate = win->gate;
    for (int rank = 0; gate->waiting[gate->turn]; rank++)
        if (gate->members[rank].standing == RANK_WAITING + gate->turn)
            admit_locked(win, rank);
}

/* Those who have suspended their requests do not urge, so they pass when the other side does. */
static void press_or_readmit_locked(const Win *win)
{
    Gate *gate = win->gate;
    if (passing_allowed(gate->blocked_since, false)) {
        admit_waiting_locked(win);
    } else if (!gate->presses && !passing_allowed(gate->blocked_since, true)) {
        for (int rank = 0; rank < win->size; rank++) {
            if (gate->members[rank].standing != RANK_RECALLED)
                continue;
            gate->presses++;
            tell_member_locked(win, rank, GATE_PRESS);
        }
    }
}

static void advance_locked(const Win *win)
{
    Gate *gate = win->gate;
    if (!gate->inside && !gate->presses) {
        if (gate->waiting[other_side(gate->turn)]) {
            gate->turn = other_side(gate->turn);
            gate->blocked_since = clock_nanoseconds();
        }
        admit_waiting_locked(win);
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
        else if (member->standing == RANK_WAITING + SIDE_ALL && gate->turn == SIDE_EXCLUSIVE)
            press_or_readmit_locked(win);
        tell_member_locked(win, packet->rank, GATE_URGE_HEARD);
    } else if (packet->flags == GATE_PRESS_HEARD) {
        if (!gate->presses)
            return false;
        gate->presses--;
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

static bool hear_locked(Win *win, const Address *packet)
{
    if (packet->flags < GATE_ADMIT)
        return win->rank == ROOT && hear_member_locked(win, packet);
    if (packet->flags < GATE_SUSPEND)
        return packet->rank == ROOT && hear_root_locked(win, packet->flags);
    return hear_target_locked(win, win->targets[packet->rank], packet->flags);
}

bool gate_receive(Win *win, const Address *packet)
{
    lock_acquire(&win->gate->lock, LOCK_HANDLER);
    const bool valid = hear_locked(win, packet);
    lock_release(&win->gate->lock);
    if (packet->flags >= GATE_ADMIT)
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
