/* Making loops in their simplest form. All arithmetic on sizes and bounds is checked here, once, so that
 * walks need no checks. Any thread may enter. */
#include "src/datatype/loop.h"

#include "endpoints/base/memory.h"
#include "src/datatype/internal.h"

Piece piece_retain(Piece piece)
{
    if (piece.loop)
        atomic_fetch_add_explicit(&piece.loop->references, 1, memory_order_relaxed);
    return piece;
}

static void loop_drop(Loop *loop, Loop **unused)
{
    if (!loop || atomic_fetch_sub_explicit(&loop->references, 1, memory_order_acq_rel) != 1)
        return;
    loop->next_unused = *unused;
    *unused = loop;
}

void piece_release(Piece piece)
{
    Loop *unused = NULL;
    loop_drop(piece.loop, &unused);
    while (unused) {
        Loop *loop = unused;
        unused = loop->next_unused;
        int64_t count;
        const Piece *parts = loop_parts(loop, &count);
        for (int64_t i = 0; i < count; i++)
            loop_drop(parts[i].loop, &unused);
        free(loop);
    }
}

int64_t piece_elements(const Piece *piece)
{
    if (piece->loop)
        return piece->loop->elements;
    return piece->size ? piece->size / datatype_of_element(piece->element)->size : 0;
}

int64_t loop_find(const Loop *list, int64_t offset)
{
    int64_t low = 0, high = list->count;
    while (high - low > 1) {
        const int64_t middle = low + (high - low) / 2;
        if (list->places[middle] <= offset)
            low = middle;
        else
            high = middle;
    }
    return low;
}

static Loop *loop_new(LoopKind kind, int64_t count)
{
    const size_t places = kind == LOOP_STRIDED ? 0 : (size_t)count * sizeof(int64_t);
    const size_t pieces = kind == LOOP_LIST ? (size_t)count * sizeof(Piece) : 0;
    Loop *loop = memory_zeroed(1, sizeof *loop + places + pieces);
    if (!loop)
        return NULL;
    atomic_init(&loop->references, 1);
    loop->kind = kind;
    loop->count = count;
    loop->ascending = true;
    loop->places = places ? (int64_t *)(loop + 1) : NULL;
    loop->pieces = pieces ? (Piece *)((char *)(loop + 1) + places) : NULL;
    return loop;
}

/* The bytes that a piece would touch with that shift. Returns false if they are out of range. */
static bool bounds_at(const Piece *piece, int64_t shift, int64_t *low, int64_t *high)
{
    return !__builtin_add_overflow(shift, piece->loop ? piece->loop->low : 0, low) &&
           !__builtin_add_overflow(shift, piece->loop ? piece->loop->high : piece->size, high);
}

/* Counts `turns` of a piece, the last of them at `shift`, into the totals of the loop that `whole` holds. */
static bool loop_account(Piece *whole, const Piece *part, int64_t shift, int64_t turns)
{
    Loop *loop = whole->loop;
    int64_t low, high, size;
    if (!bounds_at(part, shift, &low, &high) || __builtin_mul_overflow(part->size, turns, &size) ||
        __builtin_add_overflow(whole->size, size, &whole->size))
        return false;
    if ((part->loop && !part->loop->ascending) || low < loop->high)
        loop->ascending = false;
    if (part->loop && part->loop->depth >= loop->depth)
        loop->depth = part->loop->depth + 1;
    if (part->element != whole->element)
        whole->element = ELEMENT_MIXED;
    loop->low = low < loop->low ? low : loop->low;
    loop->high = high > loop->high ? high : loop->high;
    loop->runs += piece_runs(part) * turns;
    loop->elements += piece_elements(part) * turns;
    return true;
}

/* Hands a new piece to the caller, or ends it if it is too large. */
static int piece_deliver(Piece piece, bool fits, Piece *result)
{
    int64_t low, high, span;
    if (fits && bounds_at(&piece, piece.shift, &low, &high) && !__builtin_sub_overflow(high, low, &span)) {
        *result = piece;
        return MPI_SUCCESS;
    }
    piece_release(piece);
    return error_too_large();
}

