/* Deals ranks out to hosts. */
#include "src/tools/mpiexec/placement.h"

#include "src/tools/mpiexec/options.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* A lone program with no count fills the hosts that were named. */
void placement_settle(void)
{
    long long slots = options.hosts.count ? 0 : options.per_host;
    for (int i = 0; i < options.hosts.count; i++) {
        if (options.per_host)
            options.hosts.items[i].slots = options.per_host;
        slots += options.hosts.items[i].slots;
    }
    for (int i = 0; i < options.plan.count; i++)
        if (options.plan.programs[i].count == 0)
            options.plan.programs[i].count =
                options.plan.count == 1 && slots ? (int)size_min(slots, INT_MAX) : 1;
}

Place *placement_places(void)
{
    const int size = (int)plan_size(&options.plan), hosts = options.hosts.count ? options.hosts.count : 1;
    Place *places = must_have(calloc(size, sizeof *places));
    int *held = must_have(calloc(hosts, sizeof *held));
    int rank = 0, host = 0, used = 0;
    for (int appnum = 0; appnum < options.plan.count; appnum++) {
        for (int i = 0; i < options.plan.programs[appnum].count; i++, rank++) {
            places[rank] = (Place){rank, size, size, appnum, host, held[host]++, 0};
            if (hosts > 1 && ++used == options.hosts.items[host].slots) {
                host = (host + 1) % hosts;
                used = 0;
            }
        }
    }
    for (rank = 0; rank < size; rank++)
        places[rank].local_size = held[places[rank].host];
    free(held);
    return places;
}

Seat placement_seat(const Place *place)
{
    static const Processors *masks;
    static bool known;
    if (!known)
        masks = binding_place(options.binding, place->local_size, false);
    known = true;
    return masks ? (Seat){.bound = true, .mask = masks[place->local_rank]} : (Seat){0};
}

char *placement_describe(const Place *place, const Seat *seat, const char *host)
{
    char *text = NULL;
    size_t length;
    FILE *stream = must_have(open_memstream(&text, &length));
    fprintf(stream, "rank %d%s%s is %s", place->rank, host ? " on " : "", host ? host : "",
            seat->bound ? "bound to processors " : "not bound");
    const char *comma = "";
    for (int first = 0, last; seat->bound && first < (int)sizeof seat->mask * CHAR_BIT; first = last + 1) {
        last = first;
        if (!CPU_ISSET_S(first, sizeof seat->mask, seat->mask.parts))
            continue;
        while (CPU_ISSET_S(last + 1, sizeof seat->mask, seat->mask.parts))
            last++;
        fprintf(stream, last > first ? "%s%d-%d" : "%s%d", comma, first, last);
        comma = ",";
    }
    fclose(stream);
    return must_have(text);
}
