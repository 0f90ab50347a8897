/* A card as text: its bytes, up to the end of the address, six bits to a character. */
#include "endpoints/transport/net/frame.h"

static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_";

_Static_assert(sizeof(Card) * 8 / 6 + 2 <= NET_CARD_MAX, "the longest card fits");

static size_t card_bytes(const Card *card)
{
    return offsetof(Card, address.bytes) + card->address.size;
}

void card_encode(const Card *card, char text[NET_CARD_MAX])
{
    const unsigned char *bytes = (const unsigned char *)card;
    unsigned pending = 0, bits = 0;
    for (size_t i = 0; i < card_bytes(card); i++) {
        pending |= (unsigned)bytes[i] << bits;
        for (bits += 8; bits >= 6; bits -= 6, pending >>= 6)
            *text++ = digits[pending & 63];
    }
    if (bits)
        *text++ = digits[pending];
    *text = '\0';
}

bool card_decode(const char *text, Card *card)
{
    memset(card, 0, sizeof *card);
    unsigned char *bytes = (unsigned char *)card;
    unsigned pending = 0, bits = 0;
    size_t count = 0;
    for (; *text; text++) {
        const char *digit = strchr(digits, *text);
        if (!digit || count == sizeof *card)
            return false;
        pending |= (unsigned)(digit - digits) << bits;
        bits += 6;
        if (bits >= 8) {
            bytes[count++] = (unsigned char)pending;
            pending >>= 8;
            bits -= 8;
        }
    }
    return card_is_valid(card) && count == card_bytes(card);
}

bool card_is_valid(const Card *card)
{
    return card->address.size && card->address.size <= ADDRESS_MAX && card->piece_bytes &&
           memchr(card->provider, '\0', sizeof card->provider);
}
