#include "src/launcher/offers.h"

#include "src/launcher/pieces.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

enum { SERVICE_MAX = 48, PIECE_ROOM = PMI_LINE_MAX - SERVICE_MAX - 48 }; /* less the request's other words */

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static bool tried, signs_given[2]; /* guarded by the mutex */
static _Atomic bool joined;

/* Cards are numbered by rank, and signs from -1 down. RESULT_RETRY if the launcher refuses. */
static Result ask(PmiLink *link, NameAction action, int number, int piece, NameRequest *request)
{
    char service[SERVICE_MAX];
    snprintf(service, sizeof service, "strand-%" PRIx64 "-%d-%d", launcher_job.id, number, piece);
    request->service = service;
    const Result result = pmi_name(link, action, request);
    request->service = NULL;
    return result == RESULT_OK && request->refused ? RESULT_RETRY : result;
}

/* The piece that `rest` of the card starts with. */
static bool publish_piece(PmiLink *link, int piece, const char *rest)
{
    NameRequest request;
    const size_t length = pmi_escape_fit(rest, PIECE_ROOM);
    snprintf(request.port, sizeof request.port, "%c%.*s", rest[length] ? PIECE_MORE : PIECE_LAST, (int)length,
             rest);
    return ask(link, NAME_PUBLISH, launcher_job.rank, piece, &request) == RESULT_OK;
}

/* The first piece goes last, so whoever finds that finds them all. */
static bool publish_card(PmiLink *link, const char *card)
{
    const char *rest = card;
    for (int piece = 1; *(rest += pmi_escape_fit(rest, PIECE_ROOM)); piece++)
        if (!publish_piece(link, piece, rest))
            return false;
    return publish_piece(link, 0, card);
}

bool offers_join(PmiLink *link, const char *card, OfferSign sign)
{
    pthread_mutex_lock(&mutex);
    if (!tried)
        joined = publish_card(link, card);
    if (joined && !signs_given[sign] && !offers_show(link, sign))
        ask(link, NAME_PUBLISH, -1 - (int)sign, 0, &(NameRequest){.port = "yes"});
    tried = signs_given[sign] = true;
    pthread_mutex_unlock(&mutex);
    return joined;
}

bool offers_joined(void)
{
    return joined;
}

bool offers_show(PmiLink *link, OfferSign sign)
{
    return ask(link, NAME_LOOKUP, -1 - (int)sign, 0, &(NameRequest){0}) == RESULT_OK;
}

Result offers_find(PmiLink *link, int rank, char *card)
{
    NameRequest found = {0};
    Result result = joined ? ask(link, NAME_LOOKUP, rank, 0, &found) : RESULT_RETRY;
    size_t length = 0;
    for (int piece = 1; result == RESULT_OK && card; piece++) {
        if ((result = piece_append(card, &length, found.port)) != RESULT_RETRY)
            break;
        if ((result = ask(link, NAME_LOOKUP, rank, piece, &found)) == RESULT_RETRY)
            return result_fail("the launcher has only part of the card of rank %d", rank);
    }
    return result;
}
