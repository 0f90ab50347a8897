#include "endpoints/protocol/matcher.h"

#include "endpoints/base/memory.h"
#include "endpoints/base/validate.h"
#include "endpoints/protocol/unexpected.h"

/* A program that cycles through a few hundred keys should find its bins again, so a table keeps BINS_KEPT. */
enum { BINS_MIN = 64, BINS_KEPT = 1024 };

Matcher matchers[ENDPOINTS_MAX];

static ALWAYS_INLINE Bin *find_place(Bin *bins, uint32_t capacity, BinKey key)
{
    uint32_t index = (uint32_t)(bin_home_offset(key) / sizeof(Bin));
    /* An odd stride visits every bin, and keeps those runs of neighbours from merging into long ones. */
    for (;; index += 9) {
        Bin *bin = &bins[index & (capacity - 1)];
        if (!bin->flags || (bin->key.context == key.context && bin->key.address == key.address))
            return bin;
    }
}

static bool in_use(const Bin *bin)
{
    return bin->first || bin->oldest || bin->probes;
}

void matcher_validate(const Matcher *matcher)
{
    size_t used = 0, wildcards = 0, messages = 0;
    for (const Bin *bin = matcher->bins; bin && bin < matcher->bins + matcher->capacity; bin++) {
        used += bin->flags != 0;
        VALIDATE(!bin->oldest || (!bin->first && !bin->probes));
        VALIDATE(!bin->flags || find_place(matcher->bins, matcher->capacity, bin->key) == bin);
        for (Operation *receive = bin->first; receive; receive = receive->next) {
            VALIDATE(address_of(transfer_of(receive)->source, transfer_of(receive)->tag) == bin->key.address);
            VALIDATE(receive->next
                         ? transfer_of(receive)->posted < transfer_of(receive->next)->posted
                         : receive == bin->last && transfer_of(receive)->posted < matcher->postings);
            VALIDATE(!receive->next || transfer_of(receive->next)->previous == receive);
            wildcards += pattern_of_key(bin->key) != PATTERN_EXACT;
        }
    }
    for (const Message *message = matcher->oldest; message; message = matcher_next_message(matcher, message))
        messages++;
    VALIDATE(used == matcher->used && wildcards == matcher->wildcard_receives);
    VALIDATE(messages == matcher->message_count);
}

/* In a very large table, longer searches cost less than the pages of the next size would. A small one is kept
 * sparse, so that its bins are at home. */
static uint32_t most_used(uint32_t capacity)
{
    if (capacity < BINS_KEPT)
        return capacity / 8;
    return capacity * sizeof(Bin) >= MATCHER_KEPT_BYTES ? capacity / 4 * 3 : capacity / 2;
}

/* Drops the empty bins, and leaves room for as many again as are in use. */
static NOINLINE bool rebuild(Matcher *matcher, uint32_t capacity)
{
    uint32_t live = 0;
    for (uint32_t i = 0; i < matcher->capacity; i++)
        live += in_use(&matcher->bins[i]);
    while (most_used(capacity) < 2 * live)
        capacity *= 2;
    Bin *bins = memory_lines(capacity * sizeof *bins);
    if (!bins)
        return false;
    for (uint32_t i = 0; i < matcher->capacity; i++)
        if (in_use(&matcher->bins[i]))
            *find_place(bins, capacity, matcher->bins[i].key) = matcher->bins[i];
    free(matcher->bins);
    if (capacity < matcher->capacity)
        memory_note_freed((matcher->capacity - capacity) * sizeof *bins);
    else if (capacity * sizeof *bins >= MATCHER_KEPT_BYTES)
        memory_note_excess();
    matcher->bins = bins;
    matcher->mask = (capacity - 1) * sizeof *bins;
    matcher->capacity = capacity;
    matcher->used = live;
    if (VALIDATING)
        matcher_validate(matcher);
    return true;
}

/* A sample of the bins decides, so that looking costs nothing more for a table that is in use. */
bool matcher_shrink(Matcher *matcher, size_t least)
{
    enum { SAMPLES = 256, SAMPLES_IN_USE = 4 };
    least = size_max(least / sizeof(Bin), BINS_KEPT + 1);
    if (matcher->capacity < least)
        return false;
    unsigned live = 0;
    for (uint32_t i = 0; i < SAMPLES && live < SAMPLES_IN_USE; i++)
        live += in_use(&matcher->bins[i * (matcher->capacity / SAMPLES) + i % 8]);
    if (live < SAMPLES_IN_USE)
        rebuild(matcher, BINS_KEPT);
    return matcher->capacity >= least;
}

static NOINLINE Bin *create_bin(Matcher *matcher, Bin *bin, BinKey key)
{
    if (!bin || matcher->used >= most_used(matcher->capacity)) {
        const uint32_t now = matcher->capacity;
        if (!rebuild(matcher,
                     now > BINS_KEPT ? now / 2 : size_max(BINS_MIN, size_min(2 * (size_t)now, BINS_KEPT))))
            return NULL;
        bin = find_place(matcher->bins, matcher->capacity, key);
    }
    bin->key = key;
    bin->flags = BIN_USED;
    matcher->used++;
    return bin;
}

