/* The life of this process's endpoints, and what the layers above may ask about them. */
#pragma once

#include "endpoints/progress/counters.h"
#include "endpoints/transport/net/providers.h"
#include "endpoints/transport/peer.h"

/* Start-up is endpoints_start and endpoints_join, and then publishing peer_own_card. */
Result endpoints_start(const EndpointsConfig *config);

/* `job` is a random number that all ranks of the job share. */
void endpoints_join(uint64_t job);

/* For a job that has joined without a network, and now meets another. Does nothing the second time. */
Result endpoints_start_network(bool loopback_only);

/* Waits until all that was sent has left this process. */
void endpoints_drain(void);

/* Set before a barrier after which the job's other processes may exit, and cleared if MPI starts again. */
void endpoints_let_peers_leave(bool may_leave);

/* Set from the last finalisation until MPI starts again. Meanwhile this process needs no peer. */
void endpoints_rest(bool resting);

/* As the thread that finalised ends: ends the library's own, until the rest is over. */
void endpoints_end_threads(void);

/* Closes the network and ends the helper thread. Nothing may be sent afterwards. */
void endpoints_stop(void);

/* Any thread may read a counter at any time. */
uint64_t endpoint_counter(unsigned endpoint, Counter counter);

/* Loads the networks' libraries; needs no endpoints_start. RESULT_FAILED if libfabric cannot be loaded. */
Result endpoints_list_providers(NetProviders *found);
