/* The tables of pending transfers, and the packets that all schemes share. Any thread may enter. */
#include "endpoints/protocol/rendezvous.h"

#include "endpoints/base/memory.h"
#include "endpoints/progress/underway.h"
#include "endpoints/protocol/arrival.h"

typedef struct {
    OWN_LINE_PAIR Lock lock;
    Map transfers; /* by the low half of their ids */
    uint64_t serial;
    _Atomic uint64_t sending; /* the bytes of the sends among them; read without the lock */
} Table;

static Table tables[ENDPOINTS_MAX];

static const Scheme *const schemes[SCHEMES] = {[SCHEME_STAGED] = &staged_scheme,
                                               [SCHEME_COPY] = &copy_scheme,
                                               [SCHEME_READ] = &read_scheme,
                                               [SCHEME_BULK] = &bulk_scheme,
                                               [SCHEME_PIPELINE] = &pipeline_scheme};

static Table *table_of(uint64_t id)
{
    return &tables[id % ENDPOINTS_MAX];
}

Lock *rendezvous_lock_of(uint64_t id)
{
    return &table_of(id)->lock;
}

static uint64_t bytes_sent_by(const Transfer *transfer)
{
    return transfer->sending ? transfer->operation.buffer.size : 0;
}

bool rendezvous_register(Transfer *transfer, Stage stage)
{
    Table *table = &tables[transfer->operation.topic];
    lock_acquire(&table->lock, LOCK_HANDLER);
    do
        transfer->id = ++table->serial * ENDPOINTS_MAX + transfer->operation.topic;
    while (map_find(&table->transfers, (uint32_t)transfer->id));
    transfer->stage = (uint8_t)stage;
    transfer->streaming = false;
    transfer->reader_place = 0;
    transfer->moved = transfer->credited = 0;
    const bool registered = map_put(&table->transfers, (uint32_t)transfer->id, transfer);
    counter_add(&table->sending, registered ? bytes_sent_by(transfer) : 0);
    counter_add(&underway[transfer->operation.topic].transfers, registered);
    lock_release(&table->lock);
    underway_steps++;
    helper_remind();
    return registered;
}

void rendezvous_register_or_wait(Transfer *transfer, Stage stage)
{
    for (unsigned attempts = 0; !rendezvous_register(transfer, stage);)
        memory_wait(&attempts);
}

static void forget_locked(Table *table, const Transfer *transfer)
{
    map_remove(&table->transfers, (uint32_t)transfer->id);
    counter_add(&table->sending, -bytes_sent_by(transfer));
    counter_add(&underway[table - tables].transfers, UINT64_MAX);
    if (transfer->sending && transfer->reader_place)
        transfer->channel->peer->transport->deregister_source(transfer->registration,
                                                              transfer->reader_place - 1U);
}

void rendezvous_forget(Transfer *transfer)
{
    Table *table = table_of(transfer->id);
    lock_acquire(&table->lock, LOCK_HANDLER);
    forget_locked(table, transfer);
    lock_release(&table->lock);
}

void rendezvous_clear(unsigned endpoint)
{
    map_clear(&tables[endpoint].transfers);
    tables[endpoint].serial = 0;
    tables[endpoint].sending = underway[endpoint].transfers = 0;
}

static Transfer *find_locked(uint64_t id, int peer, Stage stage, bool sending)
{
    lock_assert_held(rendezvous_lock_of(id));
    Transfer *transfer = map_find(&table_of(id)->transfers, (uint32_t)id);
    return transfer && transfer->id == id && transfer->operation.peer == peer && transfer->stage == stage &&
                   transfer->sending == sending
               ? transfer
               : NULL;
}

Transfer *rendezvous_find_locked(Inlet *inlet, uint64_t id, Stage stage, bool sending)
{
    Transfer *transfer = find_locked(id, inlet->peer, stage, sending);
    if (transfer)
        inlet_vote(inlet, transfer->operation.topic);
    return transfer;
}

void rendezvous_send_note(Channel *channel, unsigned type, uint64_t id, uint64_t value)
{
    packet_send_or_wait(channel, type, &(Note){id, value, 0}, sizeof(Note), NULL, 0, 0,
                        type == PACKET_CREDIT ? PACKET_AWAITED : PACKET_NOW);
}

void rendezvous_send_cts(const Transfer *receive, SchemeKind scheme, uint64_t address)
{
    const Cts cts = {receive->remote_id, receive->id, receive->operation.status.size, address, scheme,
                     receive->word};
    packet_send_or_wait(receive->channel, PACKET_CTS, &cts, sizeof cts, NULL, 0, 0,
                        scheme == SCHEME_PIPELINE ? PACKET_AWAITED : PACKET_NOW);
}