NOINLINE Bin *matcher_search(Matcher *matcher, BinKey key, bool create)
{
    Bin *bin = LIKELY(matcher->bins) ? find_place(matcher->bins, matcher->capacity, key) : NULL;
    if (LIKELY(bin && bin->flags))
        return bin;
    return create ? create_bin(matcher, bin, key) : NULL;
}

static BinKey pattern_key(const Envelope *envelope, unsigned pattern)
{
    return (BinKey){envelope->context, address_under(address_of(envelope->source, envelope->tag), pattern)};
}

Transfer *matcher_take_among_wildcards(Matcher *matcher, const Envelope *envelope)
{
    Bin *best = find_place(matcher->bins, matcher->capacity, envelope_key(envelope));
    if (!best->first)
        best = NULL;
    for (unsigned left = matcher->patterns; left; left &= left - 1) {
        Bin *bin = matcher_bin(matcher, pattern_key(envelope, (unsigned)__builtin_ctz(left)), false);
        if (bin && bin->first &&
            (!best || transfer_of(bin->first)->posted < transfer_of(best->first)->posted))
            best = bin;
    }
    if (!best)
        return NULL;
    Transfer *receive = transfer_of(best->first);
    best->first = best->first->next;
    matcher->wildcard_receives -= (receive->source | receive->tag) < 0;
    return receive;
}

bool matcher_remove_receive(Matcher *matcher, Transfer *receive)
{
    Operation *operation = &receive->operation;
    if (!matcher_holds_receive(receive))
        return false;
    Bin *bin = matcher_bin(matcher, receive_key(receive), false);
    *(bin->first == operation ? &bin->first : &receive->previous->next) = operation->next;
    if (operation->next)
        transfer_of(operation->next)->previous = receive->previous;
    else
        bin->last = receive->previous;
    receive->previous = NULL;
    matcher->wildcard_receives -= (receive->source | receive->tag) < 0;
    return true;
}

static void ring_append(Message **oldest, Message *message, unsigned ring)
{
    if (!*oldest) {
        message->links[ring] = (MessageLink){message, message};
        *oldest = message;
        return;
    }
    Message *newest = (*oldest)->links[ring].previous;
    message->links[ring] = (MessageLink){*oldest, newest};
    newest->links[ring].next = message;
    (*oldest)->links[ring].previous = message;
}

static void ring_remove(Message **oldest, Message *message, unsigned ring)
{
    const MessageLink link = message->links[ring];
    link.previous->links[ring].next = link.next;
    link.next->links[ring].previous = link.previous;
    if (*oldest == message)
        *oldest = link.next == message ? NULL : link.next;
}

static void file_message(Matcher *matcher, Message *message, unsigned pattern)
{
    Bin *bin;
    for (unsigned attempts = 0;
         !(bin = matcher_bin(matcher, pattern_key(&message->rts.envelope, pattern), true));)
        memory_wait(&attempts);
    ring_append(&bin->oldest, message, pattern);
    for (Operation *watch; UNLIKELY(watch = bin->probes);) {
        bin->probes = watch->next;
        matcher->watches--;
        inlet_vote(message->inlet, watch->topic);
        operation_finish(watch, RESULT_OK);
    }
}

static void file_all(Matcher *matcher, unsigned pattern)
{
    if (matcher->filed >> pattern & 1)
        return;
    matcher->filed |= 1U << pattern;
    for (Message *message = matcher->oldest; message; message = matcher_next_message(matcher, message))
        file_message(matcher, message, pattern);
}

Bin *matcher_bin_to_receive(Matcher *matcher, BinKey key)
{
    const unsigned pattern = pattern_of_key(key);
    if (UNLIKELY(pattern != PATTERN_EXACT))
        matcher->patterns |= 1U << pattern;
    return matcher_bin(matcher, key, true);
}

static bool covers(BinKey key, unsigned pattern, BinKey other)
{
    return other.context == key.context && address_under(other.address, pattern) == key.address;
}

/* Filing may drop the bin, which is empty, so its flags are carried over. A request to send is always filed,
 * since fetch.c looks at its neighbours there. */
Message *matcher_find_message(Matcher *matcher, Bin **bin)
{
    Message *oldest = matcher->oldest;
    const BinKey key = (*bin)->key;
    const unsigned pattern = pattern_of_key(key);
    if (!oldest || matcher->filed >> pattern & 1)
        return (*bin)->oldest;
    if (!oldest->rts.id && covers(key, pattern, envelope_key(&oldest->rts.envelope)))
        return oldest;
    const uint8_t flags = (*bin)->flags;
    file_all(matcher, pattern);
    for (unsigned attempts = 0; !(*bin = matcher_bin(matcher, key, true));)
        memory_wait(&attempts);
    (*bin)->flags = flags;
    return (*bin)->oldest;
}

/* The low half of an id is unique among a process's pending transfers. */
static uint64_t request_key(int peer, const Rts *rts)
{
    return (uint64_t)peer << 32 | (uint32_t)rts->id;
}

