/* The pieces of an independent access come from its view, and those of an aggregator from its window. */
#include "src/io/pieces.h"

void pieces_of_view(Pieces *pieces, const View *view, int64_t position, int64_t size, char *data)
{
    pieces->data = data;
    if (view->tile->dense) {
        pieces->kind = PIECES_ONE;
        pieces->offset = view->displacement + view->tile->true_lb + position;
        pieces->range = (FileRange){pieces->offset, pieces->offset + size};
    } else {
        pieces->kind = PIECES_OF_VIEW;
        pieces->offset = view->displacement;
        pieces->range = view_range(view, position, size);
        datatype_runs_start(&pieces->runs, view->tile, position, size);
    }
}

void pieces_marked(Pieces *pieces, FileRange range, char *data, const char *marks)
{
    pieces->range = range;
    pieces->kind = PIECES_MARKED;
    pieces->data = data;
    pieces->offset = range.low;
    pieces->marks = marks;
}

/* Moves on to the next byte with that mark, or to the end. Returns how far that was. */
static int64_t skip_to(Pieces *pieces, bool mark)
{
    const int64_t left = pieces->range.high - pieces->offset;
    const char *found = memchr(pieces->marks, mark, left);
    const int64_t size = found ? found - pieces->marks : left;
    pieces->marks += size;
    pieces->data += size;
    pieces->offset += size;
    return size;
}

bool pieces_next(Pieces *pieces, FilePiece *piece)
{
    Run run;
    switch (pieces->kind) {
    case PIECES_ONE:
        *piece = (FilePiece){pieces->offset, pieces->range.high - pieces->offset, pieces->data};
        pieces->offset = pieces->range.high;
        return piece->size > 0;
    case PIECES_MARKED:
        skip_to(pieces, true);
        *piece = (FilePiece){pieces->offset, 0, pieces->data};
        piece->size = skip_to(pieces, false);
        return piece->size > 0;
    case PIECES_OF_VIEW:
        if (!datatype_runs_next(&pieces->runs, &run))
            return false;
        *piece = (FilePiece){pieces->offset + run.displacement, run.size, pieces->data};
        pieces->data += run.size;
        return true;
    }
    return false;
}
