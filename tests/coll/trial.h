/* One call of one collective, checked against what the standard's definition gives. All ranks of the
 * communicator make the same Trial from the same seed. Buffers are compared whole, gaps and guards included.
 */
#pragma once

#include "tests/coll/forms.h"

typedef enum {
    BCAST,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    ALLGATHER,
    ALLGATHERV,
    ALLTOALL,
    ALLTOALLV,
    ALLTOALLW,
    REDUCE,
    ALLREDUCE,
    REDUCE_SCATTER,
    REDUCE_SCATTER_BLOCK,
    SCAN,
    EXSCAN,
    KINDS
} Kind;

enum { RANKS_MAX = 64, GUARD = 4 };

typedef struct {
    Kind kind;
    Form form;
    bool wide, in_place, ordered;
    int count;
    uint64_t seed;

    /* A process is named by its rank, plus RANKS_MAX in the second group of an intercommunicator. */
    MPI_Comm comm;
    int inter, rank, size, partners;
    int self, first_partner, root;
} Trial;

/* A buffer of 64-bit elements, in blocks. */
typedef struct {
    uint64_t *words;
    size_t length;
    int stride; /* 2 for the datatype with holes, whose data is the second word */
    MPI_Datatype type, types[RANKS_MAX];
    int counts[RANKS_MAX], displacements[RANKS_MAX], byte_displacements[RANKS_MAX];
    MPI_Count wide_counts[RANKS_MAX];
    MPI_Aint wide_displacements[RANKS_MAX], wide_byte_displacements[RANKS_MAX];
} Side;

static MPI_Datatype holed_type;
static MPI_Op compose_op;

/* Elements as maps x -> high * x + low, which is associative and not commutative. */
static inline uint64_t compose(uint64_t a, uint64_t b)
{
    const uint32_t scale = (uint32_t)(a >> 32) | 1;
    return (uint64_t)(scale * ((uint32_t)(b >> 32) | 1)) << 32 | (scale * (uint32_t)b + (uint32_t)a);
}

static inline void compose_all(void *in, void *inout, int *count, MPI_Datatype *type)
{
    const int stride = *type == MPI_UINT64_T ? 1 : 2;
    for (int i = stride - 1; i < *count * stride; i += stride)
        ((uint64_t *)inout)[i] = compose(((uint64_t *)in)[i], ((uint64_t *)inout)[i]);
}

static inline void trials_start(void)
{
    MPI_Datatype second_word;
    MPI_Type_create_hindexed_block(1, 1, (MPI_Aint[]){8}, MPI_UINT64_T, &second_word);
    MPI_Type_create_resized(second_word, 0, 16, &holed_type);
    MPI_Type_commit(&holed_type);
    MPI_Type_free(&second_word);
    MPI_Op_create(compose_all, false, &compose_op);
}

static inline void trials_finish(void)
{
    MPI_Type_free(&holed_type);
    MPI_Op_free(&compose_op);
}

static inline uint64_t trial_hash(const Trial *trial, int a, int b, int c)
{
    uint64_t x = (trial->seed + ((uint64_t)a << 48) + ((uint64_t)b << 32) + (uint64_t)c) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 29) * 0x9e3779b97f4a7c15;
    return x ^ x >> 32;
}

/* Draws whatever the caller does not then set. `second` tells the groups of an intercommunicator apart. */
static inline Trial trial_draw(MPI_Comm comm, bool second, Kind kind, int count, uint64_t *random)
{
    Trial trial = {.kind = kind, .count = count, .comm = comm, .seed = *random};
    trial.form = test_random(random, 2) ? BLOCKING : (Form)test_random(random, FORMS);
    trial.wide = test_random(random, 2);
    trial.ordered = test_random(random, 3) == 0;
    MPI_Comm_test_inter(comm, &trial.inter);
    trial.in_place = test_random(random, 2) && !trial.inter && kind != BCAST;
    MPI_Comm_rank(comm, &trial.rank);
    MPI_Comm_size(comm, &trial.size);
    (trial.inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &trial.partners);
    trial.self = trial.rank + second * RANKS_MAX;
    trial.first_partner = trial.inter && !second ? RANKS_MAX : 0;
    const bool root_second = test_random(random, 2) && trial.inter;
    trial.root = root_second * RANKS_MAX +
                 (int)test_random(random, root_second == second ? trial.size : trial.partners);
    return trial;
}

static inline int trial_root_argument(const Trial *trial)
{
    if (!trial->inter || trial->root / RANKS_MAX != trial->self / RANKS_MAX)
        return trial->root % RANKS_MAX;
    return trial->root == trial->self ? MPI_ROOT : MPI_PROC_NULL;
}

