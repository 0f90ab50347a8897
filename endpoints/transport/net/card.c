/* Addresses, and a card as text: its bytes and those of its address, six bits to a character. */
#include "endpoints/base/memory.h"
#include "endpoints/transport/net/frame.h"

enum { CARD_BYTES_MAX = sizeof(Card) + ADDRESS_MAX };

static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_";

_Static_assert(CARD_BYTES_MAX * 8 / 6 + 2 <= NET_CARD_MAX, "the longest card fits");

Address *address_create(const void *bytes, size_t size)
{
    Address *address = memory_alloc_or_wait(sizeof *address + size);
    address->size = size;
    memcpy(address->bytes, bytes, size);
    return address;
}

void card_encode(const Card *card, const Address *address, char text[NET_CARD_MAX])
{
    unsigned char bytes[CARD_BYTES_MAX];
    memcpy(mempcpy(bytes, card, sizeof *card), address->bytes, address->size);
    unsigned pending = 0, bits = 0;
    for (size_t i = 0; i < sizeof *card + address->size; i++) {
        pending |= (unsigned)bytes[i] << bits;
        for (bits += 8; bits >= 6; bits -= 6, pending >>= 6)
            *text++ = digits[pending & 63];
    }
    if (bits)
        *text++ = digits[pending];
    *text = '\0';
}

Address *card_decode(const char *text, Card *card)
{
    unsigned char bytes[CARD_BYTES_MAX];
    unsigned pending = 0, bits = 0;
    size_t count = 0;
    for (; *text; text++) {
        const char *digit = strchr(digits, *text);
        if (!digit)
            return NULL;
        pending |= (unsigned)(digit - digits) << bits;
        bits += 6;
        if (bits < 8)
            continue;
        if (count == sizeof bytes)
            return NULL;
        bytes[count++] = (unsigned char)pending;
        pending >>= 8;
        bits -= 8;
    }
    if (count < sizeof *card)
        return NULL;
    memcpy(card, bytes, sizeof *card);
    const bool whole = card_is_valid(card) && count == sizeof *card + card->address_size;
    return whole ? address_create(bytes + sizeof *card, card->address_size) : NULL;
}

bool card_is_valid(const Card *card)
{
    return card->address_size && card->address_size <= ADDRESS_MAX && card->piece_bytes &&
           memchr(card->provider, '\0', sizeof card->provider);
}
