/* Deals ranks out to hosts. A route lists a host for each slot, in the order in which the mapping uses them;
 * programs take their ranks from it one after the other, and go round again if it is too short. */
#include "src/tools/mpiexec/placement.h"

#include "endpoints/base/cgroup.h"
#include "src/tools/mpiexec/keywords.h"
#include "src/tools/mpiexec/options.h"
#include "src/tools/mpiexec/rankfile.h"
#include "src/tools/mpiexec/topology.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static Mapping *const mapping = &options.policy.mapping;

typedef struct {
    int *hosts;
    int length, room; /* no more than `room` entries are ever wanted */
    int next;
} Route;

static int host_count(void)
{
    return options.hosts.count ? options.hosts.count : 1;
}

/* How many ranks this host has cores for. */
static int room_here(void)
{
    const int cores =
        (int)size_min(topology_count(topology_cpu(), topology_all()), cgroup_processors(CGROUP_SELF));
    return (int)size_max(1, cores / (mapping->cpus ? mapping->cpus : 1));
}

static const Hosts *hosts_of(int appnum)
{
    return options.own_hosts[appnum].count ? &options.own_hosts[appnum] : &options.hosts;
}

static int slots_of(const Host *host)
{
    return mapping->not_here && host->local ? 0 : mapping->per_host ? mapping->per_host : host->slots;
}

/* Adds to the route, or with none only counts. */
static long long route_add(Route *route, int host, int slots)
{
    for (int i = 0; route && i < slots && route->length < route->room; i++)
        route->hosts[route->length++] = host;
    return slots;
}

/* Goes round the hosts, taking `turn` of each one's `slots` at a time, and uses those up. */
static void route_interleave(Route *route, int *slots, int turn)
{
    for (int before = -1; before < route->length;) {
        before = route->length;
        for (int host = 0; host < host_count(); host++)
            slots[host] -= (int)route_add(route, host, slots[host] < turn ? slots[host] : turn);
    }
}

static int host_numbered(const char *what, const char *text, int more)
{
    const long long host = (long long)number_for(what, text, 0) + more;
    if (host >= host_count())
        give_up(STATUS_USAGE, "%s is %lld, but the job has only %d host%s, numbered from 0", what, host,
                host_count(), host_count() > 1 ? "s" : "");
    return (int)host;
}

/* Hydra's -rankmap: numbers of hosts, and blocks "(first host, hosts, ranks on each)". */
static long long follow_numbers(Route *route)
{
    static const char what[] = "a host in -rankmap";
    Words words = pieces_of(mapping->source, ",)");
    long long total = 0;
    for (char **word = words.items; word && *word; word++) {
        if (strcasecmp(*word, "(vector") == 0)
            continue;
        if (**word != '(') {
            total += route_add(route, host_numbered(what, *word, 0), 1);
            continue;
        }
        if (!word[1] || !word[2])
            give_up(STATUS_USAGE, "a block in -rankmap must be like (FIRST HOST,HOSTS,RANKS ON EACH)");
        for (int i = 0; i < number_for("the hosts of a block in -rankmap", word[1], 1); i++)
            total += route_add(route, host_numbered(what, *word + 1, i),
                               number_for("the ranks of a block in -rankmap", word[2], 1));
        word += 2;
    }
    words_free(&words);
    return total;
}

static bool is_relative(const char *host)
{
    return strncasecmp(host, "+n", 2) == 0;
}

static long long follow_rank_file(Route *route)
{
    for (int rank = 0; route && rank < route->room; rank++) {
        const char *host = rankfile_line(rank)->host;
        route_add(route,
                  is_relative(host) ? host_numbered("a host in the rank file", host + 2, 0)
                                    : hosts_find(&options.hosts, host),
                  1);
    }
    return rankfile_size();
}

static long long follow_mentions(Route *route, const Hosts *hosts)
{
    long long total = 0;
    for (const Mention *mention = hosts->mentions; mention < hosts->mentions + hosts->mention_count;
         mention++)
        if (slots_of(&hosts->items[mention->host]) > 0)
            total += route_add(route, hosts_find(&options.hosts, hosts->items[mention->host].name),
                               mapping->kind == MAP_SEQUENCE ? mention->times : mention->slots);
    return total;
}

