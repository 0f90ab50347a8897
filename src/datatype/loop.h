/* The compiled form of a datatype: a graph of loops whose leaves are runs of bytes. Loops never change once
 * made, and are shared between types by reference count, so any thread may walk them with no lock.
 *
 * No loop is empty and none has a single turn. A walk therefore takes time in proportion to the bytes that
 * it covers, after a seek that divides in regular loops and bisects in lists. Long chains of lists are
 * balanced (balance.c), so a seek is short however deep the constructors nest. */
#pragma once

#include "locks/compiler.h"

/* A basic type, as its handle less MPI_DATATYPE_NULL. */
typedef uint8_t ElementId;
enum { ELEMENT_MIXED = 0, ELEMENT_BYTE = 0x47 };

/* Walks recurse only through loops of at most this depth, which bounds their stack. */
enum { LOOP_SHALLOW_DEPTH = 16 };

typedef struct Loop Loop;

/* Data at a place. A zeroed Piece is empty. */
typedef struct {
    int64_t shift; /* of its first byte in packed order */
    int64_t size;
    Loop *loop; /* NULL for one run */
    ElementId element;
} Piece;

typedef enum {
    LOOP_STRIDED, /* `body` at 0, stride, 2 * stride ... */
    LOOP_INDEXED, /* `body` at each of `places` */
    LOOP_LIST     /* `pieces`, whose packed offsets are `places` */
} LoopKind;

struct Loop {
    _Atomic int64_t references;
    LoopKind kind;
    int depth;
    uint8_t rank, core; /* of a link of a chain, else 0: see balance.c */
    bool ascending;     /* no run starts before the end of the one before */
    int64_t low, high;  /* the bytes that it touches, from its first */
    int64_t runs, elements;
    int64_t count, stride;
    Piece body;
    Piece *pieces;
    int64_t *places;
    Loop *next_unused; /* once it has no references */
};

/* Making loops (loop.c and balance.c). These return an MPI error code, borrow the pieces that they are given,
 * and give the caller a reference to the result, which is the simplest form that they find. */
int loop_repeat(Piece body, int64_t count, int64_t stride, Piece *result);
int loop_join(Piece *pieces, int64_t count, Piece *result); /* overwrites `pieces` */
int loop_list(Piece *pieces, int64_t count, Piece *result); /* the same, with no balancing */
Piece piece_retain(Piece piece);
void piece_release(Piece piece);

/* The bytes that a piece touches, relative to what holds it. */
static inline int64_t piece_low(const Piece *piece)
{
    return piece->shift + (piece->loop ? piece->loop->low : 0);
}

static inline int64_t piece_high(const Piece *piece)
{
    return piece->shift + (piece->loop ? piece->loop->high : piece->size);
}

static inline int64_t piece_runs(const Piece *piece)
{
    return piece->loop ? piece->loop->runs : piece->size > 0;
}

int64_t piece_elements(const Piece *piece);

static inline bool piece_is_deep(const Piece *piece)
{
    return piece->loop && piece->loop->depth > LOOP_SHALLOW_DEPTH;
}

/* The pieces that a loop holds, each once. */
static inline const Piece *loop_parts(const Loop *loop, int64_t *count)
{
    *count = loop->kind == LOOP_LIST ? loop->count : 1;
    return loop->kind == LOOP_LIST ? loop->pieces : &loop->body;
}

/* The index of the piece of a list that holds a packed offset. */
int64_t loop_find(const Loop *list, int64_t offset);

/* Walking (move.c and walk.c): bytes [offset, offset + size) of the packed form of `body` repeated without
 * end, `stride` apart. */
void loop_pack(const Piece *body, int64_t stride, const void *base, size_t offset, size_t size, void *packed);
void loop_unpack(const Piece *body, int64_t stride, void *base, size_t offset, size_t size,
                 const void *packed);

/* Stops, and returns false, when `visit` does. */
typedef bool RunVisitor(void *context, int64_t displacement, int64_t size, ElementId element);
bool loop_visit(const Piece *body, int64_t stride, int64_t offset, int64_t size, RunVisitor *visit,
                void *context);

/* Bytes [offset, offset + size) of a piece that is not deep, and whose holder is at `at`. */
typedef struct {
    const Piece *piece;
    int64_t at, offset, size;
} Section;

/* Cuts a walk of a deep body into sections, in order and with no recursion. Stops as loop_visit does. */
typedef bool SectionVisitor(void *context, const Section *section);
bool loop_visit_sections(const Piece *body, int64_t stride, int64_t offset, int64_t size,
                         SectionVisitor *visit, void *context);
