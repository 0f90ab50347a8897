/* Names, cards and the table of peers. Any thread may enter.
 *
 * A card is the texts of the transports, with a '/' between them. */
#include "endpoints/transport/peer.h"

#include "endpoints/base/checker.h"
#include "endpoints/base/memory.h"
#include "endpoints/base/text.h"
#include "endpoints/transport/stranger.h"
#include "endpoints/transport/transport.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

Peer *_Atomic *peers_reached;
int peer_self;

Inlet *_Atomic *peer_inlets;

static const Transport *transports[TRANSPORTS];
static uint64_t own_job;

void *peer_sparse_table(size_t size)
{
    void *table =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (table == MAP_FAILED)
        return NULL;
    madvise(table, size, MADV_NOHUGEPAGE);
    checker_scan_for_pointers(table, size);
    return table;
}

Result peers_start(const Transport *const given[TRANSPORTS])
{
    memcpy(transports, given, sizeof transports);
    peer_self = endpoints_config.rank;
    if (strangers_start() != RESULT_OK)
        return RESULT_NO_MEMORY;
    const size_t peers = (size_t)endpoints_config.size + (size_t)strangers_limit();
    peers_reached = peer_sparse_table(peers * sizeof *peers_reached);
    peer_inlets = peer_sparse_table(peers * sizeof *peer_inlets);
    return peers_reached && peer_inlets ? RESULT_OK : RESULT_NO_MEMORY;
}

void peers_join(uint64_t job)
{
    own_job = job;
}

void peer_own_card(char card[CARD_MAX])
{
    transports[0]->describe(card, CARD_MAX - 1);
    char *rest = stpcpy(card + strlen(card), "/");
    transports[1]->describe(rest, CARD_MAX - (size_t)(rest - card));
}

static bool card_is_whole(const char *card)
{
    return strlen(card) < CARD_MAX && strchr(card, '/');
}

ProcessName peer_name(int number)
{
    return peer_is_stranger(number) ? stranger_name(number) : (ProcessName){own_job, number};
}

bool peer_has_card(int number)
{
    return !peer_is_stranger(number) || stranger_card(number);
}

int peer_number(ProcessName name)
{
    if (name.rank < 0)
        return -1;
    if (name.job == own_job)
        return name.rank < endpoints_config.size ? name.rank : -1;
    return stranger_number(name);
}

static Result get_card(int number, char card[CARD_MAX])
{
    const Peer *reached = peers_reached[number];
    if (number == peer_self)
        peer_own_card(card);
    else if (!peer_has_card(number))
        return result_fail(
            "it belongs to another job, and has ended or has not been introduced to this process");
    else if (peer_is_stranger(number) || reached)
        snprintf(card, CARD_MAX, "%s", peer_is_stranger(number) ? stranger_card(number) : reached->card);
    else
        return endpoints_config.fetch_card(number, card);
    return RESULT_OK;
}

/* With its card behind it, in no more room than that takes. */
static Result make_peer(int number, Peer **made)
{
    char *card = memory_alloc_or_wait(CARD_MAX); /* the caller's stack may be small */
    const Result result = get_card(number, card);
    const size_t length = result == RESULT_OK ? strlen(card) : 0;
    Peer *peer = *made = memory_lines_or_wait(sizeof *peer + length + 1);
    peer->number = number;
    peer->name = peer_name(number);
    peer->card = memcpy(peer + 1, card, length);
    free(card);
    return result;
}

static Result connect_peer(Peer *peer)
{
    if (!card_is_whole(peer->card))
        return result_fail("its address is malformed");
    const char *parts[TRANSPORTS] = {peer->card, strchr(peer->card, '/') + 1};
    for (unsigned i = 0; i < TRANSPORTS; i++) {
        peer->transport = transports[i];
        const Result result = transports[i]->reach(peer, parts[i]);
        if (result != RESULT_UNSUPPORTED)
            return result;
    }
    return result_fail("it shares no memory with this process and has no network");
}

Peer *peer_reach(int number)
{
    /* Threads that race here each make a peer; only the first is published. */
    Peer *peer, *first = NULL;
    Result result = make_peer(number, &peer);
    if (result == RESULT_OK)
        result = connect_peer(peer);
    if (result != RESULT_OK)
        result_note("cannot reach rank %d: %s", peer->name.rank,
                    result == RESULT_NO_MEMORY ? "out of memory" : result_cause());
    else if (atomic_compare_exchange_strong(&peers_reached[number], &first, peer))
        return peer;
    free(peer);
    return first;
}

void peer_give_up(void)
{
    result_fatal("%s", result_cause());
}

Result peer_describe(int number, char description[PEER_DESCRIPTION_MAX])
{
    char card[CARD_MAX];
    const Result result = get_card(number, card);
    const ProcessName name = peer_name(number);
    if (result == RESULT_OK)
        snprintf(description, PEER_DESCRIPTION_MAX, "%" PRIx64 ":%x:%s", name.job, (unsigned)name.rank, card);
    return result;
}

Result peer_import(const char *description, int *number)
{
    uint64_t job, rank;
    if (!text_read_field(&description, ':', &job) || !text_read_field(&description, ':', &rank) ||
        rank > INT32_MAX || !card_is_whole(description))
        return result_fail("the description of a process is malformed");
    *number = peer_number((ProcessName){job, (int)rank});
    if (*number < 0)
        return result_fail("rank %d of a job does not exist, or is past the limit of %d connected processes",
                           (int)rank, strangers_limit());
    return peer_has_card(*number) ? RESULT_OK : stranger_set_card(*number, description);
}