/* Places the blocks whose counts are set: end to end, or else backwards with gaps. */
static inline void side_lay_out(Side *side, int blocks, bool holed, bool scattered)
{
    side->stride = 1 + holed;
    side->type = holed ? holed_type : MPI_UINT64_T;
    int next = 0;
    for (int turn = 0; turn < blocks; turn++) {
        const int i = scattered ? blocks - 1 - turn : turn;
        side->types[i] = side->type;
        side->wide_counts[i] = side->counts[i];
        side->wide_displacements[i] = side->displacements[i] = next;
        side->wide_byte_displacements[i] = side->byte_displacements[i] = next * side->stride * 8;
        next += side->counts[i] + scattered;
    }
    side->length = (size_t)next * (size_t)side->stride + GUARD;
    side->words = test_alloc(side->length * 8);
    memset(side->words, 0xa5, side->length * 8);
}

static inline uint64_t *side_at(const Side *side, int block, int i)
{
    return &side->words[(side->displacements[block] + i + 1) * side->stride - 1];
}

static inline Side side_copy(const Side *side)
{
    Side copy = *side;
    copy.words = memcpy(test_alloc(side->length * 8), side->words, side->length * 8);
    return copy;
}

/* Frees both. */
static inline void side_compare(const Trial *trial, Side *got, Side *wanted)
{
    for (size_t i = 0; i < got->length; i++) {
        if (got->words[i] == wanted->words[i])
            continue;
        fprintf(stderr,
                "kind %d, form %d, count %d, in place %d, ordered %d, root %d, process %d of %d and %d, "
                "stride %d: word %zu is wrong\n",
                trial->kind, trial->form, trial->count, trial->in_place, trial->ordered, trial->root,
                trial->self, trial->size, trial->inter ? trial->partners : 0, got->stride, i);
        _exit(1);
    }
    free(got->words);
    free(wanted->words);
}

static inline bool kind_gathers(Kind kind)
{
    return kind == GATHER || kind == GATHERV;
}

static inline bool kind_scatters(Kind kind)
{
    return kind == SCATTER || kind == SCATTERV;
}

static inline bool kind_varies(Kind kind)
{
    return kind == GATHERV || kind == SCATTERV || kind == ALLGATHERV || kind == ALLTOALLV ||
           kind == ALLTOALLW;
}

/* Whether each partner is sent a block of its own. */
static inline bool kind_is_personal(Kind kind)
{
    return kind_scatters(kind) || kind >= ALLTOALL;
}

static inline bool trial_moves(const Trial *trial, int from, int to)
{
    if (trial->kind == BCAST || kind_scatters(trial->kind))
        return from == trial->root;
    return !kind_gathers(trial->kind) || to == trial->root;
}

static inline int trial_count(const Trial *trial, int from, int to)
{
    if (!kind_varies(trial->kind))
        return trial->count;
    const bool mirrored = trial->in_place && trial->kind >= ALLTOALL && from > to;
    const uint64_t hash = trial_hash(trial, mirrored ? to : from,
                                     !kind_is_personal(trial->kind) ? 0
                                     : mirrored                     ? from
                                                                    : to,
                                     -1);
    return hash % 4 ? (int)(hash / 4 % (uint64_t)(2 * trial->count + 1)) : 0;
}

static inline void trial_fill(const Trial *trial, const Side *side, int block, int from, int to)
{
    for (int i = 0; i < side->counts[block]; i++)
        *side_at(side, block, i) = trial_hash(trial, from, kind_is_personal(trial->kind) ? to : 0, i);
}

static inline int trial_call_rooted(const Trial *t, const void *in, const Side *s, void *out, const Side *r)
{
    const int root = trial_root_argument(t);
    if (t->kind == BCAST)
        return IN_WIDTH(t->form, t->wide, Bcast, Ibcast, out, t->count, r->type, root, t->comm);
    if (t->kind == GATHER)
        return IN_WIDTH(t->form, t->wide, Gather, Igather, in, t->count, s->type, out, t->count, r->type,
                        root, t->comm);
    if (t->kind == SCATTER)
        return IN_WIDTH(t->form, t->wide, Scatter, Iscatter, in, t->count, s->type, out, t->count, r->type,
                        root, t->comm);
    if (t->kind == GATHERV && t->wide)
        return IN_FORM(t->form, Gatherv, Igatherv, _c, in, s->counts[0], s->type, out, r->wide_counts,
                       r->wide_displacements, r->type, root, t->comm);
    if (t->kind == GATHERV)
        return IN_FORM(t->form, Gatherv, Igatherv, , in, s->counts[0], s->type, out, r->counts,
                       r->displacements, r->type, root, t->comm);
    if (t->wide)
        return IN_FORM(t->form, Scatterv, Iscatterv, _c, in, s->wide_counts, s->wide_displacements, s->type,
                       out, r->counts[0], r->type, root, t->comm);
    return IN_FORM(t->form, Scatterv, Iscatterv, , in, s->counts, s->displacements, s->type, out,
                   r->counts[0], r->type, root, t->comm);
}

