/* Loads libfabric, with the variables that it should start with. One thread at a time enters. */
#include "endpoints/base/config.h"
#include "endpoints/transport/net/library.h"
#include "endpoints/transport/net/ofi/ofi.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define OLDEST_VERSION FI_VERSION(1, 17)

Ofi ofi;

Result ofi_fail(const char *call, long code)
{
    return result_fail("libfabric's %s failed on %s: %s", call, ofi.info->fabric_attr->prov_name,
                       ofi.strerror((int)-code));
}

/* FI_PROVIDER without the spaces around it; empty if it is not set. */
void ofi_requested_provider(char *name, size_t size)
{
    const char *text = getenv("FI_PROVIDER");
    for (text = text ? text : ""; isspace((unsigned char)*text);)
        text++;
    snprintf(name, size, "%s", text);
    for (size_t length = strlen(name); length && isspace((unsigned char)name[length - 1]);)
        name[--length] = '\0';
}

/* Leaves the environment changed for the first query, in which libfabric reads it. */
Result ofi_load(void)
{
    /* Without these, libraries that libfabric links take over the program's signals. */
    library_default("IPATH_NO_BACKTRACE", "1");
    library_default("HFI_NO_BACKTRACE", "1");
    const LibrarySymbol symbols[] = {
        {"fi_getinfo", &ofi.getinfo},    {"fi_dupinfo", &ofi.dupinfo},   {"fi_freeinfo", &ofi.freeinfo},
        {"fi_fabric", &ofi.open_fabric}, {"fi_strerror", &ofi.strerror}, {"fi_version", &ofi.version},
    };
    const Result result = library_load("libfabric.so.1", symbols, COUNT_OF(symbols));
    if (result != RESULT_OK)
        return result;
    if (ofi.version() < OLDEST_VERSION)
        return result_fail("libfabric is version %u.%u; Strand needs 1.17 or later", FI_MAJOR(ofi.version()),
                           FI_MINOR(ofi.version()));

    char name[128];
    ofi_requested_provider(name, sizeof name);
    if (ofi.version() == OLDEST_VERSION && !strcasecmp(name, "tcp")) {
        /* What later versions call tcp is net in 1.17, whose tcp needs ofi_rxm on top. */
        strcpy(name, "net,tcp");
        library_default("FI_NET_IFACE", getenv("FI_TCP_IFACE"));
        library_default("FI_NET_PORT_LOW_RANGE", getenv("FI_TCP_PORT_LOW_RANGE"));
        library_default("FI_NET_PORT_HIGH_RANGE", getenv("FI_TCP_PORT_HIGH_RANGE"));
    }
    if (getenv("FI_PROVIDER"))
        library_set("FI_PROVIDER", name[0] ? name : "^none");

    /* sockets sleeps for ten seconds, inside the send, between attempts to reach a peer that is gone. */
    library_default("FI_SOCKETS_MAX_CONN_RETRY", "1");

    /* sockets leaves part of a header in the kernel until the rest has come. The kernel charges those bytes
     * with the whole segment that brought them, and if that fills the buffer, never asks for the rest. */
    library_default("FI_SOCKETS_MAX_BUF_SZ", "4194304");

    /* tcp keeps 1024 buffers of this size for each endpoint, for tagged messages that nobody expects. */
    library_default("FI_TCP_MAX_RX_SIZE", "128");

    /* At its defaults ofi_rxm takes about 100 MB for each endpoint over TCP. On verbs the first is its
     * default, unless the user asks for one receive queue for all connections. */
    library_default("FI_OFI_RXM_MSG_RX_SIZE", getenv("FI_OFI_RXM_USE_SRX") ? NULL : "128");
    library_default("FI_OFI_RXM_MSG_TX_SIZE", "128");
    library_default("FI_OFI_RXM_RX_SIZE", "1024");
    library_default("FI_OFI_RXM_TX_SIZE", "1024");

    /* Providers size their queues by this, for 1,024 peers unless told. */
    char universe[16];
    snprintf(universe, sizeof universe, "%d", endpoints_config.size);
    library_default("FI_UNIVERSE_SIZE", endpoints_config.size > 1024 ? universe : NULL);
    return RESULT_OK;
}
