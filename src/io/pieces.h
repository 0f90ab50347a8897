/* A walk over the pieces of a file that an access touches, with the memory of each. A copy of a walk goes on
 * from the same place by itself. */
#pragma once

#include "src/io/view.h"

typedef struct {
    int64_t offset, size;
    char *data;
} FilePiece;

typedef struct {
    FileRange range; /* holds them all */
    enum { PIECES_ONE, PIECES_OF_VIEW, PIECES_MARKED } kind;
    char *data;        /* of the next byte to look at */
    int64_t offset;    /* of that byte; for a view, its displacement */
    const char *marks; /* for PIECES_MARKED, from that byte on */
    RunCursor runs;    /* for PIECES_OF_VIEW */
} Pieces;

/* `size` bytes of a view from `position`, which are packed in `data`. `size` is not 0. */
void pieces_of_view(Pieces *pieces, const View *view, int64_t position, int64_t size, char *data);

/* The bytes of `range` whose mark is true. `data` and `marks` each have a byte for every byte of it. */
void pieces_marked(Pieces *pieces, FileRange range, char *data, const char *marks);

bool pieces_next(Pieces *pieces, FilePiece *piece);
