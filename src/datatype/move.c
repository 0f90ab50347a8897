/* Packing and unpacking. Any thread may enter, with locks held.
 *
 * The work ends in copy_strided or copy_indexed, which choose their code once for many blocks of one size.
 * Loops with few turns are turned inside out, so that those calls cover many blocks. Addresses are integers
 * because they may start from MPI_BOTTOM. */
#include "src/datatype/loop.h"

#include <string.h>

typedef enum { PACK, UNPACK } Direction;

/* Items that are taken together stay in the first-level cache while each of their parts is copied. */
enum { TOGETHER_BYTES = 4096, FEW_TURNS = 8 };

/* The first of a row of items, in memory and in packed form, and the steps to the next. */
typedef struct {
    uintptr_t memory, packed;
    int64_t memory_step, packed_step;
} Row;

/* A block of `chunk` to 2 * `chunk` bytes, as two copies of a constant size that may overlap. */
static ALWAYS_INLINE void copy_ends(uintptr_t to, uintptr_t from, size_t size, size_t chunk)
{
    memcpy((void *)to, (const void *)from, chunk);
    if (!__builtin_constant_p(size) || size != chunk)
        memcpy((void *)(to + size - chunk), (const void *)(from + size - chunk), chunk);
}

static ALWAYS_INLINE void copy_block(uintptr_t to, uintptr_t from, size_t size)
{
    if (size > 32)
        memcpy((void *)to, (const void *)from, size);
    else if (size >= 16)
        copy_ends(to, from, size, 16);
    else if (size >= 8)
        copy_ends(to, from, size, 8);
    else if (size >= 4)
        copy_ends(to, from, size, 4);
    else if (size >= 2)
        copy_ends(to, from, size, 2);
    else
        copy_ends(to, from, 1, 1);
}

static ALWAYS_INLINE void move_block(uintptr_t memory, uintptr_t packed, size_t size, Direction direction)
{
    copy_block(direction == PACK ? packed : memory, direction == PACK ? memory : packed, size);
}

/* Rows of blocks on one side of a copy: the first block, and the steps to the next block and the next row. */
typedef struct {
    uintptr_t first;
    int64_t step, row_step;
} Side;

typedef struct {
    Side to, from;
    int64_t rows, count;
} Plane;

/* A `chunk` of 0 leaves each block to memcpy. */
static ALWAYS_INLINE void copy_sized(uintptr_t to, uintptr_t from, size_t size, size_t chunk)
{
    if (chunk)
        copy_ends(to, from, size, chunk);
    else
        memcpy((void *)to, (const void *)from, size);
}

static ALWAYS_INLINE void copy_rows(Plane plane, size_t size, size_t chunk)
{
    const int64_t to_step = plane.to.step, from_step = plane.from.step;
    const int64_t fours = __builtin_constant_p(size) ? plane.count / 4 : 0, rest = plane.count - 4 * fours;
    for (; plane.rows; plane.rows--) {
        uintptr_t to = plane.to.first, from = plane.from.first;
        for (int64_t left = fours; left; left--) {
#pragma GCC unroll 4
            for (int i = 0; i < 4; i++, to += to_step, from += from_step)
                copy_sized(to, from, size, chunk);
        }
        for (int64_t left = rest; left; left--, to += to_step, from += from_step)
            copy_sized(to, from, size, chunk);
        plane.to.first += plane.to.row_step;
        plane.from.first += plane.from.row_step;
    }
}

static void copy_strided(const Plane *plane, size_t size)
{
    if (size == 8)
        copy_rows(*plane, 8, 8);
    else if (size > 128)
        copy_rows(*plane, size, 0);
    else if (size == 4)
        copy_rows(*plane, 4, 4);
    else if (size == 16)
        copy_rows(*plane, 16, 16);
    else if (size > 64)
        copy_rows(*plane, size, 64);
    else if (size > 32)
        copy_rows(*plane, size, 32);
    else if (size > 16)
        copy_rows(*plane, size, 16);
    else if (size > 8)
        copy_rows(*plane, size, 8);
    else if (size > 4)
        copy_rows(*plane, size, 4);
    else if (size > 1)
        copy_rows(*plane, size, 2);
    else
        copy_rows(*plane, 1, 1);
}

