/* All receipts are asked for at once. */
#include "src/dynamic/delivery.h"

#include "endpoints/base/memory.h"
#include "endpoints/departure.h"
#include "endpoints/transport/stranger.h"
#include "src/core/runtime.h"
#include "src/launcher/external_wait.h"

typedef struct {
    Receipt *each;
    int count;
} Receipts;

static Receipts receipts_new(size_t most)
{
    return (Receipts){memory_alloc_or_wait((most + 1) * sizeof(Receipt)), 0};
}

static void receipts_add(Receipts *receipts, int peer, bool leaving)
{
    Receipt *receipt = &receipts->each[receipts->count];
    *receipt = (Receipt){.peer = peer, .leaving = leaving};
    receipts->count += !receipt_test(receipt);
}

static bool have_all_come(void *argument)
{
    Receipts *receipts = argument;
    for (int i = receipts->count; i-- > 0;)
        if (receipt_test(&receipts->each[i]))
            receipts->each[i] = receipts->each[--receipts->count];
    return receipts->count == 0;
}

static void receipts_await(Receipts *receipts)
{
    ExternalWait wait = {.is_over = have_all_come, .argument = receipts};
    while (receipts->count > 0)
        external_wait_step(&wait, NULL, 0);
    free(receipts->each);
}

static void add_strangers(Receipts *receipts, const RankMap *group)
{
    for (int rank = 0; rank < group->size; rank++)
        if (peer_is_stranger(rank_map_peer(group, rank)))
            receipts_add(receipts, rank_map_peer(group, rank), false);
}

void delivery_await_comm(const Comm *comm)
{
    Receipts receipts = receipts_new((size_t)comm->remote_size + comm->size);
    add_strangers(&receipts, &comm->remote);
    if (comm->inter)
        add_strangers(&receipts, comm_local_map(comm));
    receipts_await(&receipts);
}

void delivery_await_all(bool own_job, bool leaving)
{
    int count, *strangers = strangers_hold_all(&count);
    const int ranks = own_job ? runtime_size() : 0;
    Receipts receipts = receipts_new((size_t)count + ranks);
    for (int i = 0; i < count; i++)
        receipts_add(&receipts, strangers[i], leaving);
    for (int rank = 0; rank < ranks; rank++)
        if (rank != peer_self)
            receipts_add(&receipts, rank, leaving);
    receipts_await(&receipts);
    for (int i = 0; i < count; i++)
        stranger_drop(strangers[i]);
    free(strangers);
}
