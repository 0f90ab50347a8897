#include "endpoints/matcher.h"

#include "endpoints/base/memory.h"
#include "endpoints/unexpected.h"

enum { BINS_MIN = 16 };

static Bin *probe(Bin *bins, uint32_t capacity, BinKey key)
{
    /* Consecutive tags get neighbouring bins, which the processor prefetches. */
    const uint32_t tag = (uint32_t)(key.address >> 32);
    const uint64_t rest = key.context * 0x2545f4914f6cdd1dU + (key.address & ~((uint64_t)7 << 32));
    uint32_t index = (uint32_t)((rest ^ rest >> 32) * 0x9e3779b97f4a7c15U >> 32) + (tag & 7);
    /* An odd stride visits every bin, and keeps those runs of neighbours from merging into long ones. */
    for (;; index += 9) {
        Bin *bin = &bins[index & (capacity - 1)];
        if (!bin->used || (bin->key.context == key.context && bin->key.address == key.address))
            return bin;
    }
}

static bool in_use(const Bin *bin)
{
    return bin->first || bin->oldest;
}

/* Drops the empty bins, and leaves the table at most a quarter full. */
static bool rebuild(Matcher *matcher)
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
            *probe(bins, capacity, matcher->bins[i].key) = matcher->bins[i];
    free(matcher->bins);
    matcher->bins = bins;
    matcher->recent = NULL;
    matcher->capacity = capacity;
    matcher->used = live;
    return true;
}

NOINLINE Bin *matcher_search(Matcher *matcher, BinKey key, bool create)
{
    Bin *bin = matcher->bins ? probe(matcher->bins, matcher->capacity, key) : NULL;
    if (!bin || !bin->used) {
        if (!create)
            return NULL;
        if (!bin || matcher->used >= matcher->capacity / 2) {
            if (!rebuild(matcher))
                return NULL;
            bin = probe(matcher->bins, matcher->capacity, key);
        }
        bin->key = key;
        bin->used = true;
        matcher->used++;
    }
    matcher->recent = bin;
    return bin;
}

static Bin *bin_or_wait(Matcher *matcher, BinKey key)
{
    Bin *bin;
    for (unsigned attempts = 0; !(bin = matcher_bin(matcher, key, true));)
        memory_wait(&attempts);
    return bin;
}

static BinKey pattern_key(const Envelope *envelope, unsigned pattern)
{
    return bin_key(envelope->context, pattern & PATTERN_ANY_SOURCE ? MATCH_ANY_SOURCE : envelope->source,
                   pattern & PATTERN_ANY_TAG ? MATCH_ANY_TAG : envelope->tag);
}

static void count_out(Matcher *matcher, const Transfer *receive)
{
    matcher->wildcard_receives -= (receive->source | receive->tag) < 0;
    matcher->any_tag_receives -= receive->tag < 0;
}

Transfer *matcher_take_among_wildcards(Matcher *matcher, const Envelope *envelope)
{
    /* The exact bin is not made the recent one, which is left to a wildcard's. */
    Bin *best = probe(matcher->bins, matcher->capacity, pattern_key(envelope, PATTERN_EXACT));
    if (!best->first)
        best = NULL;
    for (unsigned left = matcher->patterns; left; left &= left - 1) {
        Bin *bin = matcher_bin(matcher, pattern_key(envelope, (unsigned)__builtin_ctz(left)), false);
        if (bin && bin->first && (!best || bin->first->posted < best->first->posted))
            best = bin;
    }
    if (!best)
        return NULL;
    Transfer *receive = best->first;
    best->first = receive->next;
    count_out(matcher, receive);
    return receive;
}

static BinKey receive_key(const Transfer *receive)
{
    return bin_key(receive->context->id, receive->source, receive->tag);
}

bool matcher_remove_receive(Matcher *matcher, Transfer *receive)
{
    Bin *bin = matcher_bin(matcher, receive_key(receive), false);
    for (Transfer *before = NULL, *at = bin ? bin->first : NULL; at; before = at, at = at->next) {
        if (at != receive)
            continue;
        *(before ? &before->next : &bin->first) = at->next;
        if (bin->last == at)
            bin->last = before;
        count_out(matcher, receive);
        return true;
    }
    return false;
}

Transfer *matcher_take_receives(Matcher *matcher, uint64_t context)
{
    Transfer *taken = NULL;
    for (uint32_t i = 0; i < matcher->capacity; i++) {
        Bin *bin = &matcher->bins[i];
        if (!bin->first || bin->key.context != context)
            continue;
        for (const Transfer *receive = bin->first; receive; receive = receive->next)
            count_out(matcher, receive);
        bin->last->next = taken;
        taken = bin->first;
        bin->first = NULL;
    }
    return taken;
}

void matcher_adopt_receive(Matcher *matcher, Transfer *receive)
{
    const unsigned pattern = pattern_of(receive->source, receive->tag);
    if (pattern != PATTERN_EXACT && !(matcher->patterns >> pattern & 1))
        matcher_add_pattern(matcher, pattern);
    matcher_queue_receive(matcher, bin_or_wait(matcher, receive_key(receive)), receive);
    if (matcher->postings <= receive->posted)
        matcher->postings = receive->posted + 1;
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
    ring_append(&bin_or_wait(matcher, pattern_key(&message->offer.envelope, pattern))->oldest, message,
                pattern);
}

void matcher_add_pattern(Matcher *matcher, unsigned pattern)
{
    matcher->patterns |= 1U << pattern;
    for (Message *message = matcher->oldest; message; message = matcher_next_message(matcher, message))
        file_message(matcher, message, pattern);
}

void matcher_add_message(Matcher *matcher, Message *message)
{
    ring_append(&matcher->oldest, message, PATTERNS);
    for (unsigned left = matcher->patterns | 1; left; left &= left - 1)
        file_message(matcher, message, (unsigned)__builtin_ctz(left));
}

void matcher_remove_message(Matcher *matcher, Message *message)
{
    ring_remove(&matcher->oldest, message, PATTERNS);
    for (unsigned left = matcher->patterns | 1; left; left &= left - 1) {
        const unsigned pattern = (unsigned)__builtin_ctz(left);
        Bin *bin = matcher_bin(matcher, pattern_key(&message->offer.envelope, pattern), false);
        if (LIKELY(bin))
            ring_remove(&bin->oldest, message, pattern);
    }
}

Message *matcher_find_offer(Matcher *matcher, int peer, const Offer *offer)
{
    const Bin *bin = matcher_bin(matcher, pattern_key(&offer->envelope, PATTERN_EXACT), false);
    for (Message *message = bin ? bin->oldest : NULL; message;) {
        if (message_is_offer(message, peer, offer))
            return message;
        message = message->links[PATTERN_EXACT].next;
        if (message == bin->oldest)
            break;
    }
    return NULL;
}

void matcher_clear(Matcher *matcher)
{
    while (matcher->oldest) {
        Message *message = matcher->oldest;
        ring_remove(&matcher->oldest, message, PATTERNS);
        message_recycle(matcher, message);
    }
    for (Message *spare = matcher->spares, *next; spare; spare = next) {
        next = spare->queued.next;
        free(spare);
    }
    free(matcher->bins);
    map_clear(&matcher->throttled);
    *matcher = (Matcher){0};
}