static ALWAYS_INLINE void move_plane(Side memory, Side packed, int64_t rows, int64_t count, int64_t size,
                                     Direction direction)
{
    if (direction == PACK)
        copy_strided(&(Plane){packed, memory, rows, count}, (size_t)size);
    else
        copy_strided(&(Plane){memory, packed, rows, count}, (size_t)size);
}

static ALWAYS_INLINE void copy_places(uintptr_t memory, const int64_t *places, uintptr_t packed,
                                      int64_t count, size_t size, Direction direction)
{
    if (direction == PACK)
        for (int64_t i = 0; i < count; i++, packed += size)
            copy_block(packed, memory + places[i], size);
    else
        for (int64_t i = 0; i < count; i++, packed += size)
            copy_block(memory + places[i], packed, size);
}

static void copy_indexed(uintptr_t memory, const int64_t *places, uintptr_t packed, int64_t count,
                         size_t size, Direction direction)
{
    if (size == 8)
        copy_places(memory, places, packed, count, 8, direction);
    else if (size == 4)
        copy_places(memory, places, packed, count, 4, direction);
    else
        copy_places(memory, places, packed, count, size, direction);
}

static void move_row_of_loops(const Piece *piece, Row row, int64_t count, Direction direction);
static void move_loop(const Loop *loop, uintptr_t memory, uintptr_t packed, Direction direction);

static ALWAYS_INLINE void move_row(const Piece *piece, Row row, int64_t count, Direction direction)
{
    const Loop *loop = piece->loop;
    row.memory += piece->shift;
    if (!loop)
        move_plane((Side){row.memory, row.memory_step, 0}, (Side){row.packed, row.packed_step, 0}, 1, count,
                   piece->size, direction);
    else if (loop->kind == LOOP_STRIDED && !loop->body.loop &&
             (loop->count >= FEW_TURNS || count < FEW_TURNS))
        move_plane((Side){row.memory, loop->stride, row.memory_step},
                   (Side){row.packed, loop->body.size, row.packed_step}, count, loop->count, loop->body.size,
                   direction);
    else
        move_row_of_loops(piece, row, count, direction);
}

static ALWAYS_INLINE void move_whole(const Piece *piece, uintptr_t memory, uintptr_t packed,
                                     Direction direction)
{
    if (piece->loop)
        move_loop(piece->loop, memory + piece->shift, packed, direction);
    else
        move_block(memory + piece->shift, packed, (size_t)piece->size, direction);
}

/* Whole turns [first, first + count) of a strided or indexed loop. */
static ALWAYS_INLINE void move_turns(const Piece *body, int64_t stride, const int64_t *places,
                                     uintptr_t memory, uintptr_t packed, int64_t first, int64_t count,
                                     Direction direction)
{
    if (!places)
        move_row(body, (Row){memory + first * stride, packed, stride, body->size}, count, direction);
    else if (!body->loop)
        copy_indexed(memory, places + first, packed, count, (size_t)body->size, direction);
    else
        for (int64_t i = 0; i < count; i++)
            move_loop(body->loop, memory + places[first + i], packed + i * body->size, direction);
}

static void move_loop(const Loop *loop, uintptr_t memory, uintptr_t packed, Direction direction)
{
    if (loop->kind != LOOP_LIST)
        move_turns(&loop->body, loop->stride, loop->places, memory, packed, 0, loop->count, direction);
    else
        for (int64_t i = 0; i < loop->count; i++)
            move_whole(&loop->pieces[i], memory, packed + loop->places[i], direction);
}

/* A row of loops, taking the first part of every one, then the second, and so on. */
static void move_across(const Loop *loop, Row row, int64_t count, Direction direction)
{
    for (int64_t i = 0; i < loop->count; i++) {
        Row part = row;
        if (loop->kind == LOOP_LIST) {
            part.packed += loop->places[i];
            move_row(&loop->pieces[i], part, count, direction);
        } else {
            part.memory += loop->places ? loop->places[i] : i * loop->stride;
            part.packed += i * loop->body.size;
            move_row(&loop->body, part, count, direction);
        }
    }
}