void rendezvous_finish(Transfer *transfer, Result result)
{
    if (transfer->sending || result != RESULT_OK)
        operation_finish(&transfer->operation, result);
    else
        receive_finish(transfer);
}

void rendezvous_withdraw(Transfer *send)
{
    lock_acquire(rendezvous_lock_of(send->id), LOCK_HANDLER);
    if (find_locked(send->id, send->operation.peer, STAGE_ANNOUNCED, true)) {
        const Rts rts = {.envelope = {send->context->id, send->source, send->tag, 0}, .id = send->id};
        packet_send_or_wait(send->channel, PACKET_WITHDRAW, &rts, sizeof rts, NULL, 0, 0, PACKET_AWAITED);
    }
    lock_release(rendezvous_lock_of(send->id));
}

static CopyWay choose_way(const Transfer *receive, Peer *peer)
{
    const unsigned endpoint = receive->operation.topic;
    if (!receive->remote_address || peer->number == peer_self || !peer->transport->can_copy ||
        !peer->transport->can_copy(peer))
        return COPY_SINGLE;
    return copy_choose(endpoint, receive->operation.status.size,
                       atomic_load_explicit(&tables[endpoint].sending, memory_order_relaxed),
                       receive->unshared);
}

void rendezvous_begin(Transfer *receive, Inlet *inlet, const Rts *rts, const void *payload, unsigned answer)
{
    Operation *operation = &receive->operation;
    const size_t size = receive_match(receive, inlet, &rts->envelope, rts->size);
    operation->peer = inlet->peer;
    receive->previous = NULL;
    Peer *peer = peer_find(inlet->peer);
    if (!peer) {
        operation_finish(operation, RESULT_UNREACHABLE);
        return;
    }
    Channel *channel = channel_of_or_wait(inlet->peer, operation->topic);
    if (rts->with_payload || size == 0) {
        buffer_write(&operation->buffer, 0, size, payload);
        packet_send_or_wait(channel, PACKET_FIN, &(Note){rts->id, RESULT_OK, 0}, sizeof(Note), NULL, 0, 0,
                            answer);
        receive_finish(receive);
        return;
    }
    atomic_store_explicit(&receive->channel, channel, memory_order_relaxed);
    receive->remote_id = rts->id;
    receive->remote_address = operation->buffer.layout ? 0 : rts->address;
    receive->reader_place = operation->buffer.layout ? 0 : (uint8_t)rts->reader_place;
    receive->remote_key = rts->key;
    receive->way = (uint8_t)choose_way(receive, peer);
    receive->word = 0;
    for (unsigned scheme = 0; scheme < SCHEMES && !schemes[scheme]->begin(receive, peer);)
        scheme++; /* the last one suits all */
}

static PacketOutcome handle_cts(Inlet *inlet, const void *body, size_t size)
{
    const Cts *cts = body;
    if (size != sizeof *cts || cts->scheme >= SCHEMES || !cts->size)
        return PACKET_MALFORMED;
    Lock *lock = rendezvous_lock_of(cts->send_id);
    lock_acquire(lock, LOCK_HANDLER);
    Transfer *send = rendezvous_find_locked(inlet, cts->send_id, STAGE_ANNOUNCED, true);
    bool valid = send && cts->size <= send->operation.buffer.size;
    if (valid) {
        send->operation.status.size = cts->size;
        send->remote_id = cts->receive_id;
        valid = schemes[cts->scheme]->answer_locked(send, peer_get(inlet->peer), cts);
    }
    lock_release(lock);
    return valid ? PACKET_HANDLED : PACKET_MALFORMED;
}

static PacketOutcome handle_fin(Inlet *inlet, const void *body, size_t size)
{
    const Note *note = body;
    if (size != sizeof *note)
        return PACKET_MALFORMED;
    Table *table = table_of(note->id);
    lock_acquire(&table->lock, LOCK_HANDLER);
    Transfer *send = rendezvous_find_locked(inlet, note->id, STAGE_ANNOUNCED, true);
    if (send)
        forget_locked(table, send);
    lock_release(&table->lock);
    if (!send)
        return PACKET_MALFORMED;
    const bool known = note->value == RESULT_CANCELLED || note->value == RESULT_COPY_FAILED;
    operation_finish(&send->operation, known ? (Result)note->value : RESULT_OK);
    return PACKET_HANDLED;
}

void rendezvous_start(void)
{
    packet_register(PACKET_CTS, handle_cts);
    packet_register(PACKET_FIN, handle_fin);
    for (unsigned i = 0; i < SCHEMES; i++)
        if (schemes[i]->register_packets)
            schemes[i]->register_packets();
}
