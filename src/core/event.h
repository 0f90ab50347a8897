/* Raising the events of the tool interface. Any thread may, with no lock held: it runs a tool's callbacks. */
#pragma once

#include "locks/compiler.h"

typedef enum {
#define EVENT(id, ...) id,
#include "src/core/events.def"
#undef EVENT
    EVENT_COUNT
} EventKind;

enum { EVENT_ELEMENTS_MAX = 4 };

typedef struct {
    int64_t elements[EVENT_ELEMENTS_MAX];
} EventData;

/* The tool interface sets `event_deliver` before it counts a listener. */
extern _Atomic int event_listeners[EVENT_COUNT];
extern void (*_Atomic event_deliver)(EventKind kind, EventData data);

/* With no tool listening this is a load and a branch: event_raise(EVENT_ERROR, (EventData){{class, code}});
 */
static inline void event_raise(EventKind kind, EventData data)
{
    if (UNLIKELY(atomic_load_explicit(&event_listeners[kind], memory_order_acquire)))
        atomic_load (&event_deliver)(kind, data); /* GCC reads it plainly in a direct call */
}
