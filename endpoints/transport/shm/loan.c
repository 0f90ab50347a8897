/* Each endpoint keeps a ledger of its loans, under a lock of its own. */
#include "endpoints/transport/shm/loan.h"

#include "endpoints/transport/shm/chunk.h"
#include "endpoints/transport/shm/record.h"

#include <string.h>

enum {
    LOANS_MAX = 64,
    LENT_LINES_MAX = (1 << 20) / CACHE_LINE, /* more would not stay in a core's own cache */
    BALANCES = 32,
    REFUSALS_BETWEEN_COLLECTIONS = 64
};

/* At the start of a block that is lent. */
typedef struct {
    uint16_t endpoint, index; /* in the lender's ledger */
    _Atomic bool given_up;
} Tag;

_Static_assert(sizeof(Tag) <= BLOCK_BODY_OFFSET, "it lies before the body");

typedef struct {
    const ShmPeer *lender;
    Tag *tag;
    uint32_t line;
    uint16_t size_class;
    bool idle; /* since the last tidying */
} Borrowed;

typedef struct {
    OWN_LINE_PAIR Lock lock;
    uint64_t lent_mask;
    uint32_t lent_lines, borrowed_count, refusals;
    uint32_t balances[BALANCES]; /* by a hash of the peer: lines received, less those sent */
    Block *lent[LOANS_MAX];
    Borrowed borrowed[LOANS_MAX]; /* the newest last */
} Ledger;

static Ledger ledgers[ENDPOINTS_MAX];

static uint32_t *balance_of(Ledger *ledger, const ShmPeer *peer)
{
    return &ledger->balances[(unsigned)peer->number % BALANCES];
}

static void take_back_locked(Ledger *ledger, unsigned index)
{
    Block *block = ledger->lent[index];
    ledger->lent_mask &= ~((uint64_t)1 << index);
    ledger->lent_lines -= pool_block_lines(block);
    pool_return((unsigned)(ledger - ledgers), block);
}

static void collect_given_up_locked(Ledger *ledger)
{
    for (uint64_t left = ledger->lent_mask; left; left &= left - 1) {
        const unsigned index = (unsigned)__builtin_ctzll(left);
        const Block *block = ledger->lent[index];
        if (atomic_load_explicit(&((Tag *)block->address)->given_up, memory_order_acquire)) {
            chunk_note_visit(block->address, block->line);
            take_back_locked(ledger, index);
        }
    }
}

static Borrowed remove_borrowed_locked(Ledger *ledger, unsigned index)
{
    Borrowed *place = &ledger->borrowed[index];
    const Borrowed removed = *place;
    memmove(place, place + 1, (--ledger->borrowed_count - index) * sizeof *place);
    return removed;
}

static void give_up_locked(Ledger *ledger, unsigned index)
{
    atomic_store_explicit(&remove_borrowed_locked(ledger, index).tag->given_up, true, memory_order_release);
}

static LoanBlock find_borrowed_locked(Ledger *ledger, const ShmPeer *peer, unsigned size_class)
{
    for (unsigned index = ledger->borrowed_count; index--;) {
        if (ledger->borrowed[index].lender == peer && ledger->borrowed[index].size_class == size_class) {
            const Borrowed found = remove_borrowed_locked(ledger, index);
            return (LoanBlock){found.tag, found.line, LOAN_RETURNED};
        }
    }
    return (LoanBlock){0};
}

/* A look at the loans costs a cache miss for each, so a full ledger seldom takes one. */
static LoanBlock lend_locked(Ledger *ledger, size_t lines, bool optional)
{
    if (!~ledger->lent_mask || ledger->lent_lines >= LENT_LINES_MAX) {
        if (++ledger->refusals % REFUSALS_BETWEEN_COLLECTIONS == 0)
            collect_given_up_locked(ledger);
        return (LoanBlock){0};
    }
    const unsigned endpoint = (unsigned)(ledger - ledgers);
    Block *block = pool_take(endpoint, lines, optional);
    if (!block)
        return (LoanBlock){0};
    const unsigned index = (unsigned)__builtin_ctzll(~ledger->lent_mask);
    ledger->lent_mask |= (uint64_t)1 << index;
    ledger->lent_lines += pool_block_lines(block);
    ledger->lent[index] = block;
    block->cleared = 0;
    Tag *tag = block->address;
    tag->endpoint = (uint16_t)endpoint;
    tag->index = (uint16_t)index;
    atomic_store_explicit(&tag->given_up, false, memory_order_relaxed);
    return (LoanBlock){tag, block->line, LOAN_GRANTED};
}

LoanBlock loan_take(unsigned endpoint, ShmPeer *peer, size_t lines, bool optional)
{
    if (peer == &arena_self || peer->number >= endpoints_config.size)
        return (LoanBlock){0};
    Ledger *ledger = &ledgers[endpoint];
    lock_acquire(&ledger->lock, LOCK_WORKER);
    uint32_t *balance = balance_of(ledger, peer);
    LoanBlock block = find_borrowed_locked(ledger, peer, pool_size_class(lines));
    if (!block.address && *balance >= lines)
        block = lend_locked(ledger, lines, optional);
    *balance -= (uint32_t)size_min(*balance, lines);
    lock_release(&ledger->lock);
    return block;
}

void loan_note_read(unsigned endpoint, ShmPeer *peer, size_t lines, LoanBlock block)
{
    if (peer == &arena_self)
        return;
    Tag *tag = block.address;
    Ledger *ledger = &ledgers[block.loan == LOAN_RETURNED ? tag->endpoint : endpoint];
    lock_acquire(&ledger->lock, LOCK_WORKER);
    uint32_t *balance = balance_of(ledger, peer);
    *balance = (uint32_t)size_min(*balance + lines, LENT_LINES_MAX);
    if (block.loan == LOAN_RETURNED) {
        take_back_locked(ledger, tag->index);
    } else if (block.loan == LOAN_GRANTED) {
        if (ledger->borrowed_count == LOANS_MAX)
            give_up_locked(ledger, 0);
        ledger->borrowed[ledger->borrowed_count++] =
            (Borrowed){peer, tag, block.line, (uint16_t)pool_size_class(lines), false};
    }
    lock_release(&ledger->lock);
}

/* Returns whether it still has loans. */
static bool tidy_ledger(Ledger *ledger)
{
    if (!lock_try(&ledger->lock, LOCK_WORKER))
        return true;
    for (unsigned index = ledger->borrowed_count; index--;) {
        if (ledger->borrowed[index].idle)
            give_up_locked(ledger, index);
        else
            ledger->borrowed[index].idle = true;
    }
    collect_given_up_locked(ledger);
    const bool more = ledger->borrowed_count || ledger->lent_mask;
    lock_release(&ledger->lock);
    return more;
}

bool loans_tidy(void)
{
    bool more = false;
    for (unsigned endpoint = 0; endpoint < endpoint_count; endpoint++)
        more |= tidy_ledger(&ledgers[endpoint]);
    return more;
}

LoanCounts loans_count(unsigned endpoint)
{
    Ledger *ledger = &ledgers[endpoint];
    lock_acquire(&ledger->lock, LOCK_WORKER);
    const LoanCounts counts = {(unsigned)__builtin_popcountll(ledger->lent_mask), ledger->borrowed_count};
    lock_release(&ledger->lock);
    return counts;
}