static inline int trial_call_among_all(const Trial *t, const void *in, const Side *s, void *out,
                                       const Side *r)
{
    if (t->kind == ALLGATHER)
        return IN_WIDTH(t->form, t->wide, Allgather, Iallgather, in, t->count, s->type, out, t->count,
                        r->type, t->comm);
    if (t->kind == ALLTOALL)
        return IN_WIDTH(t->form, t->wide, Alltoall, Ialltoall, in, t->count, s->type, out, t->count, r->type,
                        t->comm);
    if (t->kind == ALLGATHERV && t->wide)
        return IN_FORM(t->form, Allgatherv, Iallgatherv, _c, in, s->counts[0], s->type, out, r->wide_counts,
                       r->wide_displacements, r->type, t->comm);
    if (t->kind == ALLGATHERV)
        return IN_FORM(t->form, Allgatherv, Iallgatherv, , in, s->counts[0], s->type, out, r->counts,
                       r->displacements, r->type, t->comm);
    if (t->kind == ALLTOALLV && t->wide)
        return IN_FORM(t->form, Alltoallv, Ialltoallv, _c, in, s->wide_counts, s->wide_displacements, s->type,
                       out, r->wide_counts, r->wide_displacements, r->type, t->comm);
    if (t->kind == ALLTOALLV)
        return IN_FORM(t->form, Alltoallv, Ialltoallv, , in, s->counts, s->displacements, s->type, out,
                       r->counts, r->displacements, r->type, t->comm);
    if (t->wide)
        return IN_FORM(t->form, Alltoallw, Ialltoallw, _c, in, s->wide_counts, s->wide_byte_displacements,
                       s->types, out, r->wide_counts, r->wide_byte_displacements, r->types, t->comm);
    return IN_FORM(t->form, Alltoallw, Ialltoallw, , in, s->counts, s->byte_displacements, s->types, out,
                   r->counts, r->byte_displacements, r->types, t->comm);
}

/* Each process picks its own datatypes and displacements. */
static inline void trial_move(const Trial *trial)
{
    const Kind kind = trial->kind;
    const int self = trial->self, first = trial->first_partner;
    const bool one_source = kind == BCAST || kind_scatters(kind);
    const int sent = kind_is_personal(kind) ? trial->partners : 1,
              received = one_source ? 1 : trial->partners;
    const uint64_t choices = trial_hash(trial, self, 0, -2);
    Side send = {0}, receive = {0};
    for (int i = 0; i < sent; i++)
        send.counts[i] = trial_count(trial, self, first + i);
    for (int i = 0; i < received; i++)
        receive.counts[i] = trial_count(trial, one_source ? trial->root : first + i, self);
    side_lay_out(&send, sent, choices & 1, kind_varies(kind) && choices & 2);
    side_lay_out(&receive, received, choices & 4, kind_varies(kind) && choices & 8);
    for (int i = 0; i < sent; i++)
        trial_fill(trial, &send, i, self, first + i);

    const bool in_place = trial->in_place && (kind >= ALLGATHER || self == trial->root);
    if (kind == BCAST && self == trial->root)
        trial_fill(trial, &receive, 0, self, self);
    for (int i = 0; in_place && !one_source && i < received; i++)
        if (kind_is_personal(kind) || i == self)
            trial_fill(trial, &receive, i, self, i);
    Side unchanged = side_copy(&send), wanted = side_copy(&receive);
    const bool skips = in_place && one_source;
    for (int i = 0; i < trial->partners && !skips; i++)
        if (trial_moves(trial, first + i, self))
            trial_fill(trial, &wanted, one_source ? 0 : i, first + i, self);

    const int error = (kind < ALLGATHER ? trial_call_rooted : trial_call_among_all)(
        trial, in_place && !skips ? MPI_IN_PLACE : send.words, &send, skips ? MPI_IN_PLACE : receive.words,
        &receive);
    CHECK_EQUAL(error, MPI_SUCCESS);
    side_compare(trial, &receive, &wanted);
    side_compare(trial, &send, &unchanged);
}

