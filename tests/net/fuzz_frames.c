/* A libFuzzer target for the parsers of frames, control messages and packets.
 *
 * The process is rank 0 of two, on a driver that is a mirror: what it sends to rank 1 comes back as if
 * from there. An input starts sends and receives, and forges, damages, repeats, delays or drops the frames
 * on their way. So the fuzzer begins from valid conversations, and reaches every stage of a transfer.
 *
 * It also plays several threads, by changing its endpoint, which brings fences, stamps and redirects about.
 */
#include "endpoints/base/memory.h"
#include "endpoints/base/settings.h"
#include "endpoints/endpoints.h"
#include "endpoints/protocol/matcher.h"
#include "endpoints/protocol/rendezvous.h"
#include "endpoints/transport/net/service.h"
#include "endpoints/transport/net/worker.h"

#include <sanitizer/lsan_interface.h>
#include <stdio.h>

enum {
    JOB = 7,
    OTHER_JOB = 8,
    CONTEXT_ID = 16,
    ENDPOINTS = 3,
    WORKERS = 2,
    TRANSFERS_MAX = 24,
    QUEUE_MAX = 256
};
enum { FORGED_MAX = 1024 };

/* The fuzzer keeps an input only if it ends in a signal. */
static void require(bool holds)
{
    if (!holds)
        abort();
}

static void on_fatal(const char *cause)
{
    fprintf(stderr, "the job was ended: %s\n", cause);
    abort();
}

typedef struct {
    void *items[QUEUE_MAX];
    unsigned count;
} List;

static void list_add(List *list, void *item)
{
    require(list->count < QUEUE_MAX);
    list->items[list->count++] = item;
}

static void *list_take(List *list, unsigned index)
{
    void *item = list->items[index];
    memmove(&list->items[index], &list->items[index + 1], (--list->count - index) * sizeof item);
    return item;
}

/* The mirror. */

struct ContextSet {
    List buffers, bulk_receives, finished;
};

typedef struct {
    unsigned worker;
    size_t size;
    _Alignas(uint64_t) unsigned char bytes[FORGED_MAX];
} Flight;

static ContextSet context_sets[WORKERS];
static List flights;

static void launch(const Flight *flight)
{
    if (flights.count < QUEUE_MAX)
        list_add(&flights, memcpy(memory_alloc(sizeof *flight), flight, sizeof *flight));
}

static Result mirror_start(UNUSED const DriverOptions *options)
{
    return RESULT_OK;
}

static Abilities mirror_assess(UNUSED ContextSet *contexts)
{
    return (Abilities){.provider.name = "mirror", .transfer_max = FRAME_MAX};
}

static void mirror_stop(void)
{
    while (flights.count)
        free(list_take(&flights, 0));
}

static Result mirror_open(unsigned index, ContextSet **contexts, Address **address)
{
    *contexts = &context_sets[index];
    *address = address_create(&(unsigned char){(unsigned char)index}, 1);
    return RESULT_OK;
}

static void mirror_close(ContextSet *contexts)
{
    contexts->buffers.count = contexts->finished.count = 0;
}

static Result mirror_connect(UNUSED ContextSet *contexts, const Address *address, Destination *destination)
{
    destination->number = address->bytes[0] % WORKERS;
    return RESULT_OK;
}

static void finish(ContextSet *contexts, WorkRequest *work, size_t length)
{
    memcpy(work->scratch, &length, sizeof length);
    list_add(&contexts->finished, work);
}

static void carry_bulk(ContextSet *to, const WorkRequest *send)
{
    for (unsigned i = 0; i < to->bulk_receives.count; i++) {
        WorkRequest *receive = to->bulk_receives.items[i];
        if (receive->tag == send->tag) {
            memcpy(receive->data, send->data, size_min(receive->size, send->size));
            finish(to, list_take(&to->bulk_receives, i), send->size);
            return;
        }
    }
}

static Result mirror_post(ContextSet *contexts, const Destination *destination, WorkRequest *work)
{
    if (work->kind == WORK_FRAME_RECEIVE) {
        list_add(&contexts->buffers, work);
        return RESULT_OK;
    }
    if (contexts->finished.count + contexts->bulk_receives.count > QUEUE_MAX / 2)
        return RESULT_RETRY;
    if (work->kind == WORK_BULK_RECEIVE) {
        list_add(&contexts->bulk_receives, work);
        return RESULT_OK;
    }
    if (work->kind == WORK_BULK_SEND) {
        carry_bulk(&context_sets[destination->number], work);
    } else {
        Flight flight = {.worker = (unsigned)destination->number, .size = work->size};
        require(work->size <= FORGED_MAX);
        memcpy(flight.bytes, work->data, work->size);
        ((FrameHeader *)flight.bytes)->rank = 1;
        launch(&flight);
    }
    finish(contexts, work, 0);
    return RESULT_OK;
}

