/* Contexts and their ids. Any thread may enter. */
#include "endpoints/protocol/arrival.h"
#include "endpoints/protocol/fetch.h"
#include "endpoints/protocol/mailbox.h"
#include "endpoints/protocol/rendezvous.h"
#include "endpoints/protocol/route.h"
#include "endpoints/protocol/unexpected.h"

enum { ID_BITS_PER_RANK = 40 };

static _Atomic uint64_t next_id;

void protocols_start(void)
{
    stamp_start();
    fences_start();
    routes_start();
    mailboxes_start();
    arrival_start();
    rendezvous_start();
    unexpected_start();
    fetch_start();
}

/* Each rank of a job has a range of its own. Jobs start at random points of the 64-bit space. */
void contexts_join(uint64_t job)
{
    next_id = (job & ~(uint64_t)(CONTEXT_ID_SPAN - 1)) + ((uint64_t)peer_self << ID_BITS_PER_RANK);
}

uint64_t context_new_id(void)
{
    uint64_t id;
    do
        id = atomic_fetch_add(&next_id, CONTEXT_ID_SPAN);
    while (id < CONTEXT_ID_FIXED);
    return id;
}

void context_open(Context *context, uint64_t id, ContextKind kind)
{
    *context = (Context){.id = id, .ordered = kind == CONTEXT_ORDERED, .sender = ENDPOINT_NONE};
}

void context_close_sending(Context *context)
{
    routes_close(context);
}

void context_close(Context *context)
{
    mailbox_close(context->id);
    routes_close(context);
}