static void move_row_of_loops(const Piece *piece, Row row, int64_t count, Direction direction)
{
    const Loop *loop = piece->loop;
    const bool across = count >= FEW_TURNS && piece->size <= TOGETHER_BYTES / FEW_TURNS &&
                        (loop->kind == LOOP_LIST || loop->count < FEW_TURNS);
    const int64_t most = across ? (int64_t)size_min(64, TOGETHER_BYTES / (size_t)piece->size) : 1;
    while (count > 0) {
        const int64_t together = count < most ? count : most;
        if (across)
            move_across(loop, row, together, direction);
        else
            move_loop(loop, row.memory, row.packed, direction);
        row.memory += (uintptr_t)together * (uintptr_t)row.memory_step;
        row.packed += together * row.packed_step;
        count -= together;
    }
}

static void move_part(const Piece *piece, uintptr_t memory, uintptr_t packed, int64_t offset, int64_t size,
                      Direction direction);

/* Any bytes of a strided or indexed loop: the end of a turn, whole turns, and the start of one. */
static void move_range(const Piece *body, int64_t stride, const int64_t *places, uintptr_t memory,
                       uintptr_t packed, int64_t offset, int64_t size, Direction direction)
{
    int64_t turn = offset ? offset / body->size : 0;
    offset -= turn * body->size;
    while (size > 0) {
        int64_t moved;
        if (offset == 0 && size >= body->size) {
            const int64_t turns = size / body->size;
            move_turns(body, stride, places, memory, packed, turn, turns, direction);
            moved = turns * body->size;
            turn += turns;
        } else {
            moved = size < body->size - offset ? size : body->size - offset;
            move_part(body, memory + (places ? places[turn] : turn * stride), packed, offset, moved,
                      direction);
            offset = 0;
            turn++;
        }
        packed += moved;
        size -= moved;
    }
}

static void move_part(const Piece *piece, uintptr_t memory, uintptr_t packed, int64_t offset, int64_t size,
                      Direction direction)
{
    const Loop *loop = piece->loop;
    memory += piece->shift;
    if (!loop) {
        move_block(memory + offset, packed, (size_t)size, direction);
        return;
    }
    if (loop->kind != LOOP_LIST) {
        move_range(&loop->body, loop->stride, loop->places, memory, packed, offset, size, direction);
        return;
    }
    const int64_t first = loop_find(loop, offset);
    offset -= loop->places[first];
    for (const Piece *part = &loop->pieces[first]; size > 0; part++, offset = 0) {
        const int64_t moved = size < part->size - offset ? size : part->size - offset;
        if (moved == part->size)
            move_whole(part, memory, packed, direction);
        else
            move_part(part, memory, packed, offset, moved, direction);
        packed += moved;
        size -= moved;
    }
}

typedef struct {
    uintptr_t memory, packed;
    Direction direction;
} DeepMove;

static bool move_section(void *context, const Section *section)
{
    DeepMove *move = context;
    move_part(section->piece, move->memory + section->at, move->packed, section->offset, section->size,
              move->direction);
    move->packed += section->size;
    return true;
}

static NOINLINE void move_deep(const Piece *body, int64_t stride, const void *base, size_t offset,
                               size_t size, const void *packed, Direction direction)
{
    DeepMove move = {(uintptr_t)base, (uintptr_t)packed, direction};
    loop_visit_sections(body, stride, (int64_t)offset, (int64_t)size, move_section, &move);
}

/* One whole element is the usual message, and needs no division. */
static ALWAYS_INLINE void move_elements(const Piece *body, int64_t stride, const void *base, size_t offset,
                                        size_t size, const void *packed, Direction direction)
{
    if (UNLIKELY(piece_is_deep(body)))
        move_deep(body, stride, base, offset, size, packed, direction);
    else if (offset == 0 && (int64_t)size == body->size)
        move_whole(body, (uintptr_t)base, (uintptr_t)packed, direction);
    else
        move_range(body, stride, NULL, (uintptr_t)base, (uintptr_t)packed, (int64_t)offset, (int64_t)size,
                   direction);
}

void loop_pack(const Piece *body, int64_t stride, const void *base, size_t offset, size_t size, void *packed)
{
    move_elements(body, stride, base, offset, size, packed, PACK);
}

void loop_unpack(const Piece *body, int64_t stride, void *base, size_t offset, size_t size,
                 const void *packed)
{
    move_elements(body, stride, base, offset, size, packed, UNPACK);
}
