/* How PACKET_URGENT reaches the helper thread of a process on the same node. */
#pragma once

#include "locks/compiler.h"

/* Becomes readable when an urgent packet is sent after shm_alert_arm. */
int shm_alert_descriptor(void);

/* Empties the descriptor and asks for the next alert. Serve the endpoints after this, then sleep. */
void shm_alert_arm(void);
