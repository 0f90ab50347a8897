/* The gate: a process's side of it, and the root's. Any thread may enter.
 *
 * A process asks the root once and keeps its admission, so later epochs on the same side send nothing. When
 * someone waits for the other side the root recalls all admissions, and each process returns its own once it
 * has no epoch open. The sides take turns, and a turn admits all who wait for that side.
 *
 * An epoch of MPI_Win_lock_all waits for no lock once admitted, so it is in no cycle of waits. One that is
 * not yet admitted could be: it waits for an exclusive request, that for a shared lock, and the holder of
 * that lock for the next exclusive turn. Hence a process that holds a lock may join the current exclusive
 * turn late.
 *
 * Some thread waits for the outcome of every packet, so none is in flight when the window is freed. */
#include "src/rma/gate.h"

#include "endpoints/helper.h"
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
    bool asked, recalled;
    _Atomic bool admitted;
    int epochs; /* that are open or wait for admission */
    uint64_t requests, urges;
    _Atomic uint64_t urges_heard;

    /* The root alone. */
    Side turn;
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
    if (!gate->recalled || gate->epochs)
        return;
    gate->admitted = gate->asked = gate->recalled = false;
    tell_root_locked(win, GATE_RETURN);
}

/* Returns how many urges the root has to have heard. A request returns an admission to the other side. */
static uint64_t ask_locked(Win *win, Side side, bool holds_locks)
{
    Gate *gate = win->gate;
    gate->epochs++;
    if (!gate->asked || gate->side != side) {
        gate->side = side;
        gate->asked = true;
        gate->admitted = gate->recalled = false;
        gate->requests++;
        tell_root_locked(win, side == SIDE_ALL ? GATE_ASK_ALL : GATE_ASK_EXCLUSIVE);
    }
    if (gate->admitted || !holds_locks)
        return 0;
    tell_root_locked(win, GATE_URGE);
    return ++gate->urges;
}

int gate_enter(Win *win, Side side, bool holds_locks)
{
    Gate *gate = win->gate;
    /* A recall may come while the program computes. */
    const int error = win->hints.no_locks ? error_from(helper_start()) : MPI_SUCCESS;
    if (error)
        return error;
    lock_acquire(&gate->lock, LOCK_HANDLER);
    const bool clashes = gate->epochs && gate->side != side;
    const uint64_t urges = clashes ? 0 : ask_locked(win, side, holds_locks);
    lock_release(&gate->lock);
    if (clashes)
        return error_new(MPI_ERR_RMA_SYNC, "another thread is opening an epoch of %s",
                         side == SIDE_ALL ? "MPI_Win_lock" : "MPI_Win_lock_all");
    Waiter waiter = window_waiter(win);
    while (!gate->admitted || gate->urges_heard < urges)
        waiter_step(&waiter);
    waiter_finish(&waiter);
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
        gate->recalled = gate->admitted; /* else it has crossed a request for the other side */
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
        if (gate->waiting[other_side(gate->turn)])
            gate->turn = other_side(gate->turn);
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
    if (packet->flags == GATE_URGE) {
        if (member->standing == RANK_WAITING + SIDE_EXCLUSIVE && gate->turn == SIDE_EXCLUSIVE)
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
        gate->waiting[side]++;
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
