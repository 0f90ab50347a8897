/* Loans: two processes that send to each other use each other's blocks in turn.
 *
 * Reading a line that another core has written moves it to the reader's cache. So the cheapest place to write
 * a payload is a block that this core has just read, and a payload then costs one transfer of each line
 * instead of two. A sender that has lately received long payloads from its receiver lends it the block. The
 * borrower returns the block with a payload of its own in it, or gives it up once it has lain idle.
 *
 * Only processes of one job lend, since they keep each other's memory mapped to the end. Any thread may
 * enter, with locks held up to LOCK_CHANNEL. */
#pragma once

#include "endpoints/transport/shm/pool.h"

typedef enum {
    LOAN_NONE,    /* the sender's block, which is free once the ring has been read past it */
    LOAN_GRANTED, /* the sender's, which the receiver keeps */
    LOAN_RETURNED /* the receiver's own */
} Loan;

/* Shorter payloads gain nothing. */
enum { LOAN_LEAST_LINES = 18 };

typedef struct {
    void *address; /* NULL if there is none */
    uint32_t line;
    Loan loan;
} LoanBlock;

/* A block for a payload from `endpoint` to `peer`, if a loan suits. */
LoanBlock loan_take(unsigned endpoint, ShmPeer *peer, size_t lines, bool optional);

/* For each block of at least LOAN_LEAST_LINES that an endpoint has read. */
void loan_note_read(unsigned endpoint, ShmPeer *peer, size_t lines, LoanBlock block);

/* Gives up what has been borrowed and idle since the last call, and takes back what others have given up. */
bool loans_tidy(void);

/* For tests. */
typedef struct {
    unsigned lent, borrowed;
} LoanCounts;

LoanCounts loans_count(unsigned endpoint);
