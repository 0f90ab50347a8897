/* The format of a ring: a chain of segments, each a run of records that start on cache lines.
 *
 * A record is published by storing its header, with the mark of its segment. Each use of a segment has a new
 * mark, so old records need no clearing; only lines that held payload do, since that could spell anything. */
#pragma once

#include "locks/compiler.h"

enum {
    SEGMENT_LINES = 64,
    RECORD_INLINE_LINES = 8,
    RECORD_JUMP = 0,        /* a type: the ring goes on in the segment that `place` names */
    RECORD_INDIRECT = 0x80, /* added to a type: the body is in `place` */
    /* Where a body starts in its block. A message's payload is then on a cache line boundary. */
    BLOCK_BODY_OFFSET = 40
};

/* A block of the sender's arena. */
typedef struct {
    uint32_t line;
    uint32_t mark; /* of a segment */
} RecordPlace;

typedef struct {
    OWN_LINE _Atomic uint64_t header; /* the mark << 32 | the size of the body << 8 | the type */
    union {
        RecordPlace place;
        char body[CACHE_LINE - 8]; /* and on, into the lines that follow */
    };
} Record;

_Static_assert(sizeof(Record) == CACHE_LINE, "a small message and its mark share one cache line");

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