static unsigned mirror_poll(ContextSet *contexts, CqEntry *entries)
{
    unsigned count = 0;
    for (; contexts->finished.count && count < DRIVER_POLL_MAX; count++) {
        WorkRequest *work = list_take(&contexts->finished, 0);
        entries[count] = (CqEntry){.context = work, .buffer = work->data};
        memcpy(&entries[count].length, work->scratch, sizeof(size_t));
    }
    return count;
}

static const char *mirror_describe(UNUSED ContextSet *contexts, UNUSED int error)
{
    return "the mirror broke";
}

static const Driver mirror = {.start = mirror_start,
                              .stop = mirror_stop,
                              .assess = mirror_assess,
                              .open = mirror_open,
                              .close = mirror_close,
                              .connect = mirror_connect,
                              .post = mirror_post,
                              .poll = mirror_poll,
                              .describe = mirror_describe};

/* The steps of an input. */

static const uint8_t *input, *input_end;
static Context context;
static Transfer transfers[TRANSFERS_MAX];
static void *memory[TRANSFERS_MAX];
static unsigned transfer_count;
static bool tampered;

static unsigned next_byte(void)
{
    return input < input_end ? *input++ : 0;
}

static void poll_until_idle(void)
{
    for (unsigned outcome = POLL_WORKED; outcome & POLL_WORKED;) {
        outcome = POLL_IDLE;
        for (unsigned endpoint = 0; endpoint < ENDPOINTS; endpoint++)
            outcome |= progress_drain(endpoint);
    }
}

/* The frame is parsed in memory of its exact size, so that the sanitizer sees a read past its end. */
static void land(unsigned index)
{
    Flight *flight = list_take(&flights, index);
    FrameHeader *header = (FrameHeader *)flight->bytes;
    if (header->job != JOB) { /* each new name would take memory for good */
        header->job = OTHER_JOB;
        header->rank = header->rank < 0 ? header->rank : 0;
    }
    worker_get(flight->worker);
    poll_until_idle();
    ContextSet *contexts = &context_sets[flight->worker];
    WorkRequest *buffer = list_take(&contexts->buffers, 0);
    void *own = buffer->data;
    buffer->data = memcpy(memory_alloc(flight->size), flight->bytes, flight->size);
    finish(contexts, buffer, flight->size);
    poll_until_idle();
    free(buffer->data);
    buffer->data = own;
    free(flight);
}

static void pack(UNUSED const Layout *layout, const void *base, size_t offset, size_t size, void *packed)
{
    memcpy(packed, (const char *)base + offset, size);
}

static void unpack(UNUSED const Layout *layout, void *base, size_t offset, size_t size, const void *packed)
{
    memcpy((char *)base + offset, packed, size);
}

static void start_transfer(bool sending)
{
    static const Layout scattered = {.pack = pack, .unpack = unpack};
    const unsigned choice = next_byte();
    const size_t size = (size_t)next_byte() * 3;
    const int tag = (int)(choice & 3);
    if (transfer_count == TRANSFERS_MAX)
        return;
    memory[transfer_count] = memset(memory_alloc(size), sending ? (int)transfer_count + 1 : 0, size);
    const Buffer buffer = {memory[transfer_count], size, choice & 4 ? &scattered : NULL};
    Transfer *transfer = &transfers[transfer_count++];
    if (sending)
        require(transfer_send(transfer, &context, 1, 1, tag, buffer, choice >> 3 & 3) == RESULT_OK);
    else
        require(transfer_receive(transfer, &context, choice & 8 ? MATCH_ANY_SOURCE : 1,
                                 choice & 16 ? MATCH_ANY_TAG : tag, buffer) == RESULT_OK);
}

static void overwrite(Flight *flight)
{
    size_t at = (size_t)next_byte() * 4 % FORGED_MAX;
    for (unsigned left = next_byte(); left && at < FORGED_MAX && input < input_end; left--)
        flight->bytes[at++] = *input++;
}

typedef enum {
    SEND,
    RECEIVE,
    CANCEL,
    SWITCH,
    LAND,
    LAND_LATER_ONE,
    OVERWRITE,
    RESIZE,
    REPEAT,
    DROP,
    STEPS
} Step;

static void take_step(Step step)
{
    if (step == SEND || step == RECEIVE)
        start_transfer(step == SEND);
    else if (step == CANCEL && transfer_count)
        transfer_cancel(&transfers[next_byte() % transfer_count]);
    else if (step == SWITCH)
        thread_endpoint = next_byte() % ENDPOINTS;
    operations_resume();
    if (step < LAND || !flights.count)
        return;
    const unsigned index = step == LAND ? 0 : next_byte() % flights.count;
    Flight *flight = flights.items[index];
    tampered |= step >= OVERWRITE;
    if (step == OVERWRITE)
        overwrite(flight);
    else if (step == RESIZE)
        flight->size = (size_t)next_byte() * 4 + next_byte() % 4;
    else if (step == REPEAT)
        launch(flight);
    else if (step == DROP)
        free(list_take(&flights, index));
    else
        land(index);
}

