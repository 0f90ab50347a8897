/* Updates under guards, and by compare-and-swap. Any thread may enter. */
#include "src/rma/update.h"

enum { BLOCK_WORDS = 128, WORD = sizeof(uint64_t) };

void update_plainly(const Update *update, const Buffer *place, size_t offset, size_t size)
{
    if (update->old)
        buffer_read(place, offset, size, update->old);
    if (!update->compare || !update->old || !memcmp(update->old, update->compare, size))
        op_kernel_accumulate(update->kernel, update->operand, place, offset, size);
}

void update_guarded(Guards guards, const Update *update, const Buffer *place, size_t offset, size_t size)
{
    guards_acquire(guards);
    update_plainly(update, place, offset, size);
    guards_release(guards);
}

/* Each member starts at its first byte, whatever the byte order. */
typedef union {
    uint8_t bits8;
    uint16_t bits16;
    uint32_t bits32;
    uint64_t bits64;
} Scalar;

static Scalar scalar_load(void *place, size_t size)
{
    Scalar scalar = {.bits64 = 0};
    if (size == 8)
        scalar.bits64 = atomic_load((_Atomic uint64_t *)place);
    else if (size == 4)
        scalar.bits32 = atomic_load((_Atomic uint32_t *)place);
    else if (size == 2)
        scalar.bits16 = atomic_load((_Atomic uint16_t *)place);
    else
        scalar.bits8 = atomic_load((_Atomic uint8_t *)place);
    return scalar;
}

static bool scalar_swap(void *place, size_t size, Scalar *expected, Scalar wanted)
{
    if (size == 8)
        return atomic_compare_exchange_strong((_Atomic uint64_t *)place, &expected->bits64, wanted.bits64);
    if (size == 4)
        return atomic_compare_exchange_strong((_Atomic uint32_t *)place, &expected->bits32, wanted.bits32);
    if (size == 2)
        return atomic_compare_exchange_strong((_Atomic uint16_t *)place, &expected->bits16, wanted.bits16);
    return atomic_compare_exchange_strong((_Atomic uint8_t *)place, &expected->bits8, wanted.bits8);
}

/* Bytes [at, at + size) are one element, or a word of several. */
static void update_scalar(const Update *update, char *place, size_t at, size_t size)
{
    Scalar old = scalar_load(place + at, size), wanted = {.bits64 = 0};
    while (op_kernel_code(update->kernel) != OP_NO_OP &&
           !(update->compare && memcmp(&old, update->compare, size) != 0)) {
        op_kernel_combine(update->kernel, (const char *)update->operand + at, &old, &wanted, size);
        if (scalar_swap(place + at, size, &old, wanted))
            break;
    }
    if (update->old)
        bytes_copy((char *)update->old + at, &old, size);
}

/* Combines a snapshot with vector instructions, and then swaps each word in unless it has changed meanwhile.
 */
static void update_words(const Update *update, char *place, size_t at, size_t count)
{
    uint64_t old[BLOCK_WORDS], wanted[BLOCK_WORDS];
    _Atomic uint64_t *words = (_Atomic uint64_t *)(place + at);
    for (size_t i = 0; i < count; i++)
        old[i] = atomic_load_explicit(&words[i], memory_order_acquire);
    if (update->old)
        memcpy((char *)update->old + at, old, count * WORD);
    if (op_kernel_code(update->kernel) == OP_NO_OP)
        return;
    op_kernel_combine(update->kernel, (const char *)update->operand + at, old, wanted, count * WORD);
    for (size_t i = 0; i < count; i++)
        if (UNLIKELY(!atomic_compare_exchange_strong(&words[i], &old[i], wanted[i])))
            update_scalar(update, place, at + i * WORD, WORD);
}

void update_atomically(const Update *update, char *place, size_t size, size_t element)
{
    for (size_t at = 0; at < size;) {
        const size_t words = (uintptr_t)(place + at) % WORD ? 0 : size_min((size - at) / WORD, BLOCK_WORDS);
        if (words && size > element) {
            update_words(update, place, at, words);
            at += words * WORD;
        } else {
            update_scalar(update, place, at, element);
            at += element;
        }
    }
}
