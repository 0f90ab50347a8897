/* File views. A "position" counts the bytes that a view shows, as they are stored, and an "offset" counts
 * bytes of the file. A view changes only in MPI_File_set_view, so accesses read it with no lock. */
#pragma once

#include "src/io/representation.h"
#include "src/io/storage.h"

typedef struct {
    int64_t displacement;
    Datatype *etype, *filetype; /* as the user gave them */
    const Representation *representation;
    Datatype *tile;     /* the filetype as it lies in the file */
    int64_t etype_size; /* in the file */
    bool ascending;     /* offsets never fall as positions rise; false if the view overlaps itself */
} View;

/* All of the file, as bytes. */
View view_default(void);
void view_clear(View *view);

/* MPI_ERR_ARG unless `size` bytes from `position` have offsets that a file can have. The functions below take
 * only such positions. */
int view_check_reach(const View *view, int64_t position, int64_t size);

/* The position of a number of etypes, checked. */
int view_position(const View *view, MPI_Offset etypes, int64_t *position);

/* The average size of the pieces between its holes, at least 1. */
int64_t view_mean_piece(const View *view);

/* Whether it has holes, and the pieces between them average less than `size` bytes. */
bool view_has_pieces_below(const View *view, int64_t size);

int64_t view_offset(const View *view, int64_t position);

/* Holds all of `size` bytes from `position`; `size` is not 0. Tight if the view is ascending. */
FileRange view_range(const View *view, int64_t position, int64_t size);

/* The first position in [first, last) whose offset is at least `offset`, or else `last`. It bisects. */
int64_t view_search(const View *view, int64_t first, int64_t last, int64_t offset);

/* The position of the first etype that has no byte in a file of that size. */
int view_end(const View *view, int64_t file_size, int64_t *position);
