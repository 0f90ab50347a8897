/* The builders of schedules. Each leaves no transfer under way, so they can follow one another. */
#pragma once

#include "src/coll/schedule.h"

/* Whole collectives. */
void barrier_build(Schedule *schedule, const Collective *call);
void bcast_build(Schedule *schedule, const Collective *call);
void gather_build(Schedule *schedule, const Collective *call); /* and scatter */
void allgather_build(Schedule *schedule, const Collective *call);
void alltoall_build(Schedule *schedule, const Collective *call);
void neighbors_build(Schedule *schedule, const Collective *call);
void reduce_build(Schedule *schedule, const Collective *call);
void allreduce_build(Schedule *schedule, const Collective *call);
void reduce_scatter_build(Schedule *schedule, const Collective *call);
void scan_build(Schedule *schedule, const Collective *call); /* and exscan */

/* Runs STEP_FOLLOW_ROOT. */
void bcast_follow_root(Schedule *schedule);

/* A vector in pieces, one for each position. */
typedef struct {
    void *base;             /* of the piece at position 0, even where this rank holds only later ones */
    const int64_t *offsets; /* of each piece and of the end; NULL if they are `unit` apart */
    int64_t unit, total;    /* without `offsets`, pieces are cut short at `total` */
    int start;              /* the position of the first piece */
    bool root_has_all;      /* so nothing is sent to the team's root, whose buffer may be read-only */
} Pieces;

static inline int64_t pieces_offset(const Pieces *pieces, int position)
{
    if (pieces->offsets)
        return pieces->offsets[position];
    const int64_t offset = (position - pieces->start) * pieces->unit;
    return offset < pieces->total ? offset : pieces->total;
}

/* The bytes of members [first, end). */
Buffer pieces_of(const Pieces *pieces, const Team *team, int first, int end);

/* Moving pieces of bytes in place: to the team's root, from it, and from all to all. */
void pieces_gather(Schedule *schedule, const Team *team, const Pieces *pieces);
void pieces_scatter(Schedule *schedule, const Team *team, const Pieces *pieces);
void pieces_allgather(Schedule *schedule, const Team *team, const Pieces *pieces);

/* The blocks of `count` ranks as pieces: in elements if `scale` is 1, and in bytes if it is the type's size.
 * `order` gives the rank at each position, or is NULL. */
Pieces pieces_of_blocks(Schedule *schedule, const Blocks *blocks, int count, const int *order, int64_t scale);

/* Sends data of a size that all know from the root of a team, or from `root` to all ranks of the group. */
void team_spread(Schedule *schedule, const Team *team, Buffer data);
void group_spread(Schedule *schedule, int root, Buffer data);

/* Reductions over the group. `in` may be `out`, which only the ranks that get the result use. */
void group_reduce(Schedule *schedule, int root, const void *in, void *out, int64_t count);
void group_allreduce(Schedule *schedule, const void *in, void *out, int64_t count);
void group_rehearse_allreduce(Schedule *schedule, int64_t count);

/* On an intercommunicator: rank 0 of each group gets the other group's reduction in `out`. */
void groups_swap_reductions(Schedule *schedule, const void *in, void *out, int64_t count);

/* The same over one team. */
void team_reduce(Schedule *schedule, const Team *team, const void *in, void *out, int64_t count);
void team_allreduce(Schedule *schedule, const Team *team, const void *in, void *out, int64_t count);

/* Leaves each member its piece, counted in elements, in `out`. */
void team_reduce_scatter(Schedule *schedule, const Team *team, const void *in, void *out,
                         const Pieces *pieces);
