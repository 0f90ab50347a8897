/* The network, as the rest of this layer sees it. Each endpoint has a port with a lock of its own, opened
 * on first use. Faults that no call can return end the job with result_fatal, naming the peer. */
#pragma once

#include "endpoints/packet.h"
#include "endpoints/progress.h"

enum { NET_CARD_MAX = 600 };

/* The endpoints whose ports are open. */
extern _Atomic EndpointSet net_open_ports;

/* Loads the library that STRAND_TRANSPORT names and opens port 0. Does nothing the second time. */
Result net_start(bool loopback_only);

/* Called once this process has its name: from now on packets may be delivered. */
void net_join(void);
void net_stop(void);

/* Printable, with no space, '=' or ';'. Empty if the network has not been started. */
void net_card(char card[NET_CARD_MAX]);

/* Makes this process and a peer on the network watch each other, as their first message would. */
void net_watch_peer(Peer *peer);

/* Until a packet next passes either way, the peer may leave without its goodbye getting here. */
void net_excuse_peer(int number);

/* While this process rests it needs no peer, and so takes neither silence nor a failure for a loss. */
void net_rest(bool resting);

/* Sets channel->net. The peer's lock is held, so this may not wait for the peer. */
Result net_channel_open(Channel *channel);

/* Room for a packet's body, aligned to 8 bytes, or NULL without memory; then its release to the network.
 * The channel's lock is held across both. They keep channel->congested up to date. */
void *net_reserve_locked(Channel *channel, unsigned type, size_t size);
void net_commit_locked(Channel *channel, unsigned flags);

/* Sends what is batched or queued, and delivers what has arrived. The endpoint's lock is held and its port
 * is open. Returns whether anything happened. */
bool net_poll_locked(Endpoint *endpoint);

/* Whether everything that was committed has left this process. Turning true wakes no sleeper. */
bool net_drained(void);

/* A thread is about to sleep on a futex: the helper thread has to watch the ports from now on. */
void net_before_sleep(void);

/* Contiguous data of any size, from and to the user's memory, for a message that has been matched. The
 * receive is started first. `tag` is below 2^32, and unique among those pending at the receiving endpoint.
 * The lock of `endpoint` is held, here and when a later poll of it calls `done`. They wait for memory. */
typedef void NetDone(Endpoint *endpoint, void *argument);
void net_bulk_receive_locked(Endpoint *endpoint, Peer *from, uint32_t tag, void *data, size_t size,
                             NetDone *done, void *argument);
void net_bulk_send_locked(Endpoint *endpoint, Peer *to, unsigned remote_endpoint, uint32_t tag,
                          const void *data, size_t size, NetDone *done, void *argument);

/* Whether a bulk receive may start now. One that took the place of a frame's buffer could keep out the very
 * packet that its data waits for. */
bool net_bulk_has_room_locked(Endpoint *endpoint, Peer *from, size_t size);

/* For tests: refuses every Nth operation of each route, as FI_EAGAIN would. 0 and 1 refuse none. */
void net_refuse_every(uint64_t period);

/* Completions that were read from the port's queue by a thread that could not handle them. */
uint64_t net_buffered_completions(unsigned endpoint);
