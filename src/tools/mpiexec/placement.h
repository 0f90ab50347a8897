/* Where ranks go: first to hosts, and then to the processors of each. */
#pragma once

#include "endpoints/base/processors.h"
#include "src/tools/mpiexec/common.h"

typedef struct {
    int rank, size, universe_size;
    int appnum;
    int host; /* an index of options.hosts, or 0 if that is empty */
    int local_rank, local_size;
} Place;

/* What a rank has of its host. A zeroed one leaves the rank as its parent is. */
typedef struct {
    bool bound;
    Processors mask;
    int threads; /* how many a CPU quota pays for, or 0 if no quota is in the way */
} Seat;

/* Gives options.hosts their slots and the programs their counts, where the command line left them open. This
 * can depend on the hardware, for which this host stands, so only the first mpiexec of a job may call it. */
void placement_settle(void);

/* An array with the place of each rank, after placement_settle. Local ranks are in the order of the ranks. */
Place *placement_places(void);

/* Prints the slots and ranks of each host. */
void placement_show_map(const Place *places);

/* seats.c has the rest. */
int processors_allowed(void);

/* On the rank's own host, within the processors that the caller may use. It needs only the options and the
 * place, so each rank's process can call it for itself. Gives up if the host cannot do what they ask. The
 * first call also gives the caller the memory policy of -membind, for ranks to inherit. */
Seat placement_seat(const Place *place);

/* The line of --report-bindings, with no "mpiexec: " and no newline. `host_name` may be NULL. The caller
 * frees
 * it. */
char *placement_describe(const Place *place, const Seat *seat, const char *host_name);
