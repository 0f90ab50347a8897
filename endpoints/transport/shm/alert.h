/* How PACKET_URGENT reaches the helper thread of a process on the same node. */
#pragma once

#include "endpoints/transport/peer.h"

Result shm_alert_start(void);

/* Call after publishing the packet. */
void shm_alert_send(const Peer *to);

/* Becomes readable when an urgent packet is sent after shm_alert_arm. */
int shm_alert_descriptor(void);

/* Empties the descriptor and asks for the next alert. Serve the endpoints after this, then sleep. */
void shm_alert_arm(void);
