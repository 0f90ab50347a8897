/* What communicators need to know of topologies. A topology never changes, so duplicates share it. */
#pragma once

typedef struct Topology Topology;

/* For a duplicate of the communicator. Cannot fail. NULL gives NULL. */
Topology *topology_copy(Topology *topology);

/* `topology` may be NULL. */
void topology_free(Topology *topology);
