/* The format of a ring: a chain of pages, each a run of records that start on cache lines.
 *
 * A record is published by storing its header, which is zero when the sender enters the page. */
#pragma once

#include "locks/compiler.h"

enum {
    RING_PAGE_LINES = 64,
    RECORD_INLINE_LINES = 17,
    RECORD_JUMP = 0x7f,     /* a type: the ring goes on in `block` */
    RECORD_INDIRECT = 0x80, /* added to a type: the body is in `block` */
    /* Where a body starts in its block. A message's payload is then on a cache line boundary. */
    BLOCK_BODY_OFFSET = 40
};

typedef struct {
    OWN_LINE _Atomic uint64_t header; /* the size of the body << 8 | the type */
    union {
        struct {
            uint32_t block; /* its first line in its owner's file of blocks */
            uint32_t loan;  /* a Loan, which says who that is */
        };
        char body[CACHE_LINE - 8]; /* and on, into the lines that follow */
    };
} Record;

_Static_assert(sizeof(Record) == CACHE_LINE, "a small message and its header share one cache line");

static ALWAYS_INLINE uint32_t record_shape(unsigned type, size_t size)
{
    return (uint32_t)size << 8 | type;
}

/* Both ends keep a ring's position as this and an origin, so that an inline record moves only the pointer. */
static ALWAYS_INLINE uint64_t record_line(const Record *record)
{
    return (uintptr_t)record / CACHE_LINE;
}

static ALWAYS_INLINE void *record_body(Record *record)
{
    return (char *)record + offsetof(Record, body);
}

static ALWAYS_INLINE size_t record_inline_lines(size_t size)
{
    return (offsetof(Record, body) + size + CACHE_LINE - 1) / CACHE_LINE;
}

static ALWAYS_INLINE size_t record_block_lines(size_t size)
{
    return (BLOCK_BODY_OFFSET + size + CACHE_LINE - 1) / CACHE_LINE;
}
