/* What the command line asks about where ranks go. Open MPI's, Hydra's and Intel's words all end up in one
 * Policy, which placement.c applies to hosts and binding.c to processors. A zeroed one is the default. */
#pragma once

#include "src/tools/mpiexec/common.h"

/* The parts of a host, from the smallest up. */
typedef enum {
    PART_NONE,
    PART_HWTHREAD,
    PART_CORE,
    PART_L1,
    PART_L2,
    PART_L3,
    PART_NUMA,
    PART_PACKAGE,
    PART_HOST,
    PART_COUNT
} Part;

typedef enum {
    MAP_SLOTS,    /* a host's slots are filled before the next host's */
    MAP_HOSTS,    /* a rank to each host in turn */
    MAP_SEQUENCE, /* a rank to each line of a file, or each name of a list */
    MAP_RANK_FILE,
    MAP_HOST_NUMBERS
} MapKind;

typedef struct {
    bool given;
    MapKind kind;
    char *source;   /* the file, or the numbers, for the last three kinds; or NULL */
    Part part;      /* within a host, ranks go round these */
    int width;      /* so many neighbouring parts count as one; or 0 */
    int per_part;   /* ppr: so many ranks go to a part before the next, and no more; or 0 */
    int per_host;   /* replaces the slots; or 0 */
    int parts;      /* of a host, for `span`; set by placement_settle */
    bool fills;     /* per_host is to be the cores of a host */
    bool binds;     /* ranks are bound to `part`, unless PE or a binding is given */
    int cpus;       /* PE: the cores of each rank; or 0 */
    bool hwthreads; /* hardware threads count as cores */
    bool span;      /* the parts of all hosts get a rank each before any gets a second */
    bool bunched;   /* the ranks of a part have neighbouring local ranks */
    bool overload;  /* asking for more than there is is no mistake */
    bool strict;    /* more ranks than slots are a mistake */
    bool not_here;  /* no rank on mpiexec's own host */
} Mapping;

typedef enum { RANK_AS_MAPPED, RANK_BY_SLOT, RANK_BY_HOST, RANK_FILL, RANK_SPAN, RANK_BY_PART } RankKind;

typedef struct {
    RankKind kind;
    Part part;
} Ranking;

typedef enum {
    BIND_SHARE,
    BIND_NONE,
    BIND_PARTS,
    BIND_LISTS,     /* `lists` has the kernel's numbers of processors for each local rank */
    BIND_BY_NUMBER, /* one processor each, in the kernel's order */
    BIND_CPU_SET    /* one core each, in the order of `cpu_set` */
} BindKind;

typedef struct {
    bool given, optional;
    BindKind kind;
    Part part;
    int width; /* each rank gets so many parts */
    Words lists;
    char *cpu_set;    /* the cores that the job keeps to; or NULL */
    char *memory_set; /* the NUMA nodes that its memory comes from; or NULL */
    bool interleaved;

    /* What the ranks' variables say of their OpenMP run time. */
    bool threads_pinned;
    int threads; /* or 0 */
} Binding;

typedef struct {
    Mapping mapping;
    Ranking ranking;
    Binding binding;
} Policy;

const char *part_name(Part part);

/* Each takes the value of one option, whose name is for messages, into options.policy. It gives up on a
 * mistake. */
void policy_map_by(const char *option, const char *value);
void policy_rank_file(const char *option, const char *value);
void policy_rank_map(const char *option, const char *value);
void policy_per_package(const char *option, const char *value);
void policy_rank_by(const char *option, const char *value);
void policy_bind_to(const char *option, const char *value);
void policy_cpu_bind(const char *option, const char *value);
void policy_binding(const char *option, const char *value);
void policy_membind(const char *option, const char *value);
