#include "src/launcher/offers.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static bool tried, signs_given[2]; /* guarded by the mutex */
static _Atomic bool joined;

/* Cards are numbered by rank, and signs from -1 down. `text` is what to publish, or gets what is found. */
static Result ask(PmiLink *link, NameAction action, int number, char text[LAUNCHER_VALUE_MAX])
{
    char service[48];
    snprintf(service, sizeof service, "strand-%" PRIx64 "-%d", launcher_job.id, number);
    NameRequest request = {.service = service};
    snprintf(request.port, sizeof request.port, "%s", text);
    const Result result = pmi_name(link, action, &request);
    snprintf(text, LAUNCHER_VALUE_MAX, "%.*s", LAUNCHER_VALUE_MAX - 1, request.port);
    return result == RESULT_OK && request.refused ? RESULT_RETRY : result;
}

bool offers_join(PmiLink *link, const char *card, OfferSign sign)
{
    char text[LAUNCHER_VALUE_MAX];
    snprintf(text, sizeof text, "%s", card);
    pthread_mutex_lock(&mutex);
    if (!tried)
        joined = ask(link, NAME_PUBLISH, launcher_job.rank, text) == RESULT_OK;
    if (joined && !signs_given[sign] && !offers_show(link, sign))
        ask(link, NAME_PUBLISH, -1 - (int)sign, (char[LAUNCHER_VALUE_MAX]){"yes"});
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
    return ask(link, NAME_LOOKUP, -1 - (int)sign, (char[LAUNCHER_VALUE_MAX]){0}) == RESULT_OK;
}

Result offers_find(PmiLink *link, int rank, char *card)
{
    char found[LAUNCHER_VALUE_MAX] = "";
    const Result result = joined ? ask(link, NAME_LOOKUP, rank, found) : RESULT_RETRY;
    if (result == RESULT_OK && card)
        snprintf(card, LAUNCHER_VALUE_MAX, "%s", found);
    return result;
}
