/* Three steps, as in Open MPI. Mapping deals the ranks out to domains, such as the packages; binding gives
 * each some of its domain's processors; ranking puts those sets in the order of the ranks. */
#include "src/tools/mpiexec/binding.h"

#include "src/tools/mpiexec/options.h"
#include "src/tools/mpiexec/shares.h"
#include "src/tools/mpiexec/topology.h"

static const Mapping *const mapping = &options.policy.mapping;
static const Binding *const binding = &options.policy.binding;

/* What each rank is to get: so many parts of a kind, or with PART_NONE a share. */
typedef struct {
    Part part;
    int count;
} Portion;

typedef struct {
    hwloc_cpuset_t set;
    int room, held; /* ranks */
    int *members;
} Domain;

typedef struct {
    Domain *each;
    int count;
    bool packed; /* each is filled before the next */
} Domains;

static Portion portion_for(int ranks)
{
    const bool named = binding->kind == BIND_PARTS;
    if (mapping->binds && !mapping->cpus && !binding->given)
        return (Portion){mapping->part, 1};
    if (!mapping->cpus || (named && binding->part > PART_CORE))
        return named ? (Portion){binding->part, binding->width} : (Portion){0};
    /* Schedulers count hardware threads as CPUs, and scripts pass their number on as PE. */
    const bool threads = (named && binding->part == PART_HWTHREAD) ||
                         (long long)ranks * mapping->cpus > topology_count(PART_CORE, topology_all());
    return (Portion){threads ? PART_HWTHREAD : topology_cpu(), mapping->cpus};
}

/* How many ranks fit into a set before two have a processor in common that they need not have. */
static int room_in(hwloc_const_cpuset_t set, Portion portion, int ranks)
{
    if (portion.part == PART_HWTHREAD || portion.part == PART_CORE)
        return topology_count(portion.part, set) / portion.count;
    return topology_count(ranks <= topology_count(PART_CORE, topology_all()) ? PART_CORE : PART_HWTHREAD,
                          set);
}

static Domains domains_of(Part part, int width, Portion portion, int ranks)
{
    const Parts parts = topology_parts(part, topology_all());
    Domains domains = {.count = (parts.count - 1) / width + 1};
    domains.each = must_have(calloc(domains.count, sizeof *domains.each));
    for (int i = 0; i < domains.count; i++) {
        Domain *domain = &domains.each[i];
        domain->set = must_have(hwloc_bitmap_alloc());
        for (int k = i * width; k < parts.count && k - i * width < width; k++)
            hwloc_bitmap_or(domain->set, domain->set, parts.sets[k]);
        domain->room = room_in(domain->set, portion, ranks);
        domain->members = must_have(calloc(ranks, sizeof *domain->members));
    }
    free((void *)parts.sets);
    return domains;
}

static void domains_free(Domains *domains)
{
    for (int i = 0; i < domains->count; i++) {
        hwloc_bitmap_free(domains->each[i].set);
        free(domains->each[i].members);
    }
    free(domains->each);
}

static int room_in_all(const Domains *domains)
{
    int room = 0;
    for (int i = 0; i < domains->count; i++)
        room += domains->each[i].room;
    return room;
}

/* Portions that do not fit into the parts, as with core:PE=4, follow each other across the whole host. */
static Domains domains_for(Portion portion, int ranks)
{
    const bool packed = (!mapping->part || mapping->part == PART_HOST) && mapping->cpus;
    const Part part = packed ? PART_PACKAGE : mapping->part;
    if (part && topology_count(part, topology_all()) > 0) {
        Domains domains = domains_of(part, mapping->width ? mapping->width : 1, portion, ranks);
        domains.packed = packed;
        const int room = room_in_all(&domains);
        if (room >= ranks ||
            (room > 0 && !packed && (!mapping->cpus || mapping->per_part || mapping->overload)))
            return domains;
        domains_free(&domains);
    }
    return domains_of(PART_HOST, 1, portion, ranks);
}

/* Domains differ where a cpuset cuts them, so a full one is passed over until all are. */
static void deal(Domains *domains, int ranks)
{
    const bool counted = mapping->per_part && !domains->packed;
    const int room = room_in_all(domains);
    for (int rank = 0, i = 0; rank < ranks; i = (i + 1) % domains->count) {
        Domain *domain = &domains->each[i];
        const bool full = room > 0 && domain->held >= domain->room * (rank / room + 1);
        int turn = counted ? mapping->per_part : full ? 0 : domains->packed ? domain->room : 1;
        for (; turn > 0 && rank < ranks; turn--)
            domain->members[domain->held++] = rank++;
    }
}

static void give_parts(const Domain *domain, Portion portion, hwloc_cpuset_t *sets)
{
    const Parts parts = topology_parts(portion.part, domain->set);
    if (mapping->cpus && portion.part <= PART_CORE && domain->held > domain->room && !mapping->overload)
        give_up(
            STATUS_USAGE,
            "%d rank%s with %d processors each cannot fit into the %d that the job has %s; ask for fewer, or "
            "add --oversubscribe",
            domain->held, domain->held > 1 ? "s" : "", portion.count, parts.count,
            hwloc_bitmap_isequal(domain->set, topology_all()) ? "on this host" : "in one part of this host");
    const int count = portion.count < parts.count ? portion.count : parts.count;
    for (int i = 0; i < domain->held; i++)
        for (int k = 0; k < count; k++)
            hwloc_bitmap_or(sets[domain->members[i]], sets[domain->members[i]],
                            parts.sets[(i * count + k) % parts.count]);
    free((void *)parts.sets);
}

