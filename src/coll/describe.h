/* Collectives in hang reports. The waiting thread calls these. */
#pragma once

#include "src/core/request.h"

/* For a RequestType. */
void collective_describe_request(const Request *request, Awaited *awaited);

/* Once a blocking call has been described: adds which collective it is, if it waits in one of MPI's. */
void collective_describe_blocking(Awaited *awaited);
