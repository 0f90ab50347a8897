/* The format of a ring: a chain of segments, each a run of records that start on cache lines.
 *
 * A record is published by storing its mark, the low bits of its position. Segments are reused without
 * being cleared, so before the sender publishes a record it makes sure that the bytes where the next one
 * will start do not already spell that one's mark. */
#pragma once

#include "locks/compiler.h"

enum {
    SEGMENT_LINES = 64,
    RECORD_INLINE_LINES = 8,
    RECORD_JUMP = 0,        /* a type: the ring goes on in the segment that `block` names */
    RECORD_INDIRECT = 0x80, /* added to a type: the body is in `block` */
    /* Where a body starts in its block. A message's payload is then on a cache line boundary. */
    BLOCK_BODY_OFFSET = 40
};

typedef struct {
    OWN_LINE _Atomic uint32_t mark;
    uint32_t shape; /* the size of the body << 8 | the type */
    union {
        uint32_t block;
        char body[CACHE_LINE - 8]; /* and on, into the lines that follow */
    };
} Record;

_Static_assert(sizeof(Record) == CACHE_LINE, "a small message and its mark share one cache line");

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
