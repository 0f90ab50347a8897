/* Polling, for wait.c. */
#pragma once

#include "endpoints/endpoint.h"

/* Polls endpoints as their owner; now and then also those that nobody polls. Returns PollOutcome bits. */
unsigned poll_own(EndpointSet own);

/* Polls endpoints without claiming them. */
unsigned poll_as_guest(EndpointSet set);

/* The endpoints that other threads have polled as their own since this thread last looked at them. */
EndpointSet poll_attended(EndpointSet own);
