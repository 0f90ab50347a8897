/* The receiving ends of rings. Each is served by one endpoint at a time. Call these with no lock held. */
#pragma once

#include "endpoints/transport/shm/arena.h"
#include "endpoints/transport/transport.h"

/* These are the transport's. */
unsigned shm_poll(unsigned endpoint);
bool shm_list_inlets(unsigned endpoint);
uint64_t shm_packets_sent(const Inlet *inlet);

/* Closes the rings from a peer that has ended. Returns false if some are in use, or not yet read. */
bool shm_close_readers(const ShmPeer *peer);
