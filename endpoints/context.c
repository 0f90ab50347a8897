/* Contexts and their ids. Any thread may enter. */
#include "endpoints/order.h"
#include "endpoints/stamp.h"

enum { ID_BITS_PER_RANK = 40 };

static _Atomic uint64_t next_id;
static _Atomic uint32_t next_base = 1;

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

uint32_t context_new_base(void)
{
    return atomic_fetch_add(&next_base, 1) & INT32_MAX; /* so that adding a tag cannot wrap */
}

void context_open(Context *context, uint64_t id, uint32_t base, ContextKind kind)
{
    *context = (Context){.id = id,
                         .base = base,
                         .tag_mask = kind == CONTEXT_SINGLE ? 0 : UINT32_MAX,
                         .stamped = kind == CONTEXT_SPREAD};
}

void context_close(Context *context)
{
    order_forget(context);
    stamp_forget(context);
}

EndpointSet context_endpoint(const Context *context, int tag)
{
    return endpoint_set(endpoint_for(context_key(context, tag)));
}
