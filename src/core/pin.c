/* The list of all threads' pins. Any thread may enter at any time, hence a plain mutex. It guards the list,
 * and the moving of a stack's slots. */
#include "src/core/pin.h"

#include "endpoints/base/memory.h"
#include "src/core/object.h"

#include <pthread.h>

enum { FIRST_CAPACITY = 16 };

static PinStack no_pins; /* has no room, so it is never written */
THREAD_LOCAL PinStack *thread_pins = &no_pins;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static List stacks;
static _Atomic size_t stack_count;
static pthread_key_t exit_key;

static void thread_exits(void *stack)
{
    PinStack *pins = stack;
    pthread_mutex_lock(&mutex);
    list_remove(&pins->link);
    stack_count--;
    pthread_mutex_unlock(&mutex);
    thread_pins = &no_pins;
    free((void *)pins->slots);
    free(pins);
}

__attribute__((constructor)) static void create_exit_key(void)
{
    pthread_key_create(&exit_key, thread_exits);
}

static PinStack *stack_new(void)
{
    PinStack *pins = memory_lines_or_wait(sizeof *pins);
    pthread_setspecific(exit_key, pins);
    pthread_mutex_lock(&mutex);
    list_push(&stacks, &pins->link);
    stack_count++;
    pthread_mutex_unlock(&mutex);
    return pins;
}

void pins_make_room(size_t more)
{
    if (thread_pins == &no_pins)
        thread_pins = stack_new();
    PinStack *pins = thread_pins;
    const size_t count = pins->count, capacity = size_max(FIRST_CAPACITY, 2 * (count + more));
    const void *_Atomic *old = pins->slots, *_Atomic *slots = memory_lines_or_wait(capacity * sizeof *slots);
    for (size_t i = 0; i < count; i++)
        atomic_init(&slots[i], old[i]);
    pthread_mutex_lock(&mutex);
    pins->slots = slots;
    pins->capacity = capacity;
    pthread_mutex_unlock(&mutex);
    free((void *)old);
}

void pins_heed_reminders(void)
{
    objects_collect_reminded(atomic_exchange(&thread_pins->reminders, 0));
}

/* The pins are read again after the reminder, so a call that has ended before it holds nothing up. */
static void visit_stack(PinStack *pins, PinReminder *remind, PinVisitor *visit, void *argument)
{
    unsigned reminders = 0;
    for (size_t i = 0, count = pins->count; i < count; i++)
        reminders |= remind(pins->slots[i], argument);
    if (!reminders)
        return;
    pins->reminders |= reminders;
    for (size_t i = 0, count = pins->count; i < count; i++)
        visit(pins->slots[i], argument);
}

void pins_visit(PinReminder *remind, PinVisitor *visit, void *argument)
{
    pthread_mutex_lock(&mutex);
    for (ListLink *link = stacks.first; link; link = link->next)
        visit_stack(CONTAINER_OF(link, PinStack, link), remind, visit, argument);
    pthread_mutex_unlock(&mutex);
}

size_t pins_thread_count(void)
{
    return stack_count;
}
