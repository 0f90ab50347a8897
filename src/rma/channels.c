/* Any thread may enter. */
#include "src/rma/channels.h"

#include "endpoints/base/memory.h"

Channel *stream_answer_channel(Peer *peer, unsigned number)
{
    Channel *channel;
    for (unsigned attempts = 0; !(channel = channel_for_answers(peer, number));)
        memory_wait(&attempts);
    return channel;
}

static Topic window_topic(const Win *win)
{
    return context_topic(&win->comm->contexts[PURPOSE_USER]);
}

Waiter window_waiter(const Win *win)
{
    return waiter_start(window_topic(win));
}

void window_wake(const Win *win)
{
    progress_wake(window_topic(win));
}

void window_wake_all_ranks(const Win *win)
{
    for (int rank = 0; rank < win->size; rank++)
        peer_wake(peer_get(comm_peer(win->comm, rank)), window_topic(win));
}
