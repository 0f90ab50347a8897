/* Visiting a type's runs and basic elements, and counting them. Any thread may enter. */
#include "src/datatype/internal.h"

typedef struct {
    RunVisitor *visit;
    void *context;
} Walk;

static bool walk_piece(const Walk *walk, const Piece *piece, int64_t at, int64_t offset, int64_t size);

static bool walk_turns(const Walk *walk, const Piece *body, int64_t stride, const int64_t *places, int64_t at,
                       int64_t offset, int64_t size)
{
    int64_t turn = offset / body->size;
    for (offset %= body->size; size > 0; turn++, offset = 0) {
        const int64_t part = size < body->size - offset ? size : body->size - offset;
        if (!walk_piece(walk, body, at + (places ? places[turn] : turn * stride), offset, part))
            return false;
        size -= part;
    }
    return true;
}

static bool walk_piece(const Walk *walk, const Piece *piece, int64_t at, int64_t offset, int64_t size)
{
    const Loop *loop = piece->loop;
    at += piece->shift;
    if (!loop)
        return walk->visit(walk->context, at + offset, size, piece->element);
    if (loop->kind != LOOP_LIST)
        return walk_turns(walk, &loop->body, loop->stride, loop->places, at, offset, size);
    const int64_t first = loop_find(loop, offset);
    offset -= loop->places[first];
    for (const Piece *item = &loop->pieces[first]; size > 0; item++, offset = 0) {
        const int64_t part = size < item->size - offset ? size : item->size - offset;
        if (!walk_piece(walk, item, at, offset, part))
            return false;
        size -= part;
    }
    return true;
}

/* Where a packed offset lies: a section with no size yet, and the end of the list that holds its piece. */
static Section section_find(const Piece *body, int64_t stride, int64_t offset, const Piece **end)
{
    Section section = {.piece = body, .at = offset / body->size * stride, .offset = offset % body->size};
    *end = body + 1;
    while (piece_is_deep(section.piece)) {
        const Loop *loop = section.piece->loop;
        section.at += section.piece->shift;
        if (loop->kind == LOOP_LIST) {
            const int64_t index = loop_find(loop, section.offset);
            section.piece = &loop->pieces[index];
            section.offset -= loop->places[index];
            *end = loop->pieces + loop->count;
        } else {
            const int64_t turn = section.offset / loop->body.size;
            section.piece = &loop->body;
            section.at += loop->places ? loop->places[turn] : turn * loop->stride;
            section.offset %= loop->body.size;
            *end = section.piece + 1;
        }
    }
    return section;
}

/* It seeks anew for each row of neighbours, and so needs no stack. */
bool loop_visit_sections(const Piece *body, int64_t stride, int64_t offset, int64_t size,
                         SectionVisitor *visit, void *context)
{
    while (size > 0) {
        const Piece *end;
        Section section = section_find(body, stride, offset, &end);
        for (; size > 0 && section.piece < end && !piece_is_deep(section.piece); section.piece++) {
            section.size = (int64_t)size_min((size_t)size, (size_t)(section.piece->size - section.offset));
            if (!visit(context, &section))
                return false;
            offset += section.size;
            size -= section.size;
            section.offset = 0;
        }
    }
    return true;
}

static bool walk_section(void *walk, const Section *section)
{
    return walk_piece(walk, section->piece, section->at, section->offset, section->size);
}

bool loop_visit(const Piece *body, int64_t stride, int64_t offset, int64_t size, RunVisitor *visit,
                void *context)
{
    if (size <= 0 || body->size == 0)
        return true;
    if (!body->loop && stride == body->size)
        return visit(context, body->shift + offset, size, body->element);
    Walk walk = {visit, context};
    if (piece_is_deep(body))
        return loop_visit_sections(body, stride, offset, size, walk_section, &walk);
    return walk_turns(&walk, body, stride, NULL, 0, offset, size);
}

