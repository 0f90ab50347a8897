/* What our mpiexec tells a rank in MPIEXEC_TICKET, so that the MPI program can tell whether the descriptors
 * that it has inherited are still the rank's, and get new ones if a wrapper has closed them.
 *
 * For that it sends the ticket in a datagram to mpiexec's abstract socket, with a socket for the answer. That
 * is two messages of one byte, a TicketAnswer, which enclose the PMI socket and the lifeline. */
#pragma once

#include "endpoints/base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#define TICKET_VARIABLE "MPIEXEC_TICKET"

enum {
    TICKET_FD, /* these three are as in PMI_*, unless a launcher that the rank started has set those anew */
    TICKET_RANK,
    TICKET_SIZE,
    TICKET_SOCKET_INODE,
    TICKET_LIFELINE_INODE,
    TICKET_ADDRESS,
    TICKET_JOB,
    TICKET_SECRET,
    TICKET_FIELDS
};

enum { TICKET_TEXT_MAX = 17 * TICKET_FIELDS + 1 };

typedef struct {
    uint64_t fields[TICKET_FIELDS];
} Ticket;

typedef enum { TICKET_UNKNOWN, TICKET_GRANTED, TICKET_IN_USE } TicketAnswer;

static inline void ticket_format(const Ticket *ticket, char text[TICKET_TEXT_MAX])
{
    for (int i = 0; i < TICKET_FIELDS; i++)
        text += sprintf(text, "%" PRIx64 ".", ticket->fields[i]);
}

/* `text` may be NULL. */
static inline bool ticket_parse(const char *text, Ticket *ticket)
{
    for (int i = 0; i < TICKET_FIELDS; i++)
        if (!text || !text_read_field(&text, '.', &ticket->fields[i]))
            return false;
    return true;
}

static inline socklen_t ticket_address(uint64_t name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    const int length = sprintf(address->sun_path + 1, "strand-mpiexec-%016" PRIx64, name);
    return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}
