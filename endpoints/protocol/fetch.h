/* Fetching ahead. Over a network, each message whose payload was withheld costs a round trip after its match.
 * So a program that works through such a backlog has the payloads of the next few fetched with it. Nothing
 * depends on this: the sender's transfer stays as it was, and a payload that comes too late is dropped. */
#pragma once

#include "endpoints/protocol/matcher.h"

/* For a request to send that is about to leave the bin of that pattern. */
void fetch_ahead_locked(Matcher *matcher, const Message *matched, unsigned pattern);

void fetch_start(void);
