/* The account that `mpiexec --report` asks for. It reads counters only, so any thread may print it. */
#include "src/diagnostics/account.h"
#include "src/comm/comm.h"

#include "endpoints/base/say.h"
#include "endpoints/base/settings.h"
#include "endpoints/endpoints.h"
#include "endpoints/protocol/contention.h"
#include "endpoints/transport/net/providers.h"
#include "src/core/runtime.h"
#include "src/core/text.h"

#include <hwloc.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Threads count as meeting once they do so this often, and for one in so many of an endpoint's messages.
 * Fewer are what it takes for a tag to move to another thread. */
enum { MEETINGS_LEAST = 200, MEETINGS_ONE_IN = 100, MEETINGS_SHOWN = 8 };
enum { ACCOUNT_BYTES = 4096 + 112 * ENDPOINTS_MAX };

static void add_transport(char *text)
{
    const NetProvider provider = net_provider_in_use();
    text_append(text, ACCOUNT_BYTES, "  transport: %s",
                setting_transport == TRANSPORT_AUTO ? "shared memory" : "");
    if (*provider.name && setting_transport == TRANSPORT_AUTO)
        text_append(text, ACCOUNT_BYTES, " and ");
    if (provider.is_ucx)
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

static void add_meeting(char *text, const Contention *meeting)
{
    static const struct {
        const char *doing, *advice;
    } words[] = {[CONTENTION_SENDING] = {"sending to one rank", "Give each thread a tag of its own."},
                 [CONTENTION_RECEIVING] = {"receiving from one rank", "Give each thread a tag of its own."},
                 [CONTENTION_ANY_SOURCE] = {"receiving, where MPI_ANY_SOURCE is in use",
                                            "Give each thread a tag of its own, or name the sources."},
                 [CONTENTION_ANY_TAG] = {"receiving, where MPI_ANY_TAG is in use",
                                         "Name the tags, or give each thread a communicator of its own."}};
    text_append(text, ACCOUNT_BYTES, "  advice: threads met %" PRIu64 " times on %s", meeting->count,
                meeting->name);
    if (meeting->tag >= 0)
        text_append(text, ACCOUNT_BYTES, " with tag %d", meeting->tag);
    text_append(text, ACCOUNT_BYTES, ", %s. %s\n", words[meeting->kind].doing, words[meeting->kind].advice);
}

static void add_advice(char *text)
{
    uint64_t traffic = 0, ordered = 0;
    for (unsigned endpoint = 0; endpoint < endpoint_count; endpoint++) {
        traffic = size_max(traffic, traffic_of(endpoint));
        ordered += endpoint_counter(endpoint, COUNTER_ORDERED);
    }
    const uint64_t least = size_max(MEETINGS_LEAST, traffic / MEETINGS_ONE_IN);
    Contention meetings[MEETINGS_SHOWN];
    const unsigned count = contentions_read(meetings, MEETINGS_SHOWN);
    for (unsigned i = 0; i < count && meetings[i].count >= least; i++)
        add_meeting(text, &meetings[i]);
    if (ordered >= least)
        text_append(
            text, ACCOUNT_BYTES,
            "  advice: MPI_ANY_TAG put %" PRIu64 " messages through ordered matching, because several "
            "threads of one rank sent them on one communicator. Name the tags, or give each sending thread "
            "a communicator of its own.\n",
            ordered);
    if (endpoints_ran_out() && endpoints_config.threaded && endpoint_limit < ENDPOINTS_MAX)
        text_append(text, ACCOUNT_BYTES,
                    "  advice: threads shared endpoints because STRAND_ENDPOINTS is %u. Raise it or leave it "
                    "unset.\n",
                    endpoint_limit);
}

static void name_context(const Context *context, char *text, size_t size)
{
    comm_describe(CONTAINER_OF(context, Comm, contexts[PURPOSE_USER]), text, size);
}

void account_start(void)
{
    contention_name_context = name_context;
}

void account_print(void)
{
    char *text = malloc(ACCOUNT_BYTES);
    if (!text)
        return;
    const unsigned count = endpoint_count;
    snprintf(text, ACCOUNT_BYTES, "Strand: report of rank %d of %d, with %u endpoint%s\n", runtime_rank(),
             runtime_size(), count, count == 1 ? "" : "s");
    add_transport(text);
    add_binding(text);
    add_endpoints(text);
    add_advice(text);
    say_text(text);
    free(text);
}
