/* Cards by way of a PMI-1 launcher's name service. What a rank puts reaches others only through a barrier of
 * all, which a session may not wait for, and which Hydra lets no rank leave early. Any thread may call these.
 */
#pragma once

#include "src/launcher/client.h"

/* What some rank of the job has done. */
typedef enum { OFFER_SESSIONS, OFFER_WORLD } OfferSign;

/* Publishes this rank's card the first time, and the sign. Returns whether the launcher has taken the card.
 */
bool offers_join(PmiLink *link, const char *card, OfferSign sign);
bool offers_joined(void);
bool offers_show(PmiLink *link, OfferSign sign);

/* RESULT_RETRY if the rank has offered none, or this one has not joined. `card` may be NULL. */
Result offers_find(PmiLink *link, int rank, char *card);