static hwloc_cpuset_t *sets_new(int count)
{
    hwloc_cpuset_t *sets = must_have(calloc(count, sizeof *sets));
    for (int i = 0; i < count; i++)
        sets[i] = must_have(hwloc_bitmap_alloc());
    return sets;
}

/* Shares are cut for the fullest domain, so that they are equal across domains. Ranks that outnumber the
 * processors are best left to the kernel, unless OpenMP would then pin them all to the first. */
static void give_shares(const Domain *domain, int fullest, hwloc_cpuset_t *sets)
{
    const int count = fullest <= domain->room ? fullest : domain->held;
    hwloc_cpuset_t *shares = sets_new(count);
    const bool divided = shares_divide(domain->set, count, shares);
    if (!divided && binding->threads_pinned)
        give_parts(domain, (Portion){PART_HWTHREAD, 1}, sets);
    else
        for (int i = 0; i < domain->held; i++)
            hwloc_bitmap_and(sets[domain->members[i]], domain->set, divided ? shares[i] : domain->set);
    for (int i = 0; i < count; i++)
        hwloc_bitmap_free(shares[i]);
    free(shares);
}

typedef struct {
    hwloc_cpuset_t set;
    int key[3];
} Ranked;

static int compare_ranked(const void *a, const void *b)
{
    const int *one = ((const Ranked *)a)->key, *other = ((const Ranked *)b)->key;
    return one[0] != other[0]   ? one[0] - other[0]
           : one[1] != other[1] ? one[1] - other[1]
                                : one[2] - other[2];
}

/* By the part in which each set begins: going round the parts, or else filling one after the other. */
static void rank_by(Part part, bool round, int ranks, hwloc_cpuset_t *sets)
{
    const Parts parts = topology_parts(part, topology_all());
    Ranked *ranked = must_have(calloc(ranks, sizeof *ranked));
    int *held = must_have(calloc(parts.count + 1, sizeof *held));
    for (int rank = 0; rank < ranks; rank++) {
        int first = 0;
        while (first < parts.count && !hwloc_bitmap_intersects(parts.sets[first], sets[rank]))
            first++;
        ranked[rank] = (Ranked){sets[rank], {round ? held[first]++ : 0, first, rank}};
    }
    qsort(ranked, ranks, sizeof *ranked, compare_ranked);
    for (int rank = 0; rank < ranks; rank++)
        sets[rank] = ranked[rank].set;
    free(held);
    free(ranked);
    free((void *)parts.sets);
}

static void map_bind_and_rank(int ranks, hwloc_cpuset_t *sets)
{
    const Portion portion = portion_for(ranks);
    Domains domains = domains_for(portion, ranks);
    deal(&domains, ranks);
    int fullest = 0;
    for (int i = 0; i < domains.count; i++)
        fullest = domains.each[i].held > fullest ? domains.each[i].held : fullest;
    for (const Domain *domain = domains.each; domain < domains.each + domains.count; domain++) {
        if (portion.part)
            give_parts(domain, portion, sets);
        else if (domain->held > 0)
            give_shares(domain, fullest, sets);
    }
    domains_free(&domains);

    const Ranking ranking = options.policy.ranking;
    if (ranking.kind == RANK_FILL || mapping->bunched)
        rank_by(PART_HWTHREAD, false, ranks, sets);
    else if (ranking.kind == RANK_BY_PART)
        rank_by(ranking.part, ranking.part > PART_CORE, ranks, sets);
    else if (ranking.kind == RANK_SPAN && mapping->part)
        rank_by(mapping->part, true, ranks, sets);
}

/* For the kinds of binding that say themselves what each local rank gets. */
static hwloc_cpuset_t set_listed(int rank)
{
    if (binding->kind == BIND_CPU_SET)
        return topology_core_of_cpu_set(rank);
    if (binding->kind == BIND_LISTS)
        return topology_processors_listed(binding->lists.items[rank % binding->lists.count],
                                          "the list of a rank's processors");
    hwloc_cpuset_t set = must_have(hwloc_bitmap_dup(topology_all()));
    if (binding->kind == BIND_BY_NUMBER) {
        for (int i = rank % hwloc_bitmap_weight(set); i > 0; i--)
            hwloc_bitmap_clr(set, hwloc_bitmap_first(set));
        hwloc_bitmap_singlify(set);
    }
    return set;
}

/* hwloc is asked only when there is something to divide. */
static bool leaves_unbound(int ranks)
{
    if (binding->kind == BIND_PARTS && topology_count(binding->part, topology_all()) == 0) {
        if (!binding->optional)
            give_up(STATUS_USAGE, "--bind-to %s: hwloc finds no such part in this machine",
                    part_name(binding->part));
        return true;
    }
    if (binding->cpu_set || binding->kind != BIND_SHARE)
        return binding->kind == BIND_NONE && !binding->cpu_set;
    if (mapping->cpus || mapping->per_part > 0)
        return false;
    if (ranks == 1)
        return !mapping->part;
    return ranks > hwloc_bitmap_weight(topology_all()) && !binding->threads_pinned;
}

hwloc_cpuset_t *binding_sets(int ranks)
{
    if (leaves_unbound(ranks))
        return NULL;
    if (binding->kind == BIND_SHARE || binding->kind == BIND_PARTS) {
        hwloc_cpuset_t *sets = sets_new(ranks);
        map_bind_and_rank(ranks, sets);
        return sets;
    }
    hwloc_cpuset_t *sets = must_have(calloc(ranks, sizeof *sets));
    for (int rank = 0; rank < ranks; rank++)
        sets[rank] = set_listed(rank);
    return sets;
}
