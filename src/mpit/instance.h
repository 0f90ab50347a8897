/* An event while it is being delivered. */
#pragma once

#include "src/core/event.h"

typedef struct MPI_ABI_T_event_instance {
    EventKind kind;
    EventData data;
    int64_t timestamp;
} EventInstance;

/* The one whose callback this thread is in, and so the only valid handle of an instance. */
extern THREAD_LOCAL EventInstance *current_event;