static long long follow_slots(Route *route, const Hosts *hosts)
{
    const bool round = mapping->kind == MAP_HOSTS || (mapping->span && !mapping->per_part);
    int *slots = must_have(calloc(host_count(), sizeof *slots));
    long long total = 0;
    for (const Host *host = hosts->items; host < hosts->items + hosts->count; host++) {
        const int index = hosts_find(&options.hosts, host->name);
        total += route_add(round ? NULL : route, index, slots[index] = slots_of(host));
    }
    if (route && round)
        route_interleave(route, slots, mapping->kind == MAP_HOSTS ? 1 : mapping->parts);
    free(slots);
    return total;
}

/* Returns the number of slots. `route` may be NULL. */
static long long follow(Route *route, const Hosts *hosts)
{
    if (mapping->kind == MAP_RANK_FILE)
        return follow_rank_file(route);
    if (mapping->kind == MAP_HOST_NUMBERS)
        return follow_numbers(route);
    if (hosts->count == 0)
        return route_add(route, 0, mapping->not_here ? 0 : mapping->per_host ? mapping->per_host : 1);
    if (mapping->kind == MAP_SEQUENCE ||
        (hosts == &options.hosts && !mapping->given && !mapping->per_host && !mapping->span))
        return follow_mentions(route, hosts);
    return follow_slots(route, hosts);
}

/* Open MPI gives a name with no number in a host file a slot for each core, and Hydra gives it one. Hydra's
 * way holds unless the mapping is to decide the number of ranks, or to limit it. */
static bool slots_are_cores(void)
{
    const Hosts *hosts = &options.hosts;
    bool bare = hosts->filed && options.own_hosts->count == 0 &&
                (options.plan.programs->count == 0 || mapping->strict);
    for (int i = 0; i < hosts->count; i++)
        bare &= !hosts->items[i].stated;
    return (hosts->count == 0 || bare) && (mapping->given || mapping->strict);
}

/* Turns what depends on the hardware into numbers. */
static void settle_slots(void)
{
    const bool parts_matter = mapping->per_part || mapping->span || options.policy.ranking.kind == RANK_SPAN;
    mapping->parts = parts_matter && mapping->part ? topology_count(mapping->part, topology_all()) : 1;
    if (mapping->parts == 0)
        give_up(STATUS_USAGE, "--map-by %s: hwloc finds no such part in this machine",
                part_name(mapping->part));
    if (!mapping->per_host && mapping->per_part)
        mapping->per_host = (int)size_min((size_t)mapping->per_part * mapping->parts, SLOTS_MAX);
    if (!mapping->per_host && (mapping->fills || slots_are_cores()))
        mapping->per_host = room_here();

    /* PBS gives a slot for each core, whatever a rank needs. */
    const int here = mapping->cpus && !mapping->per_host ? hosts_find(&options.hosts, "localhost") : -1;
    if (here >= 0 && !mapping->overload &&
        (long long)options.hosts.items[here].slots * mapping->cpus > hwloc_bitmap_weight(topology_all()))
        mapping->per_host = room_here();
}

static void add_hosts_of_mapping(void)
{
    if (mapping->kind == MAP_SEQUENCE && mapping->source) {
        hosts_free(&options.hosts);
        hosts_add_file(&options.hosts, mapping->source);
    }
    for (int rank = 0; mapping->kind == MAP_RANK_FILE && rank < rankfile_size(); rank++) {
        const char *host = rankfile_line(rank)->host;
        if (is_relative(host) || hosts_find(&options.hosts, host) >= 0)
            continue;
        hosts_add_text(&options.hosts, host, mapping->source);
        if (hosts_find(&options.hosts, host) < 0)
            give_up(STATUS_USAGE, "%s: '%.80s' is not the name of one host", mapping->source, host);
    }
}

static void check_room(long long ranks, long long slots)
{
    if (ranks > slots && (mapping->strict || (mapping->per_part && !mapping->overload)))
        give_up(STATUS_USAGE,
                "%lld ranks are more than the %lld that %s; ask for fewer, or for --oversubscribe%s", ranks,
                slots, mapping->per_part ? "the pattern (ppr) places" : "there are slots for",
                mapping->strict ? " instead of --nooversubscribe" : "");
}

void placement_settle(void)
{
    add_hosts_of_mapping();
    settle_slots();
    long long sharing = 0; /* the ranks of programs with no hosts of their own */
    for (int i = 0; i < options.plan.count; i++) {
        Program *program = &options.plan.programs[i];
        const bool own = options.own_hosts[i].count > 0;
        const long long slots = follow(NULL, hosts_of(i));
        if (slots == 0)
            give_up(STATUS_USAGE, "%s",
                    mapping->not_here ? "--nolocal leaves no host; name others with --hosts"
                                      : "-rankmap names no host");
        if (program->count == 0)
            program->count = options.plan.count == 1 || own ? (int)size_min(slots, INT_MAX) : 1;
        check_room(own ? program->count : (sharing += program->count), slots);
    }
    if (options.streams.input_rank >= plan_size(&options.plan))
        give_up(STATUS_USAGE, "standard input is to go to rank %d, but the last rank is %lld",
                options.streams.input_rank, plan_size(&options.plan) - 1);
}

