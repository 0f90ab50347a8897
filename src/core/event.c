#include "src/core/event.h"

_Atomic int event_listeners[EVENT_COUNT];
void (*_Atomic event_deliver)(EventKind kind, EventData data);