static inline int trial_call_reduction(const Trial *t, const void *in, void *out, const Side *pieces)
{
    MPI_Op op = t->ordered ? compose_op : MPI_SUM;
    MPI_Datatype type = pieces->type;
    if (t->kind == REDUCE)
        return IN_WIDTH(t->form, t->wide, Reduce, Ireduce, in, out, t->count, type, op,
                        trial_root_argument(t), t->comm);
    if (t->kind == ALLREDUCE)
        return IN_WIDTH(t->form, t->wide, Allreduce, Iallreduce, in, out, t->count, type, op, t->comm);
    if (t->kind == SCAN)
        return IN_WIDTH(t->form, t->wide, Scan, Iscan, in, out, t->count, type, op, t->comm);
    if (t->kind == EXSCAN)
        return IN_WIDTH(t->form, t->wide, Exscan, Iexscan, in, out, t->count, type, op, t->comm);
    if (t->kind == REDUCE_SCATTER_BLOCK)
        return IN_WIDTH(t->form, t->wide, Reduce_scatter_block, Ireduce_scatter_block, in, out,
                        pieces->counts[0], type, op, t->comm);
    if (t->wide)
        return IN_FORM(t->form, Reduce_scatter, Ireduce_scatter, _c, in, out, pieces->wide_counts, type, op,
                       t->comm);
    return IN_FORM(t->form, Reduce_scatter, Ireduce_scatter, , in, out, pieces->counts, type, op, t->comm);
}

/* How many partners, from the first, this process's result combines. */
static inline int trial_operands(const Trial *trial)
{
    if (trial->kind == SCAN || trial->kind == EXSCAN)
        return trial->rank + (trial->kind == SCAN);
    return trial->kind != REDUCE || trial->self == trial->root ? trial->partners : 0;
}

/* The input. Both groups of an intercommunicator have vectors of one length. */
static inline Side trial_vector(const Trial *trial, int pieces, bool holed)
{
    Side send = {0};
    const bool scatters = trial->kind == REDUCE_SCATTER || trial->kind == REDUCE_SCATTER_BLOCK;
    for (int i = 0; i < pieces; i++)
        send.counts[i] = trial->count * (scatters && trial->inter ? trial->partners : 1);
    for (int i = 1; trial->kind == REDUCE_SCATTER && i < pieces; i++) {
        const int moved = (int)(trial_hash(trial, i, 0, -3) % (uint64_t)(send.counts[i - 1] + 1));
        send.counts[i - 1] -= moved;
        send.counts[i] += moved;
    }
    side_lay_out(&send, pieces, holed, false);
    for (int i = 0; i < send.displacements[pieces - 1] + send.counts[pieces - 1]; i++)
        *side_at(&send, 0, i) = trial_hash(trial, trial->self, 0, i);
    return send;
}

static inline void trial_reduce(const Trial *trial)
{
    const bool scatters = trial->kind == REDUCE_SCATTER || trial->kind == REDUCE_SCATTER_BLOCK;
    const bool holed = trial_hash(trial, 0, 0, -2) & 1;
    const bool in_place = trial->in_place && (trial->kind != REDUCE || trial->self == trial->root);
    const int piece = scatters ? trial->rank : 0, operands = trial_operands(trial);
    Side send = trial_vector(trial, scatters ? trial->size : 1, holed),
         receive = {.counts = {send.counts[piece]}};
    if (in_place)
        receive = side_copy(&send);
    else
        side_lay_out(&receive, 1, holed, false);
    Side unchanged = side_copy(&send), wanted = side_copy(&receive);
    for (int i = 0; operands && i < send.counts[piece]; i++) {
        uint64_t result = 0;
        for (int partner = 0; partner < operands; partner++) {
            const uint64_t value =
                trial_hash(trial, trial->first_partner + partner, 0, send.displacements[piece] + i);
            result = trial->ordered && partner ? compose(result, value) : result + value;
        }
        *side_at(&wanted, 0, i) = result;
    }
    CHECK_EQUAL(trial_call_reduction(trial, in_place ? MPI_IN_PLACE : send.words, receive.words, &send),
                MPI_SUCCESS);
    side_compare(trial, &receive, &wanted);
    side_compare(trial, &send, &unchanged);
}

static inline void trial_run(const Trial *trial)
{
    if (trial->kind < REDUCE)
        trial_move(trial);
    else if (!trial->inter || trial->kind < SCAN)
        trial_reduce(trial);
}
