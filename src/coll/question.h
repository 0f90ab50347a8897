/* What ranks tell each other about a mismatch. A question carries the asker's past, and is answered by
 * whichever thread polls, and only if there is a finding. Call with no lock held. */
#pragma once

#include "src/coll/mismatch.h"

/* `flags` are CompareFlags. */
void question_ask(const Comm *comm, FormKind form, const Past *past, int peer, unsigned flags);
void question_ask_from_constructor(const Comm *comm, ConstructorCall call, const Past *past, int peer);

/* Tells a few ranks, each of which does the same once it has failed. The rest hear of it when they ask. */
void question_spread_finding(const Comm *comm, FormKind form, const Finding *finding);