void datatype_runs_start(RunCursor *cursor, const Datatype *type, int64_t offset, int64_t size)
{
    cursor->type = type;
    cursor->offset = offset;
    cursor->end = offset + size;
    cursor->next = cursor->count = 0;
}

static bool add_to_batch(void *context, int64_t displacement, int64_t size, UNUSED ElementId element)
{
    RunCursor *cursor = context;
    Run *last = cursor->count ? &cursor->batch[cursor->count - 1] : NULL;
    if (last && last->displacement + last->size == displacement)
        last->size += size;
    else if (cursor->count < (int)COUNT_OF(cursor->batch))
        cursor->batch[cursor->count++] = (Run){displacement, size};
    else
        return false;
    cursor->offset += size;
    return true;
}

/* Seeking anew for each batch spares the cursor a stack as deep as the deepest type. */
bool datatype_runs_next(RunCursor *cursor, Run *run)
{
    if (cursor->next == cursor->count) {
        cursor->next = cursor->count = 0;
        loop_visit(&cursor->type->plain, cursor->type->extent, cursor->offset, cursor->end - cursor->offset,
                   add_to_batch, cursor);
        if (cursor->count == 0)
            return false;
    }
    *run = cursor->batch[cursor->next++];
    return true;
}

static bool note_displacement(void *context, int64_t displacement, UNUSED int64_t size,
                              UNUSED ElementId element)
{
    *(int64_t *)context = displacement;
    return false;
}

int64_t datatype_displacement(const Datatype *type, int64_t offset)
{
    int64_t displacement = 0;
    loop_visit(&type->plain, type->extent, offset, 1, note_displacement, &displacement);
    return displacement;
}

typedef struct {
    ElementVisitor *visit;
    void *context;
    int error;
} ElementWalk;

static bool visit_elements(void *context, int64_t displacement, int64_t size, ElementId id)
{
    ElementWalk *walk = context;
    const Datatype *element = datatype_of_element(id);
    walk->error = walk->visit(walk->context, element, displacement, size / element->size);
    return !walk->error;
}

int datatype_walk_elements(const Datatype *type, int64_t offset, int64_t size, ElementVisitor *visit,
                           void *context)
{
    ElementWalk walk = {visit, context, MPI_SUCCESS};
    loop_visit(&type->typed, type->extent, offset, size, visit_elements, &walk);
    return walk.error;
}

/* A length of packed data, measured both ways. */
typedef struct {
    int64_t bytes, elements;
} Length;

/* The longest run of whole elements, from the start of `piece` repeated, that is within both limits. */
static Length length_within(const Piece *piece, Length limit)
{
    Length done = {0};
    for (;;) {
        const Loop *loop = piece->loop;
        const Length unit = loop ? (Length){piece->size, loop->elements}
                                 : (Length){datatype_of_element(piece->element)->size, 1};
        const int64_t by_bytes = (limit.bytes - done.bytes) / unit.bytes;
        const int64_t by_elements = (limit.elements - done.elements) / unit.elements;
        const int64_t turns = by_bytes < by_elements ? by_bytes : by_elements;
        done.bytes += turns * unit.bytes;
        done.elements += turns * unit.elements;
        if (!loop || done.bytes == limit.bytes || done.elements == limit.elements)
            return done;

        piece = loop->kind == LOOP_LIST ? loop->pieces : &loop->body;
        while (loop->kind == LOOP_LIST && piece->size <= limit.bytes - done.bytes &&
               piece_elements(piece) <= limit.elements - done.elements) {
            done.bytes += piece->size;
            done.elements += piece_elements(piece++);
        }
    }
}

int64_t datatype_elements_in(const Datatype *type, int64_t bytes)
{
    return type->size ? length_within(&type->typed, (Length){bytes, INT64_MAX}).elements : 0;
}

int64_t datatype_bytes_of(const Datatype *type, int64_t elements)
{
    if (type->size == 0)
        return 0;
    const Length length = length_within(&type->typed, (Length){INT64_MAX, elements});
    return length.elements == elements ? length.bytes : -1;
}
