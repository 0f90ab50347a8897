/* Finds the laggards of an endpoint: the peers that have not read what its rings gave them. */
#pragma once

#include "endpoints/transport/shm/writer.h"

/* With the lock of the writer's receiver held, and not that of its channel. */
void laggards_add_writer(ShmWriter *writer);
void laggards_remove_writer(ShmWriter *writer);

/* PollSource.ask_for_help. */
bool laggards_alert(unsigned endpoint, bool waiting);
