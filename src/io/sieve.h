/* Data sieving: pieces that lie close together are moved by one system call over their whole span.
 *
 * Reads and writes add the bytes of the pieces that they moved to *moved, also when they fail, and return 0
 * or an errno value. Any thread may call them. Without memory they move one piece at a time. */
#pragma once

#include "src/io/hints.h"
#include "src/io/pieces.h"

/* Which pieces are joined. Zeroed, it joins none. */
typedef struct {
    int64_t span;        /* the most that one system call moves */
    int64_t hole, piece; /* the largest of each */
} Sieve;

Sieve sieve_for_reads(const Hints *hints);
Sieve sieve_for_writes(const Hints *hints, int64_t span);

/* Whether any of the pieces would be joined. */
bool sieve_joins_any(Sieve sieve, const Pieces *pieces);

/* It stops short only at the end of the file. */
int sieve_read(Sieve sieve, int descriptor, Pieces *pieces, int64_t *moved);

/* Reads the holes between joined pieces and writes them back. So the caller keeps all other writers out of
 * the range, as guard.h describes, unless the sieve is zeroed. */
int sieve_write(Sieve sieve, int descriptor, Pieces *pieces, int64_t *moved);
