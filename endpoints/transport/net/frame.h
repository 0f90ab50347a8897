/* What travels on a network. A frame is a FrameHeader and then either packets, each a PacketHeader and a body
 * padded to 8 bytes, or one Control and its addresses. All processes have the same byte order. */
#pragma once

#include "endpoints/transport/net/driver.h"

enum { FRAME_MAX = 65536 + 512, FRAME_ALIGNMENT = 8, FRAME_WINDOW = 1 << 24 };

typedef enum { FRAME_PACKETS = 1, FRAME_CONTROL } FrameKind;

typedef struct {
    uint64_t secret; /* the receiver's */
    uint64_t job;    /* the sender's name */
    int32_t rank;
    uint32_t sequence; /* of the frames of one channel */
    uint32_t channel;
    uint32_t kind;
} FrameHeader;

typedef struct {
    uint32_t type, size;
} PacketHeader;

/* With the address of its worker 0, all that it takes to send to a process. */
typedef struct {
    uint64_t secret;
    uint64_t tag_secret; /* mixed into the tags of bulk data for it */
    uint32_t piece_bytes, address_size;
    char provider[24];
} Card;

typedef enum {
    CONTROL_OPEN,    /* asks for the address of `worker` */
    CONTROL_ADDRESS, /* the answer */
    CONTROL_PING,
    CONTROL_PONG, /* the answer, or from any worker a keep-alive: see rma.c */
    CONTROL_GOODBYE,
    CONTROL_QUERY,    /* asks how many of the sender's packets have been handled */
    CONTROL_GREETING, /* from `worker`, with its address, to any worker: see greeting.c */
    CONTROL_WELCOME,  /* the answer */
    CONTROL_REDIRECT, /* has `channel` lead to `worker`, whose address it gives */
    CONTROL_LEAVE,    /* a query from a process that may exit once all its `packets` have been */
    CONTROL_RECEIPT,  /* the answer to both, in `packets` */
    CONTROL_KINDS
} ControlKind;

/* Goes from worker 0 to worker 0 unless said, in no order. With the card in it, the receiver can answer a
 * stranger. The address of worker 0 follows, and then perhaps that of `worker`. */
typedef struct {
    uint32_t kind, worker, channel, packets;
    Card card;
    uint64_t address_size; /* of the second */
} Control;

_Static_assert(sizeof(FrameHeader) + sizeof(PacketHeader) + PACKET_MAX <= FRAME_MAX, "a packet fits a frame");

void card_encode(const Card *card, const Address *address, char text[NET_CARD_MAX]);
Address *card_decode(const char *text, Card *card); /* NULL if the text is damaged */
bool card_is_valid(const Card *card);