static void index_request(Matcher *matcher, Message *message)
{
    if (message->rts.id)
        map_put_or_wait(&matcher->requests, request_key(message->inlet->peer, &message->rts), message);
}

void matcher_add_message(Matcher *matcher, Message *message)
{
    ring_append(&matcher->oldest, message, PATTERNS);
    matcher->message_count++;
    for (unsigned left = matcher->filed; left; left &= left - 1)
        file_message(matcher, message, (unsigned)__builtin_ctz(left));
    if (UNLIKELY(matcher->indexed))
        index_request(matcher, message);
}

static COLD void unindex_request(Matcher *matcher, const Message *message)
{
    if (message->rts.id)
        map_remove(&matcher->requests, request_key(message->inlet->peer, &message->rts));
    matcher->indexed = matcher->oldest;
    if (!matcher->indexed)
        map_clear(&matcher->requests);
}

void matcher_remove_message(Matcher *matcher, Message *message)
{
    ring_remove(&matcher->oldest, message, PATTERNS);
    for (unsigned left = matcher->filed; left; left &= left - 1) {
        const unsigned pattern = (unsigned)__builtin_ctz(left);
        Bin *bin = matcher_bin(matcher, pattern_key(&message->rts.envelope, pattern), false);
        if (LIKELY(bin))
            ring_remove(&bin->oldest, message, pattern);
    }
    if (--matcher->message_count == 0 && !matcher->watches)
        matcher->filed = 0;
    if (UNLIKELY(matcher->indexed))
        unindex_request(matcher, message);
}

Message *matcher_find_rts(Matcher *matcher, int peer, const Rts *rts)
{
    for (Message *at = matcher->indexed ? NULL : matcher->oldest; at; at = matcher_next_message(matcher, at))
        index_request(matcher, at);
    matcher->indexed = matcher->oldest;
    Message *message = map_find(&matcher->requests, request_key(peer, rts));
    return message && message_is_rts(message, peer, rts) ? message : NULL;
}

static void take_bin(Matcher *matcher, Bin *bin, Contents *contents)
{
    const unsigned pattern = pattern_of_key(bin->key);
    bin->flags = BIN_USED;
    if (!bin->first && !bin->probes)
        return;
    contents->bins++;
    contents->patterns |= pattern;
    for (const Operation *receive = bin->first; receive && pattern != PATTERN_EXACT; receive = receive->next)
        matcher->wildcard_receives--;
    if (bin->first) {
        bin->last->next = contents->receives;
        contents->receives = bin->first;
        bin->first = NULL;
    }
    for (Operation *watch; (watch = bin->probes); contents->probes = watch) {
        bin->probes = watch->next;
        matcher->watches--;
        watch->next = contents->probes;
    }
}

void matcher_take_bins(Matcher *matcher, BinKey key, unsigned pattern, Contents *contents)
{
    Bin *exact = pattern == PATTERN_EXACT ? matcher_bin(matcher, key, false) : NULL;
    if (exact)
        take_bin(matcher, exact, contents);
    for (uint32_t i = 0; pattern != PATTERN_EXACT && i < matcher->capacity; i++)
        if (matcher->bins[i].flags && covers(key, pattern, matcher->bins[i].key))
            take_bin(matcher, &matcher->bins[i], contents);
}

static void take_message(Matcher *matcher, Message *message, Contents *contents)
{
    matcher_remove_message(matcher, message);
    message_discharge(matcher, message);
    message_list_add(&contents->messages, message);
}

void matcher_take_messages(Matcher *matcher, BinKey key, unsigned pattern, Contents *contents)
{
    if (matcher->oldest)
        file_all(matcher, pattern);
    const Bin *bin = matcher_bin(matcher, key, false);
    while (bin && bin->oldest)
        take_message(matcher, bin->oldest, contents);
}

static Bin *bin_to_adopt(Matcher *matcher, const Transfer *transfer)
{
    Bin *bin;
    for (unsigned attempts = 0; !(bin = matcher_bin_to_receive(matcher, receive_key(transfer)));)
        memory_wait(&attempts);
    return bin;
}

void matcher_adopt_receive(Matcher *matcher, Transfer *receive)
{
    matcher_queue_receive(matcher, bin_to_adopt(matcher, receive), receive);
    if (matcher->postings <= receive->posted)
        matcher->postings = receive->posted + 1;
}

void matcher_adopt_probe(Matcher *matcher, Transfer *watch)
{
    file_all(matcher, pattern_of(watch->source, watch->tag));
    matcher->watches++;
    Bin *bin = bin_to_adopt(matcher, watch);
    watch->operation.next = bin->probes;
    bin->probes = &watch->operation;
}

void matcher_clear(Matcher *matcher)
{
    map_clear(&matcher->throttled);
    map_clear(&matcher->requests);
    while (matcher->oldest) {
        Message *message = matcher->oldest;
        ring_remove(&matcher->oldest, message, PATTERNS);
        message_free(message);
    }
    for (Message *spare = matcher->spares, *next; spare; spare = next) {
        next = spare->loose.next;
        message_free(spare);
    }
    free(matcher->bins);
    map_clear(&matcher->members);
    *matcher = (Matcher){0};
}
