/* The list of all threads' pins. Any thread may enter at any time, hence a plain mutex. It guards the list,
 * and the moving of a stack's slots. */
#include "src/core/pin.h"

#include "endpoints/base/memory.h"

#include <pthread.h>

enum { FIRST_CAPACITY = 16 };

static PinStack no_pins; /* has no room, so it is never written */
THREAD_LOCAL PinStack *thread_pins = &no_pins;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static PinStack *stacks;
static pthread_key_t exit_key;

static void thread_exits(void *stack)
{
    PinStack *pins = stack;
    pthread_mutex_lock(&mutex);
    *pins->link = pins->next;
    if (pins->next)
        pins->next->link = pins->link;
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
    pins->link = &stacks;
    pins->next = stacks;
    if (stacks)
        stacks->link = &pins->next;
    stacks = pins;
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

void pins_visit(PinVisitor *visit, void *argument)
{
    pthread_mutex_lock(&mutex);
    for (const PinStack *pins = stacks; pins; pins = pins->next)
        for (size_t i = 0, count = pins->count; i < count; i++)
            visit(pins->slots[i], argument);
    pthread_mutex_unlock(&mutex);
}
