/* Refuses every use of a network. */
#include "endpoints/helper.h"
#include "endpoints/net/providers.h"
#include "endpoints/net/rma.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"
_Atomic EndpointSet net_open_ports;
Result net_start(bool loopback_only) { return result_fail("this build has no network"); }
void net_join(void) {}
void net_stop(void) {}
void net_card(char card[NET_CARD_MAX]) { card[0] = 0; }
Result net_channel_open(Channel *channel) { return RESULT_UNSUPPORTED; }
void *net_reserve_locked(Channel *channel, unsigned type, size_t size) { return NULL; }
void net_commit_locked(Channel *channel, unsigned flags) {}
bool net_poll_locked(Endpoint *endpoint) { return false; }
bool net_drained(void) { return true; }
void net_before_sleep(void) {}
void net_bulk_receive_locked(Endpoint *endpoint, Peer *from, uint32_t tag, void *data, size_t size, NetDone *done, void *argument) {}
void net_bulk_send_locked(Endpoint *endpoint, Peer *to, unsigned remote_endpoint, uint32_t tag, const void *data, size_t size, NetDone *done, void *argument) {}
uint64_t net_buffered_completions(unsigned endpoint) { return 0; }
Result net_providers(NetProviders *found) { return result_fail("this build has no network"); }
NetProvider net_provider_in_use(void) { return (NetProvider){0}; }
Result net_region_open(void *base, size_t size, NetRegion **region, NetKey *key) { *region = NULL; *key = (NetKey){0}; return RESULT_UNSUPPORTED; }
void net_region_close(NetRegion *region) {}
Result net_target_open(Peer *peer, const NetKey *key, NetTarget **target) { return RESULT_UNSUPPORTED; }
void net_target_close(NetTarget *target) {}
size_t net_rma_least_bytes(void) { return SIZE_MAX; }
Result net_put(NetTarget *target, size_t offset, const void *data, size_t size, NetFinish finish) { return RESULT_UNSUPPORTED; }
Result net_get(NetTarget *target, size_t offset, void *data, size_t size, NetFinish finish) { return RESULT_UNSUPPORTED; }
bool net_atomic_works(NetType type, NetOperator action) { return false; }
Result net_atomic(NetTarget *target, size_t offset, const NetAtomic *atomic, NetFinish finish) { return RESULT_UNSUPPORTED; }
void net_rma_flush(void) {}
NetRmaCounts net_rma_counts(void) { return (NetRmaCounts){0}; }
