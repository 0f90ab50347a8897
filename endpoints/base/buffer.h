/* Bytes to send or room to receive, contiguous or not. */
#pragma once

#include "locks/compiler.h"

#include <string.h>

/* Copies between scattered memory at `base` and bytes [offset, offset + size) of its packed form. Any
 * thread may call these, with locks held; they cannot fail. */
typedef struct Layout {
    void (*pack)(const struct Layout *layout, const void *base, size_t offset, size_t size, void *packed);
    void (*unpack)(const struct Layout *layout, void *base, size_t offset, size_t size, const void *packed);
} Layout;

typedef struct {
    void *base;
    size_t size;          /* of the packed form */
    const Layout *layout; /* NULL: `size` contiguous bytes at `base` */
} Buffer;

static inline Buffer buffer_of_bytes(const void *base, size_t size)
{
    return (Buffer){(void *)base, size, NULL};
}

enum { BYTES_FEW = 32 };

static ALWAYS_INLINE void bytes_copy_ends(char *to, const char *from, size_t size, size_t each)
{
    memcpy(to, from, each);
    memcpy(to + size - each, from + size - each, each);
}

/* memcpy with no call, for up to BYTES_FEW. */
static ALWAYS_INLINE void bytes_copy_few(void *to, const void *from, size_t size)
{
    if (LIKELY(size - 8 <= 8))
        bytes_copy_ends(to, from, size, 8);
    else if (size > 16)
        bytes_copy_ends(to, from, size, 16);
    else if (size >= 4)
        bytes_copy_ends(to, from, size, 4);
    else if (size >= 2)
        bytes_copy_ends(to, from, size, 2);
    else if (size)
        memcpy(to, from, 1);
}

/* The same for any size. Up to a few lines it is as fast, and spares the caller its saved registers. */
static ALWAYS_INLINE void bytes_copy_inline(char *to, const char *from, size_t size)
{
    if (LIKELY(size <= BYTES_FEW)) {
        bytes_copy_few(to, from, size);
        return;
    }
    for (size_t at = 0; at < size - BYTES_FEW; at += BYTES_FEW) {
        memcpy(to + at, from + at, BYTES_FEW);
        atomic_signal_fence(memory_order_seq_cst); /* or the compiler makes a call of it */
    }
    memcpy(to + size - BYTES_FEW, from + size - BYTES_FEW, BYTES_FEW);
}

static ALWAYS_INLINE void bytes_copy(void *to, const void *from, size_t size)
{
    if (LIKELY(size - 8 <= 8))
        bytes_copy_ends(to, from, size, 8);
    else if (size == 4)
        memcpy(to, from, 4);
    else if (size)
        memcpy(to, from, size);
}

static ALWAYS_INLINE void buffer_read(const Buffer *buffer, size_t offset, size_t size, void *packed)
{
    if (LIKELY(!buffer->layout))
        bytes_copy(packed, (const void *)((uintptr_t)buffer->base + offset), size);
    else if (size)
        buffer->layout->pack(buffer->layout, buffer->base, offset, size, packed);
}

static ALWAYS_INLINE void buffer_write(const Buffer *buffer, size_t offset, size_t size, const void *packed)
{
    if (LIKELY(!buffer->layout))
        bytes_copy((void *)((uintptr_t)buffer->base + offset), packed, size);
    else if (size)
        buffer->layout->unpack(buffer->layout, buffer->base, offset, size, packed);
}
