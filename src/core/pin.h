/* A call's pins: what they name is not destroyed before the call returns, even if another thread or a
 * callback frees the handle meanwhile. Pinning writes only memory of the calling thread.
 *
 * A call pins every communicator, datatype, operation, group, info object, session and error handler that it
 * may use after it has waited, communicated, run a callback or worked through a buffer, unless a request pins
 * it by then. Until it does one of those, a program cannot know that it has begun, and so may not free its
 * arguments.
 *
 * The end of a pin destroys an object that has been freed meanwhile. So the function that pins also raises
 * the call's error, and holds no lock when it returns. */
#pragma once

#include "endpoints/base/list.h"

/* A stack, since callbacks nest calls. Only its thread changes the pins. */
typedef struct PinStack {
    _Atomic size_t count;
    size_t capacity;
    const void *_Atomic *slots;
    _Atomic unsigned reminders; /* bits from the collections that these pins have held up */
    ListLink link;
} PinStack;

extern THREAD_LOCAL PinStack *thread_pins;

COLD void pins_make_room(size_t more);
COLD void pins_heed_reminders(void);

/* Adds pins, which last until the innermost PIN_UNTIL_RETURN ends. Handles need not be valid. Returns how
 * many there were. */
static ALWAYS_INLINE size_t pins_add(const void *const handles[], size_t count)
{
    const size_t before = atomic_load_explicit(&thread_pins->count, memory_order_relaxed);
    if (UNLIKELY(before + count > thread_pins->capacity))
        pins_make_room(count);
    PinStack *pins = thread_pins;
    for (size_t i = 0; i < count; i++) /* releases, since each also ends the pin that was there */
        atomic_store_explicit(&pins->slots[before + i], handles[i], memory_order_release);
    atomic_store_explicit(&pins->count, before + count, memory_order_release);
    return before;
}

static ALWAYS_INLINE void pins_restore(const size_t *count)
{
    PinStack *pins = thread_pins;
    atomic_store_explicit(&pins->count, *count, memory_order_release); /* pairs with pins_visit */
    atomic_signal_fence(memory_order_seq_cst);
    if (UNLIKELY(atomic_load_explicit(&pins->reminders, memory_order_relaxed)))
        pins_heed_reminders();
}

/* Pins handles, or the objects behind them, until the enclosing function returns. */
#define PIN_UNTIL_RETURN(...)                                                \
    UNUSED __attribute__((cleanup(pins_restore))) const size_t pins_before = \
        pins_add((const void *const[]){__VA_ARGS__}, sizeof((const void *[]){__VA_ARGS__}) / sizeof(void *))

/* Shows the pins of all threads to `remind`, and leaves each thread the bits that this returns. A thread that
 * gets any passes them to objects_collect_reminded when a call ends, and its pins are shown to `visit`. */
typedef unsigned PinReminder(const void *pinned, void *argument);
typedef void PinVisitor(const void *pinned, void *argument);
void pins_visit(PinReminder *remind, PinVisitor *visit, void *argument);

/* How many threads that looks at. */
size_t pins_thread_count(void);
