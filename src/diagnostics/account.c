/* The account that `mpiexec --report` asks for. It reads counters only, so any thread may print it. */
#include "src/diagnostics/account.h"

#include "endpoints/endpoints.h"
#include "endpoints/net/providers.h"
#include "endpoints/settings.h"
#include "src/core/runtime.h"
#include "src/core/text.h"

#include <hwloc.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

/* Threads count as sharing an endpoint once they meet there this often, and for one message in so many. */
enum { ACCOUNT_BYTES = 12288, SHARING_LEAST = 100, SHARING_ONE_IN = 100 };

static void add_transport(char *text)
{
    const NetProvider provider = net_provider_in_use();
    text_append(text, ACCOUNT_BYTES, "  transport: %s",
                setting_transport == TRANSPORT_AUTO ? "shared memory" : "");
    if (*provider.name && setting_transport == TRANSPORT_AUTO)
        text_append(text, ACCOUNT_BYTES, " and ");
    if (*provider.name && setting_transport == TRANSPORT_UCX)
        text_append(text, ACCOUNT_BYTES, "UCX");
    else if (*provider.name)
        text_append(text, ACCOUNT_BYTES, "libfabric, provider %s%s", provider.name,
                    provider.scalable ? " (scalable endpoints)" : "");
    text_append(text, ACCOUNT_BYTES, "\n");
}

static void add_binding(char *text)
{
    cpu_set_t set;
    hwloc_bitmap_t cores = hwloc_bitmap_alloc();
    if (cores && sched_getaffinity(0, sizeof set, &set) == 0) {
        char list[256];
        for (unsigned core = 0; core < CPU_SETSIZE; core++)
            if (CPU_ISSET(core, &set))
                hwloc_bitmap_set(cores, core);
        hwloc_bitmap_list_snprintf(list, sizeof list, cores);
        text_append(text, ACCOUNT_BYTES, "  runs on CPUs: %s\n", list);
    }
    hwloc_bitmap_free(cores);
}

static uint64_t traffic_of(unsigned endpoint)
{
    return endpoint_counter(endpoint, COUNTER_MESSAGES_SENT) +
           endpoint_counter(endpoint, COUNTER_MESSAGES_RECEIVED);
}

static void add_endpoints(char *text)
{
    static const struct {
        const char *heading;
        Counter counter;
    } columns[] = {{"sent", COUNTER_MESSAGES_SENT},
                   {"bytes sent", COUNTER_BYTES_SENT},
                   {"received", COUNTER_MESSAGES_RECEIVED},
                   {"unexpected", COUNTER_UNEXPECTED},
                   {"ordered", COUNTER_ORDERED},
                   {"contended", COUNTER_CONTENDED},
                   {"handovers", COUNTER_HANDOVERS},
                   {"sleeps", COUNTER_SLEEPS}};
    text_append(text, ACCOUNT_BYTES, "  endpoint");
    for (size_t column = 0; column < COUNT_OF(columns); column++)
        text_append(text, ACCOUNT_BYTES, " %11s", columns[column].heading);
    for (unsigned endpoint = 0; endpoint < endpoint_count; endpoint++) {
        if (!traffic_of(endpoint))
            continue;
        text_append(text, ACCOUNT_BYTES, "\n  %8u", endpoint);
        for (size_t column = 0; column < COUNT_OF(columns); column++)
            text_append(text, ACCOUNT_BYTES, " %11" PRIu64,
                        endpoint_counter(endpoint, columns[column].counter));
    }
    text_append(text, ACCOUNT_BYTES, "\n");
}

static void add_advice(char *text)
{
    char shared[4 * ENDPOINTS_MAX] = "";
    uint64_t ordered = 0;
    for (unsigned endpoint = 0; endpoint < endpoint_count; endpoint++) {
        const uint64_t meetings =
            endpoint_counter(endpoint, COUNTER_CONTENDED) + endpoint_counter(endpoint, COUNTER_HANDOVERS);
        if (meetings >= SHARING_LEAST && meetings >= traffic_of(endpoint) / SHARING_ONE_IN)
            text_append(shared, sizeof shared, "%s%u", *shared ? ", " : "", endpoint);
        ordered += endpoint_counter(endpoint, COUNTER_ORDERED);
    }
    if (*shared)
        text_append(
            text, ACCOUNT_BYTES,
            "  advice: threads shared endpoint %s. Give each thread tags or a communicator of its own; "
            "with more than %u threads, raise STRAND_ENDPOINTS.\n",
            shared, endpoint_count);
    if (ordered)
        text_append(
            text, ACCOUNT_BYTES,
            "  advice: MPI_ANY_TAG put %" PRIu64 " messages through ordered matching, where a "
            "communicator's threads take turns. Name the tag, or keep such receives on a communicator "
            "that one thread uses.\n",
            ordered);
}

void account_print(void)
{
    char text[ACCOUNT_BYTES];
    snprintf(text, sizeof text, "Strand: report of rank %d of %d, with %u endpoint%s\n", runtime_rank(),
             runtime_size(), endpoint_count, endpoint_count == 1 ? "" : "s");
    add_transport(text);
    add_binding(text);
    add_endpoints(text);
    add_advice(text);
    fputs(text, stderr);
}
