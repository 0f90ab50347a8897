/* The table of algorithms. Any thread may read it. */
#include "src/coll/choice.h"

#include "src/core/settings.h"

enum {
    ALWAYS = 0,
    PAIR = 1 << 0,         /* at most two ranks */
    FEW_RANKS = 1 << 1,    /* STRAND_COLL_FEW_RANKS */
    UNEVEN = 1 << 2,       /* the ranks are not a power of two */
    SHORT = 1 << 3,        /* STRAND_COLL_SHORT_BYTES */
    SMALL_BLOCKS = 1 << 4, /* STRAND_COLL_BLOCK_BYTES */
    LONG_SHARES = 1 << 5,  /* STRAND_COLL_SHARE_BYTES */
    NETWORK = 1 << 6,      /* more than one node */
    COMMUTATIVE = 1 << 7
};

typedef struct {
    int algorithm;
    unsigned when;
    unsigned needs; /* also where it is forced */
} Rule;

/* The first rule that holds wins. On one node, all of them reduce in the order that shared memory does. */
static const struct {
    const int64_t *forced;
    Rule rules[4];
} table[CHOICES] = {[CHOICE_BCAST] = {&setting_coll_bcast,
                                      {{BCAST_TREE, PAIR, ALWAYS},
                                       {BCAST_TREE, SHORT, ALWAYS},
                                       {BCAST_CHAIN, LONG_SHARES, ALWAYS},
                                       {BCAST_SCATTER, ALWAYS, ALWAYS}}},
                    [CHOICE_GATHER] = {&setting_coll_gather,
                                       {{GATHER_LINEAR, FEW_RANKS, ALWAYS},
                                        {GATHER_TREE, SMALL_BLOCKS, ALWAYS},
                                        {GATHER_LINEAR, ALWAYS, ALWAYS}}},
                    [CHOICE_ALLGATHER] = {&setting_coll_allgather,
                                          {{ALLGATHER_BRUCK, PAIR, ALWAYS},
                                           {ALLGATHER_BRUCK, SHORT, ALWAYS},
                                           {ALLGATHER_RING, LONG_SHARES, ALWAYS},
                                           {ALLGATHER_BRUCK, ALWAYS, ALWAYS}}},
                    [CHOICE_ALLTOALL] = {&setting_coll_alltoall,
                                         {{ALLTOALL_PAIRWISE, FEW_RANKS, ALWAYS},
                                          {ALLTOALL_BRUCK, SMALL_BLOCKS, ALWAYS},
                                          {ALLTOALL_PAIRWISE, ALWAYS, ALWAYS}}},
                    [CHOICE_REDUCE] = {&setting_coll_reduce,
                                       {{REDUCE_TREE, PAIR, ALWAYS},
                                        {REDUCE_TREE, SHORT, ALWAYS},
                                        {REDUCE_HALVING, ALWAYS, ALWAYS}}},
                    [CHOICE_ALLREDUCE] = {&setting_coll_allreduce,
                                          {{ALLREDUCE_DOUBLING, SHORT, ALWAYS},
                                           {ALLREDUCE_RING, LONG_SHARES | UNEVEN | NETWORK, COMMUTATIVE},
                                           {ALLREDUCE_HALVING, ALWAYS, ALWAYS}}},
                    [CHOICE_REDUCE_SCATTER] = {&setting_coll_reduce_scatter,
                                               {{REDUCE_SCATTER_WHOLE, SHORT, ALWAYS},
                                                {REDUCE_SCATTER_PAIRWISE, LONG_SHARES, ALWAYS},
                                                {REDUCE_SCATTER_HALVING, ALWAYS, ALWAYS}}},
                    [CHOICE_SCAN] = {&setting_coll_scan,
                                     {{SCAN_DOUBLING, PAIR, ALWAYS},
                                      {SCAN_DOUBLING, SHORT, ALWAYS},
                                      {SCAN_CHAIN, LONG_SHARES, ALWAYS},
                                      {SCAN_HALVING, ALWAYS, ALWAYS}}}};

static unsigned conditions(const Schedule *schedule, int ranks, size_t bytes)
{
    const int64_t share = (int64_t)(bytes / (size_t)ranks);
    const Op *op = schedule->reduction.op;
    return (ranks <= 2 ? PAIR : 0) | (ranks <= setting_coll_few_ranks ? FEW_RANKS : 0) |
           (ranks & (ranks - 1) ? UNEVEN : 0) | ((int64_t)bytes <= setting_coll_short_bytes ? SHORT : 0) |
           (share <= setting_coll_block_bytes ? SMALL_BLOCKS : 0) |
           (share >= setting_coll_share_bytes ? LONG_SHARES : 0) |
           (schedule->placement->nodes > 1 ? NETWORK : 0) | (!op || op->commutative ? COMMUTATIVE : 0);
}

int choice_make(const Schedule *schedule, Choice choice, int ranks, size_t bytes)
{
    const unsigned failing = ~conditions(schedule, ranks, schedule->rehearsing ? 0 : bytes);
    const Rule *rules = table[choice].rules;
    const int64_t forced = *table[choice].forced;
    for (size_t i = 0; forced && i < COUNT_OF(table->rules); i++)
        if (rules[i].algorithm == forced && !(rules[i].needs & failing))
            return rules[i].algorithm;
    while ((rules->when | rules->needs) & failing)
        rules++;
    return rules->algorithm;
}

bool choice_depends_on_size(const Schedule *schedule, Choice choice, int ranks, size_t bytes)
{
    return choice_make(schedule, choice, ranks, bytes) != choice_make(schedule, choice, ranks, 0);
}
