/* How processes part: this one from its peers, and those of other jobs from this one. Any thread may call
 * these, with no lock held. */
#pragma once

#include "endpoints/transport/transport.h"

/* Before a process may exit, its peers have to have read what it sent. A zeroed Receipt with its first two
 * fields set is tested until that holds of all that was sent before the first test, or the peer has ended. On
 * a node it is also enough that the peer rests, and nobody is woken for it. */
bool receipt_test(Receipt *receipt);

/* While a stranger is tied it has to answer on the network, and its loss ends the job. Ties are counted. */
void departure_tie(int number);
void departure_untie(int number);

/* Whether a stranger that the caller holds is known to have ended. */
bool departure_has_happened(int number);

/* Has a stranger that is no longer tied looked at from now on. Once it has ended, its memory is unmapped;
 * once nothing holds it either, all else that this process has for it goes too. */
void departure_expect(int number);

/* Looks at so many of those now. Threads that poll look at all every STRAND_TIDY_MILLISECONDS. */
void departures_collect(int count);

/* Part of endpoints_start. */
void departures_start(void);