static Route route_for(const Hosts *hosts, int ranks)
{
    Route route = {.hosts = must_have(calloc(ranks, sizeof *route.hosts)), .room = ranks};
    follow(&route, hosts);
    return route;
}

/* Passes over the hosts that have reached their max_slots. */
static int take_host(Route *route, int *held)
{
    for (int tries = 0; tries < route->length; tries++) {
        const int host = route->hosts[route->next];
        route->next = (route->next + 1) % route->length;
        const int most = options.hosts.count ? options.hosts.items[host].most : 0;
        if (!most || held[host] < most) {
            held[host]++;
            return host;
        }
    }
    give_up(STATUS_USAGE, "there are more ranks than the hosts' max_slots allow");
}

/* Mapping has decided how many of a program's ranks each host gets. This decides which. */
static void rank_hosts(int *hosts, int ranks)
{
    const RankKind kind = options.policy.ranking.kind;
    if (kind == RANK_AS_MAPPED || mapping->kind > MAP_HOSTS)
        return;
    int *counts = must_have(calloc(host_count(), sizeof *counts));
    for (int i = 0; i < ranks; i++)
        counts[hosts[i]]++;
    route_interleave(&(Route){.hosts = hosts, .room = ranks}, counts,
                     kind == RANK_BY_HOST ? 1
                     : kind == RANK_SPAN  ? mapping->parts
                                          : INT_MAX);
    free(counts);
}

Place *placement_places(void)
{
    if (plan_size(&options.plan) > INT_MAX)
        give_up(STATUS_USAGE, "%lld ranks are more than MPI can number", plan_size(&options.plan));
    const int size = (int)plan_size(&options.plan);
    const long long wanted = options.universe_size ? options.universe_size : follow(NULL, &options.hosts);
    const int universe = (int)size_max(size, size_min(wanted, INT_MAX));
    Place *places = must_have(calloc(size, sizeof *places));
    int *hosts = must_have(calloc(size, sizeof *hosts)),
        *held = must_have(calloc(host_count(), sizeof *held));
    Route shared = route_for(&options.hosts, size);
    for (int appnum = 0, rank = 0; appnum < options.plan.count; appnum++) {
        const int count = options.plan.programs[appnum].count;
        const bool has_own = options.own_hosts[appnum].count > 0 && mapping->kind < MAP_RANK_FILE;
        Route own = has_own ? route_for(hosts_of(appnum), count) : (Route){0};
        for (int i = 0; i < count; i++)
            hosts[i] = take_host(has_own ? &own : &shared, held);
        rank_hosts(hosts, count);
        for (int i = 0; i < count; i++, rank++)
            places[rank] = (Place){rank, size, universe, appnum, hosts[i], 0, 0};
        free(own.hosts);
    }
    for (int rank = 0; rank < size; rank++)
        places[rank].local_size = held[places[rank].host];
    for (int rank = size - 1; rank >= 0; rank--)
        places[rank].local_rank = --held[places[rank].host];
    free(shared.hosts);
    free(hosts);
    free(held);
    return places;
}

void placement_show_map(const Place *places)
{
    hwloc_bitmap_t ranks = must_have(hwloc_bitmap_alloc());
    for (int host = 0; host < host_count(); host++) {
        hwloc_bitmap_zero(ranks);
        for (int rank = 0; rank < places->size; rank++)
            if (places[rank].host == host)
                hwloc_bitmap_set(ranks, rank);
        char *list = NULL;
        hwloc_bitmap_list_asprintf(&list, ranks);
        const Host *known = options.hosts.count ? &options.hosts.items[host] : NULL;
        const int slots = known ? slots_of(known) : mapping->per_host ? mapping->per_host : room_here();
        fprintf(stderr, "mpiexec: %s has %d slot%s, and %s%s\n", known ? known->name : "this host", slots,
                slots == 1 ? "" : "s", *(char *)must_have(list) ? "ranks " : "no rank", list);
        free(list);
    }
    hwloc_bitmap_free(ranks);
}
