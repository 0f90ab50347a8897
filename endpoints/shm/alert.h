/* How PACKET_URGENT reaches the helper thread of a process on the same node. */
#pragma once

#include "endpoints/base/result.h"

struct ShmPeer;

Result shm_alert_start(void);

/* Call after publishing the packet. */
void shm_alert_send(struct ShmPeer *peer);

/* Becomes readable when an urgent packet is sent after shm_alert_arm. */
int shm_alert_descriptor(void);

/* Empties the descriptor and asks for the next alert. Serve the endpoints after this, then sleep. */
void shm_alert_arm(void);
