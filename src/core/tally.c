/* All threads' tables of tallies. A table grows with the objects that its thread has pinned, up to a limit.
 * At that, and when the thread exits, its balances move to one shared map.
 *
 * A thread adds a tally with no lock. The mutex keeps others out while it rebuilds its table. It is a plain
 * one, since threads exit at any time and thread level. */
#include "src/core/tally.h"

#include "endpoints/base/map.h"
#include "endpoints/base/memory.h"

#include <pthread.h>

enum { SLOTS_MIN = 16, SLOTS_MAX = 4096, TALLIED_BY_NONE = 0, TALLIED_BY_MANY = UINT16_MAX };

typedef struct {
    TallyTable table;
    size_t used; /* slots that are not empty */
    uint32_t number;
} Tallier;

static const Object forgotten; /* stands in a slot that a search has to pass, and that may be used again */
static Tally no_tally;         /* is never written */

THREAD_LOCAL TallyTable thread_tallies = {.slots = &no_tally};
static THREAD_LOCAL Tallier *self;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Map talliers; /* by number */
static Map balances; /* by object: pins less unpins that no table has any more, unless that is 0 */
static uint32_t last_number;
static pthread_key_t exit_key;

static bool is_in_use(const Tally *tally)
{
    return tally->object && tally->object != &forgotten;
}

/* The object's tally, or the slot where it would go. */
static Tally *slot_of(const TallyTable *table, const Object *object)
{
    Tally *vacant = NULL;
    for (size_t i = tally_home(table, object);; i = (i + 1) & table->mask) {
        Tally *tally = &table->slots[i];
        const Object *there = tally->object;
        if (there == object)
            return tally;
        if (!there)
            return vacant ? vacant : tally;
        if (there == &forgotten && !vacant)
            vacant = tally;
    }
}

static uint32_t balance_locked(const Object *object)
{
    return (uint32_t)(uintptr_t)map_find(&balances, (uintptr_t)object);
}

static void move_balances_locked(const TallyTable *table)
{
    for (const Tally *tally = table->slots; tally <= table->slots + table->mask; tally++) {
        if (!is_in_use(tally) || tally->pinned == tally->unpinned)
            continue;
        const Object *object = tally->object;
        const uint32_t balance = balance_locked(object) + tally->pinned - tally->unpinned;
        if (balance)
            map_put_or_wait(&balances, (uintptr_t)object, (void *)(uintptr_t)balance);
        else
            map_remove(&balances, (uintptr_t)object);
    }
}

static void thread_exits(UNUSED void *value)
{
    pthread_mutex_lock(&mutex);
    move_balances_locked(&self->table);
    map_remove(&talliers, self->number);
    pthread_mutex_unlock(&mutex);
    free(self->table.slots);
    free(self);
    self = NULL;
    thread_tallies = (TallyTable){.slots = &no_tally};
}

__attribute__((constructor)) static void create_exit_key(void)
{
    pthread_key_create(&exit_key, thread_exits);
}

static TallyTable table_new(size_t slots)
{
    return (TallyTable){memory_line_pairs_or_wait(slots * sizeof(Tally)), slots - 1};
}

static COLD void register_thread(void)
{
    self = memory_lines_or_wait(sizeof *self);
    thread_tallies = self->table = table_new(SLOTS_MIN);
    pthread_setspecific(exit_key, self);
    pthread_mutex_lock(&mutex);
    do
        last_number = last_number % (TALLIED_BY_MANY + talliers.count) + 1;
    while (map_find(&talliers, last_number));
    self->number = last_number;
    map_put_or_wait(&talliers, self->number, self);
    pthread_mutex_unlock(&mutex);
}

/* Leaves the table at most a quarter full. */
static COLD void rebuild(void)
{
    const TallyTable old = self->table;
    size_t kept = 0, slots = SLOTS_MIN;
    for (size_t i = 0; i <= old.mask; i++)
        kept += is_in_use(&old.slots[i]);
    while (slots < 4 * kept)
        slots *= 2;
    const TallyTable table = table_new(size_min(slots, SLOTS_MAX));
    self->used = 0;
    pthread_mutex_lock(&mutex);
    if (slots > SLOTS_MAX)
        move_balances_locked(&old);
    for (const Tally *tally = old.slots; slots <= SLOTS_MAX && tally <= old.slots + old.mask; tally++) {
        if (is_in_use(tally)) {
            *slot_of(&table, tally->object) = (Tally){tally->object, tally->pinned, tally->unpinned};
            self->used++;
        }
    }
    thread_tallies = self->table = table;
    pthread_mutex_unlock(&mutex);
    free(old.slots);
}

/* An object is written at most twice in its life: for the first thread that counts it, and for the second. */
static void sign(Object *object)
{
    const uint16_t number = (uint16_t)size_min(self->number, TALLIED_BY_MANY);
    uint16_t found = object->tallied_by;
    if (found == TALLIED_BY_NONE && atomic_compare_exchange_strong(&object->tallied_by, &found, number))
        return;
    if (found != number && found != TALLIED_BY_MANY)
        object->tallied_by = TALLIED_BY_MANY;
}

NOINLINE Tally *tally_search(Object *object)
{
    if (!self)
        register_thread();
    Tally *tally = slot_of(&self->table, object);
    if (tally->object == object)
        return tally;
    if (!tally->object && self->used > self->table.mask / 2) {
        rebuild();
        tally = slot_of(&self->table, object);
    }
    sign(object);
    self->used += !tally->object;
    atomic_store_explicit(&tally->pinned, 0, memory_order_relaxed);
    atomic_store_explicit(&tally->unpinned, 0, memory_order_relaxed);
    atomic_store_explicit(&tally->object, object, memory_order_release);
    return tally;
}

typedef uint32_t TallyVisitor(Tally *tally);

static uint32_t visit_one(const Tallier *tallier, const Object *object, TallyVisitor *visit)
{
    Tally *tally = tallier ? slot_of(&tallier->table, object) : NULL;
    return tally && tally->object == object ? visit(tally) : 0;
}

/* Returns the sum of what it gives for each of the object's tallies. */
static uint32_t visit_locked(const Object *object, TallyVisitor *visit)
{
    const uint16_t number = object->tallied_by;
    if (number != TALLIED_BY_MANY)
        return visit_one(map_find(&talliers, number), object, visit);
    uint32_t sum = 0;
    for (uint32_t i = 0; i < talliers.capacity; i++)
        sum += visit_one(talliers.slots[i].value, object, visit);
    return sum;
}

static uint32_t read_pinned(Tally *tally)
{
    return tally->pinned;
}

static uint32_t read_unpinned(Tally *tally)
{
    return tally->unpinned;
}

static uint32_t forget(Tally *tally)
{
    tally->object = &forgotten;
    return 0;
}

/* Threads go on counting meanwhile. The unpins are read first, so the pin of each one that is seen is seen
 * too. If the sums are equal, no request had a pin between the two readings. */
bool tallies_pin(const Object *object)
{
    if (object->tallied_by == TALLIED_BY_NONE)
        return false;
    pthread_mutex_lock(&mutex);
    const uint32_t unpinned = visit_locked(object, read_unpinned);
    const uint32_t pinned = visit_locked(object, read_pinned) + balance_locked(object);
    pthread_mutex_unlock(&mutex);
    return pinned != unpinned;
}

void tallies_forget(const Object *object)
{
    if (object->tallied_by == TALLIED_BY_NONE)
        return;
    pthread_mutex_lock(&mutex);
    visit_locked(object, forget);
    map_remove(&balances, (uintptr_t)object);
    pthread_mutex_unlock(&mutex);
}
