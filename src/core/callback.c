/* Room for the state of proxies. */
#include "src/core/callback.h"

#include "endpoints/base/memory.h"

#include <string.h>

void *proxy_owner_new(size_t size, ProxyState *state)
{
    const size_t offset = size_round_up(size, _Alignof(max_align_t));
    char *owner = memory_zeroed(1, offset + state->size);
    if (owner && state->size)
        state->bytes = memcpy(owner + offset, state->bytes, state->size);
    return owner;
}