int loop_repeat(Piece body, int64_t count, int64_t stride, Piece *result)
{
    *result = (Piece){0};
    if (count == 0 || body.size == 0)
        return MPI_SUCCESS;
    if (count == 1)
        return piece_deliver(piece_retain(body), true, result);
    if (!body.loop && stride == body.size) {
        const bool fits = !__builtin_mul_overflow(body.size, count, &body.size);
        return piece_deliver(body, fits, result);
    }

    const Loop *inner = body.loop;
    int64_t period, turns;
    if (inner && inner->kind == LOOP_STRIDED &&
        !__builtin_mul_overflow(inner->count, inner->stride, &period) && period == stride &&
        !__builtin_mul_overflow(inner->count, count, &turns)) {
        Piece inner_body = inner->body;
        inner_body.shift = body.shift;
        return loop_repeat(inner_body, turns, inner->stride, result);
    }

    Loop *loop = loop_new(LOOP_STRIDED, count);
    if (!loop)
        return error_no_memory();
    Piece whole = {body.shift, 0, loop, body.element};
    loop->stride = stride;
    loop->body = piece_retain(body);
    loop->body.shift = 0;
    int64_t last;
    const bool fits = !__builtin_mul_overflow(count - 1, stride, &last) &&
                      loop_account(&whole, &body, 0, 1) && loop_account(&whole, &body, stride, 1) &&
                      (count == 2 || loop_account(&whole, &body, last, count - 2));
    return piece_deliver(whole, fits, result);
}

static bool pieces_alike(const Piece *pieces, int64_t count)
{
    for (int64_t i = 1; i < count; i++)
        if (pieces[i].loop != pieces->loop || pieces[i].size != pieces->size ||
            pieces[i].element != pieces->element)
            return false;
    return true;
}

static bool pieces_evenly_spaced(const Piece *pieces, int64_t count, int64_t *stride)
{
    for (int64_t i = 1; i < count; i++) {
        int64_t step;
        if (__builtin_sub_overflow(pieces[i].shift, pieces[i - 1].shift, &step) || (i > 1 && step != *stride))
            return false;
        *stride = step;
    }
    return true;
}

/* Whether `next` is a run that carries on where the run `piece` ends. */
static bool piece_continues(const Piece *piece, const Piece *next)
{
    int64_t end, size;
    return !piece->loop && !next->loop && piece->element == next->element &&
           !__builtin_add_overflow(piece->shift, piece->size, &end) && end == next->shift &&
           !__builtin_add_overflow(piece->size, next->size, &size);
}

/* Joins runs that touch, and returns how many pieces are left. Equal runs of which few touch stay as they
 * are, since one size for all makes the smaller and faster loop. */
static int64_t pieces_merge(Piece *pieces, int64_t count)
{
    int64_t apart = 1;
    for (int64_t i = 1; i < count; i++)
        apart += !piece_continues(&pieces[i - 1], &pieces[i]);
    if (apart > 4 && apart > count / 4 && pieces_alike(pieces, count))
        return count;
    int64_t last = 0;
    for (int64_t i = 1; i < count; i++) {
        if (piece_continues(&pieces[last], &pieces[i]))
            pieces[last].size += pieces[i].size;
        else
            pieces[++last] = pieces[i];
    }
    return last + 1;
}

/* There is at least one piece, and none is empty. */
static int loop_enumerate(const Piece *pieces, int64_t count, Piece *result)
{
    const bool alike = pieces_alike(pieces, count);
    int64_t stride = 0;
    if (alike && pieces_evenly_spaced(pieces, count, &stride))
        return loop_repeat(*pieces, count, stride, result);

    Loop *loop = loop_new(alike ? LOOP_INDEXED : LOOP_LIST, count);
    if (!loop)
        return error_no_memory();
    Piece whole = {pieces->shift, 0, loop, pieces->element};
    if (alike) {
        loop->body = piece_retain(*pieces);
        loop->body.shift = 0;
    }
    bool fits = true;
    for (int64_t i = 0; i < count && fits; i++) {
        Piece part = pieces[i];
        fits = !__builtin_sub_overflow(part.shift, whole.shift, &part.shift);
        loop->places[i] = alike ? part.shift : whole.size;
        if (!alike)
            loop->pieces[i] = piece_retain(part);
        fits = fits && loop_account(&whole, &part, part.shift, 1);
    }
    return piece_deliver(whole, fits, result);
}

int loop_list(Piece *pieces, int64_t count, Piece *result)
{
    *result = (Piece){0};
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++)
        if (pieces[i].size)
            pieces[kept++] = pieces[i];
    return kept ? loop_enumerate(pieces, pieces_merge(pieces, kept), result) : MPI_SUCCESS;
}
