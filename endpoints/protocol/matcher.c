#include "endpoints/protocol/matcher.h"

#include "endpoints/base/memory.h"
#include "endpoints/base/validate.h"
#include "endpoints/protocol/unexpected.h"

enum { BINS_MIN = 16 };

Matcher matchers[ENDPOINTS_MAX];

static ALWAYS_INLINE Bin *find_place(Bin *bins, uint32_t capacity, BinKey key)
{
    /* Consecutive tags get neighbouring bins, which the processor prefetches. */
    const uint32_t tag = (uint32_t)(key.address >> 32);
    const uint64_t rest = key.context * 0x2545f4914f6cdd1dU + (key.address & ~((uint64_t)7 << 32));
    uint32_t index = (uint32_t)((rest ^ rest >> 32) * 0x9e3779b97f4a7c15U >> 32) + (tag & 7);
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

static unsigned pattern_of_key(BinKey key)
{
    return pattern_of((int)key.address, (int)(key.address >> 32));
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
            wildcards += pattern_of_key(bin->key) != PATTERN_EXACT;
        }
    }
    for (const Message *message = matcher->oldest; message; message = matcher_next_message(matcher, message))
        messages++;
    VALIDATE(used == matcher->used && wildcards == matcher->wildcard_receives);
    VALIDATE(messages == matcher->message_count);
}

/* Drops the empty bins, and leaves the table at most a quarter full. */
static NOINLINE bool rebuild(Matcher *matcher)
{
    uint32_t live = 0, capacity = size_max(BINS_MIN, matcher->capacity / 2);
    for (uint32_t i = 0; i < matcher->capacity; i++)
        live += in_use(&matcher->bins[i]);
    /* A program that cycles through a few hundred keys should find its bins again. */
    if (matcher->capacity <= 1024)
        capacity = size_max(BINS_MIN, size_min(2 * (size_t)matcher->capacity, 1024));
    while (capacity < 4 * live)
        capacity *= 2;
    Bin *bins = memory_lines(capacity * sizeof *bins);
    if (!bins)
        return false;
    for (uint32_t i = 0; i < matcher->capacity; i++)
        if (in_use(&matcher->bins[i]))
            *find_place(bins, capacity, matcher->bins[i].key) = matcher->bins[i];
    free(matcher->bins);
    matcher->bins = bins;
    matcher->recent = NULL;
    matcher->capacity = capacity;
    matcher->used = live;
    if (VALIDATING)
        matcher_validate(matcher);
    return true;
}

static NOINLINE Bin *create_bin(Matcher *matcher, Bin *bin, BinKey key)
{
    if (!bin || matcher->used >= matcher->capacity / 2) {
        if (!rebuild(matcher))
            return NULL;
        bin = find_place(matcher->bins, matcher->capacity, key);
    }
    bin->key = key;
    bin->flags = BIN_USED;
    matcher->used++;
    return matcher->recent = bin;
}

NOINLINE Bin *matcher_search(Matcher *matcher, BinKey key, bool create)
{
    Bin *bin = LIKELY(matcher->bins) ? find_place(matcher->bins, matcher->capacity, key) : NULL;
    if (LIKELY(bin && bin->flags))
        return matcher->recent = bin;
    return create ? create_bin(matcher, bin, key) : NULL;
}

static BinKey pattern_key(const Envelope *envelope, unsigned pattern)
{
    return (BinKey){envelope->context, address_under(address_of(envelope->source, envelope->tag), pattern)};
}

Transfer *matcher_take_among_wildcards(Matcher *matcher, const Envelope *envelope)
{
    /* The exact bin is not made the recent one, which is left to a wildcard's. */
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
    Bin *bin = matcher_bin(matcher, receive_key(receive), false);
    for (Operation *before = NULL, *at = bin ? bin->first : NULL; at; before = at, at = at->next) {
        if (at != &receive->operation)
            continue;
        *(before ? &before->next : &bin->first) = at->next;
        if (bin->last == at)
            bin->last = before;
        matcher->wildcard_receives -= (receive->source | receive->tag) < 0;
        return true;
    }
    return false;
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
    bin->flags |= pattern == PATTERN_EXACT ? BIN_OWNED : 0;
    for (Operation *watch; UNLIKELY(watch = bin->probes);) {
        bin->probes = watch->next;
        inlet_vote(message->inlet, watch->topic);
        operation_finish(watch, RESULT_OK);
    }
}

Bin *matcher_bin_to_receive(Matcher *matcher, BinKey key)
{
    const unsigned pattern = pattern_of_key(key);
    if (UNLIKELY(pattern != PATTERN_EXACT) && !(matcher->patterns >> pattern & 1)) {
        matcher->patterns |= 1U << pattern;
        for (Message *message = matcher->oldest; message; message = matcher_next_message(matcher, message))
            file_message(matcher, message, pattern);
    }
    return matcher_bin(matcher, key, true);
}

void matcher_add_message(Matcher *matcher, Message *message)
{
    ring_append(&matcher->oldest, message, PATTERNS);
    matcher->message_count++;
    for (unsigned left = matcher->patterns | 1; left; left &= left - 1)
        file_message(matcher, message, (unsigned)__builtin_ctz(left));
}

void matcher_remove_message(Matcher *matcher, Message *message)
{
    ring_remove(&matcher->oldest, message, PATTERNS);
    matcher->message_count--;
    for (unsigned left = matcher->patterns | 1; left; left &= left - 1) {
        const unsigned pattern = (unsigned)__builtin_ctz(left);
        Bin *bin = matcher_bin(matcher, pattern_key(&message->rts.envelope, pattern), false);
        if (LIKELY(bin))
            ring_remove(&bin->oldest, message, pattern);
    }
}

Message *matcher_find_rts(Matcher *matcher, int peer, const Rts *rts)
{
    const Bin *bin = matcher_bin(matcher, envelope_key(&rts->envelope), false);
    for (Message *message = bin ? bin->oldest : NULL; message;) {
        if (message_is_rts(message, peer, rts))
            return message;
        message = message->links[PATTERN_EXACT].next;
        if (message == bin->oldest)
            break;
    }
    return NULL;
}

static bool covers(BinKey key, unsigned pattern, BinKey other)
{
    return other.context == key.context && address_under(other.address, pattern) == key.address;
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
    const Bin *exact = pattern == PATTERN_EXACT ? matcher_bin(matcher, key, false) : NULL;
    while (exact && exact->oldest)
        take_message(matcher, exact->oldest, contents);
    Message *message = pattern == PATTERN_EXACT ? NULL : matcher->oldest;
    for (Message *next; message; message = next) {
        next = matcher_next_message(matcher, message);
        if (covers(key, pattern, envelope_key(&message->rts.envelope)))
            take_message(matcher, message, contents);
    }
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
    Bin *bin = bin_to_adopt(matcher, watch);
    watch->operation.next = bin->probes;
    bin->probes = &watch->operation;
}

void matcher_clear(Matcher *matcher)
{
    map_clear(&matcher->throttled);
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
