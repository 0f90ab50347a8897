/* Keeps chains of lists shallow. Any thread may enter.
 *
 * A type that grows by a piece at a time would be a list in a list in a list, and each seek would pass
 * through them all. So where a deep piece, the core, has most of a list's bytes, the list becomes a link: all
 * that comes before the core, the core, and all that comes after. A link of rank r stands for 2^r - 1 lists.
 * As in a skew-binary counter, a new link around two of equal rank takes in their sides and gets the next
 * rank, and any other has rank 1. The old links stay as they are, for the types that hold them.
 *
 * So a chain of N lists is about 2 log N deep, and each adds at most five loops. Every other step into a loop
 * at least halves the bytes. */
#include "src/datatype/internal.h"

/* Lists around a shallower piece stay as the program wrote them. */
enum { CORE_DEPTH_MIN = 6 };

enum { BEFORE, CORE, AFTER, LINK_PARTS };

/* The parts may be empty, but for the core. */
typedef struct {
    Piece parts[LINK_PARTS];
} Link;

/* The index of the core, or -1 if these should be a plain list. */
static int64_t core_find(const Piece *pieces, int64_t count)
{
    int64_t largest = 0, total = 0;
    for (int64_t i = 0; i < count; i++) {
        if (__builtin_add_overflow(total, pieces[i].size, &total))
            return -1;
        if (pieces[i].size > pieces[largest].size)
            largest = i;
    }
    if (total == 0)
        return -1;
    const Piece *core = &pieces[largest];
    const bool deep = core->loop && core->loop->depth >= CORE_DEPTH_MIN;
    return deep && core->size > total / 2 && core->size < total ? largest : -1;
}

/* Borrows the parts of a link, as its holder sees them. Returns false if they are out of range. */
static bool link_open(const Piece *piece, Link *link)
{
    const Loop *loop = piece->loop;
    *link = (Link){0};
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a rank says that the core is a loop */
    for (int64_t i = 0; i < loop->count; i++) {
        Piece *part = &link->parts[CORE - loop->core + i];
        *part = loop->pieces[i];
        if (__builtin_add_overflow(part->shift, piece->shift, &part->shift))
            return false;
    }
    return true;
}

static int link_close(Link link, int rank, Piece *result)
{
    const bool has_before = link.parts[BEFORE].size > 0;
    const int error = loop_list(link.parts, LINK_PARTS, result);
    if (!error && result->loop->kind == LOOP_LIST) {
        result->loop->rank = (uint8_t)rank;
        result->loop->core = has_before;
    }
    return error;
}

/* Makes a link of the pieces on each side of a core. It overwrites them. */
static int link_make(Piece *before, int64_t before_count, Piece core, Piece *after, int64_t after_count,
                     int rank, Piece *result)
{
    Link link = {.parts[CORE] = core};
    int error = loop_list(before, before_count, &link.parts[BEFORE]);
    if (!error)
        error = loop_list(after, after_count, &link.parts[AFTER]);
    if (!error)
        error = link_close(link, rank, result);
    piece_release(link.parts[BEFORE]);
    piece_release(link.parts[AFTER]);
    return error;
}

/* The rank of the link inside a link, or 0 if its core is none. */
static int inner_rank(const Loop *link)
{
    return link->pieces[link->core].loop->rank;
}

/* Makes one link of three that lie in each other. */
static int links_merge(const Piece *piece, int rank, Piece *result)
{
    Link outer, middle, inner;
    if (!link_open(piece, &outer) || !link_open(&outer.parts[CORE], &middle) ||
        !link_open(&middle.parts[CORE], &inner))
        return error_too_large();
    Piece before[] = {outer.parts[BEFORE], middle.parts[BEFORE], inner.parts[BEFORE]};
    Piece after[] = {inner.parts[AFTER], middle.parts[AFTER], outer.parts[AFTER]};
    return link_make(before, COUNT_OF(before), inner.parts[CORE], after, COUNT_OF(after), rank, result);
}

int loop_join(Piece *pieces, int64_t count, Piece *result)
{
    const int64_t index = core_find(pieces, count);
    if (index < 0)
        return loop_list(pieces, count, result);
    *result = (Piece){0};
    const Loop *core = pieces[index].loop;
    int error = link_make(pieces, index, pieces[index], pieces + index + 1, count - index - 1, 1, result);
    if (error || !core->rank || core->rank != inner_rank(core))
        return error;
    const Piece outer = *result;
    *result = (Piece){0};
    error = links_merge(&outer, core->rank + 1, result);
    piece_release(outer);
    return error;
}
