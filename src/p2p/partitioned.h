/* Partitioned communication. */
#pragma once

struct Comm;

/* Before a communicator's lanes are closed, when no request pins it. Call with no lock held. */
void partitioned_comm_destroy(struct Comm *comm);
