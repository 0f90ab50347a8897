/* Splitting communicators by colour, and by the hardware that the processes run on. Any thread may enter. */
#include "endpoints/base/memory.h"
#include "src/comm/draft.h"
#include "src/comm/session.h"
#include "src/core/runtime.h"
#include "src/environment/hardware.h"

typedef struct {
    int color, key;
} Wish;

static int by_key(const void *a, const void *b, void *wishes)
{
    const int left = *(const int *)a, right = *(const int *)b;
    const int left_key = ((const Wish *)wishes)[left].key, right_key = ((const Wish *)wishes)[right].key;
    return left_key != right_key ? (left_key > right_key) - (left_key < right_key) : left - right;
}

/* The processes of `parent` that wished for the colour, in the order of their keys. */
static bool select_color(RankMap *map, const RankMap *parent, Wish *wishes, int color)
{
    int *ranks = memory_alloc(parent->size * sizeof *ranks);
    if (!ranks)
        return false;
    int count = 0;
    for (int rank = 0; rank < parent->size; rank++)
        if (wishes[rank].color == color)
            ranks[count++] = rank;
    qsort_r(ranks, count, sizeof *ranks, by_key, wishes);
    const bool made = rank_map_from_ranks(map, parent, ranks, count);
    free(ranks);
    return made;
}

static Draft draft_of_color(const Comm *parent, const Participants *participants, Wish *wishes, int color)
{
    RankMap maps[2] = {0};
    const bool made = select_color(&maps[0], participants->maps[0], wishes, color) &&
                      (!parent->inter || select_color(&maps[1], participants->maps[1],
                                                      wishes + participants->maps[0]->size, color));
    const int own = participants->index >= participants->maps[0]->size;
    const Draft draft = made ? draft_new(heritage_of(parent), &maps[own], parent->inter ? &maps[!own] : NULL)
                             : draft_failed(error_no_memory());
    rank_map_clear(&maps[0]);
    rank_map_clear(&maps[1]);
    return draft;
}

static int split_with_hints(Comm *parent, int color, int key, const Info *info, Comm **result)
{
    const Participants participants = participants_of_comm(parent);
    Wish *wishes = participants_allgather(&participants, &(Wish){color, key}, sizeof(Wish));
    Draft draft = color == MPI_UNDEFINED ? (Draft){0} : draft_of_color(parent, &participants, wishes, color);
    free(wishes);
    draft_add_hints(&draft, info);
    return draft_agree(draft, &participants, result);
}

int comm_split(Comm *parent, int color, int key, Comm **result)
{
    return split_with_hints(parent, color, key, NULL, result);
}

int PMPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm *newcomm)
{
    PIN_UNTIL_RETURN(comm);
    Comm *parent, *made = NULL;
    int error = constructor_enter(comm, newcomm, __func__, &parent);
    if (!error && color < 0 && color != MPI_UNDEFINED)
        error = error_new(MPI_ERR_ARG, "color is %d; it must be MPI_UNDEFINED or not negative", color);
    if (!error)
        error = comm_split(parent, color, key, &made);
    return constructor_leave(parent, error, made, newcomm, __func__);
}
MPI_ALIAS(MPI_Comm_split);

#define RESOURCE_KEY "mpi_hw_resource_type"

/* Where a process is, as far as its type of split cares. */
typedef struct {
    uint64_t job;
    int node;                    /* -1 if it takes no part */
    int resource;                /* the one that it asked for; UNGUIDED, or WITHOUT_HARDWARE */
    int within[HARDWARE_LEVELS]; /* which one it is confined to, or -1; only an unguided split fills all */
} Place;

enum { UNGUIDED = -1, WITHOUT_HARDWARE = -2 };

static void place_by_resource(Place *place, const Info *info)
{
    char value[MPI_MAX_INFO_VAL + 1];
    if (!info_get(info, RESOURCE_KEY, value, sizeof value)) {
        place->node = -1;
    } else if (!text_is(value, "mpi_shared_memory")) {
        place->resource = hardware_resource_named(value);
        place->within[0] = place->resource < 0 ? -1 : hardware_instance(place->resource);
        if (place->within[0] < 0)
            place->node = -1;
    }
}

static int place_find(Place *place, const Comm *parent, int split_type, const Info *info)
{
    *place = (Place){peer_name(peer_self).job, runtime_node_of(peer_self), WITHOUT_HARDWARE, {0}};
    char name[MPI_MAX_INFO_VAL + 1];
    if (split_type == MPI_UNDEFINED) {
        place->node = -1;
    } else if (split_type == MPI_COMM_TYPE_HW_UNGUIDED) {
        place->resource = UNGUIDED;
        for (int level = 0; level < HARDWARE_LEVELS; level++)
            place->within[level] = hardware_instance(hardware_level(level));
    } else if (split_type == MPI_COMM_TYPE_RESOURCE_GUIDED &&
               info_get(info, "mpi_pset_name", name, sizeof name)) {
        if (info_get(info, RESOURCE_KEY, NULL, 0))
            return error_new(MPI_ERR_INFO_VALUE, "info has both mpi_pset_name and " RESOURCE_KEY);
        place->node = parent->session ? pset_instance(name) : -1;
    } else if (split_type == MPI_COMM_TYPE_HW_GUIDED || split_type == MPI_COMM_TYPE_RESOURCE_GUIDED) {
        place_by_resource(place, info);
    } else if (split_type != MPI_COMM_TYPE_SHARED) {
        return error_new(MPI_ERR_ARG, "split_type is %d, which is not a type of split", split_type);
    }
    return MPI_SUCCESS;
}

static bool place_shared(const Place *a, const Place *b, int level)
{
    return a->job == b->job && a->node == b->node && a->resource == b->resource &&
           a->within[level] == b->within[level];
}

/* The coarsest level that tells some of those who take part from the others, or -1. */
static int dividing_level(const Place *places, int count, const Place *own)
{
    for (int level = 0; level < HARDWARE_LEVELS; level++)
        for (int i = 0; i < count; i++)
            if (places[i].node >= 0 && !place_shared(&places[i], own, level))
                return level;
    return -1;
}

static int split_by_place(Comm *parent, const Place *own, int key, Info *info, Comm **result)
{
    const Participants participants = participants_of_comm(parent);
    Place *places = participants_allgather(&participants, own, sizeof *own);
    const int level = own->resource == UNGUIDED ? dividing_level(places, participants.size, own) : 0;
    int color = MPI_UNDEFINED;
    if (own->node >= 0 && level >= 0 && own->within[level] >= 0)
        for (color = 0; !place_shared(&places[color], own, level);)
            color++;
    free(places);
    const int error = split_with_hints(parent, color, key, info, result);
    if (*result && own->resource == UNGUIDED)
        hardware_put_name(info, RESOURCE_KEY, hardware_level(level));
    return error;
}

int PMPI_Comm_split_type(MPI_Comm comm, int split_type, int key, MPI_Info info, MPI_Comm *newcomm)
{
    PIN_UNTIL_RETURN(comm, info);
    Comm *parent, *made = NULL;
    Info *hints;
    Place place;
    int error = constructor_enter(comm, newcomm, __func__, &parent);
    if (!error)
        error = info_check(info, &hints);
    if (!error)
        error = place_find(&place, parent, split_type, hints);
    if (!error)
        error = split_by_place(parent, &place, key, hints, &made);
    return constructor_leave(parent, error, made, newcomm, __func__);
}
MPI_ALIAS(MPI_Comm_split_type);
