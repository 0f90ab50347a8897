/* The message that matches a partitioned send with its receive. Any thread may call these, with no lock held.
 */
#pragma once

#include "src/comm/comm.h"

typedef struct {
    uint64_t context;
    int64_t partitions, partition_size; /* the sender's */
    int64_t per_part;                   /* how many of those share their messages */
} Plan;

typedef struct Handshake Handshake;

/* Starts to send `plan`, or with NULL to receive one. */
Result handshake_start(Comm *comm, int rank, int tag, const Plan *plan, Handshake **handshake);

/* The endpoint whose polls end it, or TOPIC_NONE if it is over. */
Topic handshake_pending_on(const Handshake *handshake);

/* Has its end finish `signal`, which has started. Returns false instead if it is over. */
bool handshake_watch(Handshake *handshake, Operation *signal);

/* For one that is over. `plan` is set if it went well. */
Result handshake_outcome(const Handshake *handshake, Plan *plan);

/* Frees one that nothing watches. If it is pending it stays in line, so that later requests match in the
 * right order, until it is over or the communicator is destroyed. */
void handshake_leave(Handshake *handshake, Comm *comm);
