#include "endpoints/transport/stranger.h"

#include "endpoints/base/map.h"
#include "endpoints/base/memory.h"
#include "endpoints/base/ulimits.h"

typedef struct Stranger {
    ProcessName name; /* fixed while it has the number, and kept afterwards */
    char *_Atomic card;
    _Atomic int holds, ties;

    /* Guarded by the lock. */
    int next; /* in the one queue that has it */
    bool queued, named;
} Stranger;

typedef struct {
    int first, last, length;
} NumberQueue;

/* The tables take about 64 bytes of address space for each, and so at most a 64th of a limit. */
enum { LIMIT_BYTES_EACH = 4096 };

static int limit;
static Lock lock;
static Stranger *table; /* by number, less the size of the job */
static _Atomic int fresh_used;
static Map jobs; /* by job: a Map from ranks to strangers */
static NumberQueue suspects, forgotten;

Result strangers_start(void)
{
    const size_t room = size_min(ulimit_of(RLIMIT_AS), ulimit_of(RLIMIT_DATA));
    limit = (int)size_min(PEERS_FOREIGN_MAX, room / LIMIT_BYTES_EACH + 1);
    table = peer_sparse_table((size_t)limit * sizeof *table);
    return table ? RESULT_OK : RESULT_NO_MEMORY;
}

int strangers_limit(void)
{
    return limit;
}

static Stranger *stranger_of(int number)
{
    return &table[number - endpoints_config.size];
}

static int number_of(const Stranger *stranger)
{
    return endpoints_config.size + (int)(stranger - table);
}

static void push_locked(NumberQueue *queue, int number)
{
    lock_assert_held(&lock);
    *(queue->length++ ? &stranger_of(queue->last)->next : &queue->first) = number;
    queue->last = number;
}

static int pop_locked(NumberQueue *queue)
{
    lock_assert_held(&lock);
    if (!queue->length)
        return -1;
    const int number = queue->first;
    queue->first = stranger_of(number)->next;
    queue->length--;
    return number;
}

static Stranger *meet_locked(ProcessName name)
{
    lock_assert_held(&lock);
    Map *ranks = map_find(&jobs, name.job);
    Stranger *stranger = ranks ? map_find(ranks, (uint64_t)name.rank) : NULL;
    if (stranger || (fresh_used == limit && !forgotten.length))
        return stranger;
    if (!ranks) {
        ranks = memory_lines_or_wait(sizeof *ranks);
        map_put_or_wait(&jobs, name.job, ranks);
    }
    stranger = fresh_used < limit ? &table[fresh_used++] : stranger_of(pop_locked(&forgotten));
    stranger->name = name;
    stranger->named = true;
    map_put_or_wait(ranks, (uint64_t)name.rank, stranger);
    return stranger;
}

int stranger_number(ProcessName name)
{
    lock_acquire(&lock, LOCK_LEAF);
    const Stranger *stranger = meet_locked(name);
    lock_release(&lock);
    return stranger ? number_of(stranger) : -1;
}

bool strangers_met(void)
{
    return atomic_load_explicit(&fresh_used, memory_order_relaxed) > 0;
}

ProcessName stranger_name(int number)
{
    return stranger_of(number)->name;
}

const char *stranger_card(int number)
{
    return stranger_of(number)->card;
}

Result stranger_set_card(int number, const char *card)
{
    char *copy = memory_copy_text(card), *none = NULL;
    if (!copy)
        return RESULT_NO_MEMORY;
    if (!atomic_compare_exchange_strong(&stranger_of(number)->card, &none, copy))
        free(copy);
    return RESULT_OK;
}

void stranger_hold(int number)
{
    if (peer_is_stranger(number))
        stranger_of(number)->holds++;
}

void stranger_drop(int number)
{
    if (peer_is_stranger(number))
        stranger_of(number)->holds--;
}

int stranger_add_ties(int number, int change)
{
    return atomic_fetch_add(&stranger_of(number)->ties, change) + change;
}

bool stranger_is_untied(int number)
{
    return peer_is_stranger(number) && stranger_of(number)->ties == 0;
}

int *strangers_hold_all(int *count)
{
    lock_acquire(&lock, LOCK_LEAF);
    size_t most = 1;
    for (uint32_t i = 0; i < jobs.capacity; i++)
        most += jobs.slots[i].value ? ((const Map *)jobs.slots[i].value)->count : 0;
    int *numbers = memory_alloc_or_wait(most * sizeof *numbers);
    *count = 0;
    for (uint32_t i = 0; i < jobs.capacity; i++) {
        const Map *ranks = jobs.slots[i].value;
        for (uint32_t k = 0; ranks && k < ranks->capacity; k++) {
            Stranger *stranger = ranks->slots[k].value;
            if (stranger && peers_reached[number_of(stranger)]) {
                stranger->holds++;
                numbers[(*count)++] = number_of(stranger);
            }
        }
    }
    lock_release(&lock);
    return numbers;
}

void stranger_queue_push(int number)
{
    lock_acquire(&lock, LOCK_LEAF);
    if (!stranger_of(number)->queued)
        push_locked(&suspects, number);
    stranger_of(number)->queued = true;
    lock_release(&lock);
}

int stranger_queue_pop(void)
{
    lock_acquire(&lock, LOCK_LEAF);
    const int number = pop_locked(&suspects);
    if (number >= 0)
        stranger_of(number)->queued = false;
    lock_release(&lock);
    return number;
}

int stranger_queue_length(void)
{
    lock_acquire(&lock, LOCK_LEAF);
    const int length = suspects.length;
    lock_release(&lock);
    return length;
}

/* One that was queued again while it was being looked at has to wait for that turn. */
bool stranger_unname(int number)
{
    Stranger *stranger = stranger_of(number);
    lock_acquire(&lock, LOCK_LEAF);
    const bool unused = stranger->holds == 0 && !stranger->queued;
    if (unused && stranger->named) {
        Map *ranks = map_find(&jobs, stranger->name.job);
        map_remove(ranks, (uint64_t)stranger->name.rank);
        if (!ranks->count) {
            map_clear(ranks);
            free(map_remove(&jobs, stranger->name.job));
        }
        stranger->named = false;
    }
    lock_release(&lock);
    return unused;
}

void stranger_forget(int number)
{
    free(atomic_exchange(&stranger_of(number)->card, NULL));
    lock_acquire(&lock, LOCK_LEAF);
    push_locked(&forgotten, number);
    lock_release(&lock);
}