/* A send fills its message with its own index plus one. NULL unless that receive has stored something. */
static const Transfer *send_received_by(unsigned index)
{
    const Operation *receive = &transfers[index].operation;
    if (transfers[index].sending || !operation_done(receive) || !receive->status.size)
        return NULL;
    const unsigned char *bytes = memory[index];
    require(bytes[0] - 1U < transfer_count && !memcmp(bytes, bytes + 1, receive->status.size - 1));
    const Transfer *send = &transfers[bytes[0] - 1];
    require(send->sending && send->tag == receive->status.tag);
    return send;
}

/* Frames that were only delayed are all accepted, what they complete holds the right bytes, and no message
 * overtakes another. */
static void check_outcome(uint64_t rejected_before)
{
    require(net_rejected_frames() == rejected_before);
    for (unsigned i = 0; i < transfer_count; i++) {
        const Transfer *taken = send_received_by(i);
        for (unsigned later = i + 1; taken && later < transfer_count; later++) {
            const Transfer *left = send_received_by(later);
            if (left && (transfers[i].tag == MATCH_ANY_TAG || transfers[i].tag == left->tag))
                require(taken < left);
        }
    }
}

/* Setting up, and clearing away whatever state the damage has left. */

static Result fetch_card(UNUSED int rank, char card[CARD_MAX])
{
    peer_own_card(card);
    return RESULT_OK;
}

static int node_of(int rank)
{
    return rank;
}

static void start_network(void)
{
    require(net_start(&mirror, true) == RESULT_OK);
    network.card.secret = network.card.tag_secret = 1; /* the same in every run, so that inputs repeat */
}

/* A damaged envelope makes a mailbox for a context that nobody has opened. */
static void close_stray_contexts(void)
{
    for (const Matcher *matcher = matchers; matcher < matchers + ENDPOINTS; matcher++) {
        while (matcher->members.count) {
            const MapSlot *slot = matcher->members.slots;
            while (!slot->value)
                slot++;
            context_close(&(Context){.id = slot->key});
        }
    }
}

/* Closing a context releases its held messages, which may start bulk receives. */
static void clear_away(void)
{
    context_close(&context);
    close_stray_contexts();
    for (bool again = true; again; poll_until_idle()) {
        again = false;
        for (ContextSet *contexts = context_sets; contexts < context_sets + WORKERS; contexts++) {
            for (; contexts->bulk_receives.count; again = true)
                finish(contexts, list_take(&contexts->bulk_receives, 0), 0);
        }
    }
    for (unsigned i = 0; i < ENDPOINTS; i++) {
        matcher_clear(&matchers[i]);
        rendezvous_clear(i);
    }
    poll_until_idle();
    atomic_store(&network.joined, false); /* so that it waits for no goodbye */
    net_stop();
    free(atomic_exchange(&peers_reached[1], NULL));
    free(atomic_exchange(&peers_reached[2], NULL));
    while (transfer_count)
        free(memory[--transfer_count]);
}

int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
    result_on_fatal = on_fatal;
    setting_transport = TRANSPORT_OFI;
    setting_endpoints = ENDPOINTS;
    endpoint_count = ENDPOINTS;
    setting_net_contexts = WORKERS;
    setting_streak = 1;
    setting_eager_bytes = setting_fragment_bytes = 64;
    setting_unexpected_bytes = 1024;
    setting_net_batch_bytes = setting_net_piece_bytes = 256;
    setting_net_receive_buffers = 1;
    start_network();
    require(endpoints_start(&(EndpointsConfig){
                .size = 2, .cores = 1, .node_of = node_of, .fetch_card = fetch_card}) == RESULT_OK);
    peers_join(JOB);

    char card[CARD_MAX], description[PEER_DESCRIPTION_MAX];
    int number;
    peer_own_card(card);
    snprintf(description, sizeof description, "%x:0:%s", OTHER_JOB, card);
    __lsan_disable(); /* the card stays for good, in a table that the leak checker does not scan */
    require(peer_import(description, &number) == RESULT_OK);
    __lsan_enable();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint64_t rejected_before = net_rejected_frames();
    start_network();
    net_join();
    context_open(&context, CONTEXT_ID, CONTEXT_ORDERED);
    thread_endpoint = 0;
    tampered = false;
    for (input = data, input_end = data + size; input < input_end;)
        take_step(next_byte() % STEPS);
    poll_until_idle();
    for (unsigned left = 4 * QUEUE_MAX; flights.count && left; left--)
        land(0);
    if (!tampered)
        check_outcome(rejected_before);
    clear_away();
    return 0;
}
