/* How a process reaches the helper thread of another on the same node. */
#pragma once

#include "endpoints/transport/peer.h"

/* Bits. Each stays raised, and wakes nobody again, until the helper thread lowers it. */
typedef enum {
    ALERT_URGENT = 1,   /* for PACKET_URGENT */
    ALERT_DOORBELL = 2, /* one that the helper thread listens to has rung */
    ALERT_LAGGING = 4,  /* a packet that a long message waits for is unread */
    ALERT_WAITING = 8,  /* and its sender is waiting */
    ALERT_HINT = 16     /* some other packet of a waiting sender is unread; this one wakes nobody */
} Alert;

Result shm_alert_start(void);

/* Call after publishing the packet. */
void shm_alert_send(const Peer *to, Alert alert);

/* The rest is for the helper thread. This becomes readable when an alert is raised. */
int shm_alert_descriptor(void);
void shm_alert_empty_descriptor(void);

unsigned shm_alerts_raised(void);

/* Serve the endpoints after this, then sleep. */
void shm_alerts_lower(unsigned alerts);
