/* A communicator's state for collectives: where its ranks are, and whose turn it is. Any thread may enter. */
#include "src/coll/state.h"

#include "endpoints/base/memory.h"
#include "src/coll/leftovers.h"
#include "src/coll/shared_buffer.h"
#include "src/core/runtime.h"

static int node_of_rank(const void *map, int rank)
{
    return runtime_node_of(rank_map_peer(map, rank));
}

static int node_of_own(UNUSED const void *map, int rank)
{
    return rank;
}

/* Processes of different jobs do not know each other's nodes, and all have to see the same placement. */
static bool mixes_jobs(const RankMap *map)
{
    for (int rank = 0; rank < map->size; rank++)
        if (rank_map_peer(map, rank) >= runtime_size())
            return true;
    return false;
}

static int state_check(Attachment *attachment)
{
    return leftovers_check_at_free((CollState *)attachment);
}

static void state_destroy(Attachment *attachment)
{
    CollState *state = (CollState *)attachment;
    history_close(&state->history);
    shared_buffer_close(state->shared);
    placement_clear(&state->placement);
    free(state);
}

CollState *coll_state_make(Comm *comm)
{
    static const AttachmentType type = {.check = state_check, .destroy = state_destroy};
    const RankMap *map = comm_local_map(comm);
    CollState *state = memory_lines(sizeof *state);
    if (!state || !placement_make(&state->placement, comm->size, comm->rank,
                                  mixes_jobs(map) ? node_of_own : node_of_rank, map)) {
        free(state);
        return NULL;
    }
    state->attachment.type = &type;
    history_open(&state->history, comm);
    return attachments_add(&comm->attachments, ATTACHMENT_COLLECTIVES, &state->attachment);
}

int coll_state_refuse(const Comm *comm, const char *occupant)
{
    char name[MPI_MAX_OBJECT_NAME];
    comm_describe(comm, name, sizeof name);
    return error_new(MPI_ERR_OTHER,
                     "another thread is inside %s on %s, and two threads may not call collectives on one "
                     "communicator at the same time: give each thread its own, from MPI_Comm_dup",
                     occupant + (occupant[0] == 'P'), name);
}

int coll_state_enter(Comm *comm, const char *function, CollState **state)
{
    *state = coll_state(comm);
    if (!*state)
        return error_no_memory();
    const char *occupant = coll_state_try_enter(*state, function);
    return occupant ? error_nonzero(coll_state_refuse(comm, occupant)) : MPI_SUCCESS;
}

NOINLINE void coll_state_begin_run(CollState *state, FormKind form, Signature signature)
{
    history_begin_run(&state->history, form, signature);
    if (form == FORM_BLOCKING && state->shared)
        shared_set_digest(state->shared, state->history.digest);
}
