/* Two walks go over the pieces: a scout finds where a cluster ends, and the caller's moves its data. */
#include "src/io/sieve.h"

#include "endpoints/base/memory.h"
#include "src/core/settings.h"

/* Pieces that one system call can move. It starts and ends with a piece, so writing it makes the file no
 * longer than writing them does. */
typedef struct {
    FileRange range;
    int64_t count, size; /* of the pieces */
} Cluster;

typedef struct {
    Sieve sieve;
    Pieces pieces;
    FilePiece next; /* the first of the next cluster */
    bool more;
    char *buffer; /* for any cluster's range; made on need */
} Scout;

static Sieve sieve_by_hint(HintSwitch hint, int64_t span, int64_t piece)
{
    if (hint == HINT_DISABLE)
        return (Sieve){0};
    return hint == HINT_ENABLE ? (Sieve){span, span, span} : (Sieve){span, setting_io_hole_bytes, piece};
}

Sieve sieve_for_reads(const Hints *hints)
{
    const int64_t span = hints->read.sieve_size;
    return sieve_by_hint(hints->read.sieve, span, span);
}

/* A write also reads its pieces, so a long one costs as much to pass over as a long hole. */
Sieve sieve_for_writes(const Hints *hints, int64_t span)
{
    return sieve_by_hint(hints->write.sieve, span, setting_io_hole_bytes);
}

static void scout_start(Scout *scout, Sieve sieve, const Pieces *pieces)
{
    scout->sieve = sieve;
    scout->pieces = *pieces;
    scout->more = pieces_next(&scout->pieces, &scout->next);
    scout->buffer = NULL;
}

static bool joins(Sieve sieve, const Cluster *cluster, FilePiece piece)
{
    const int64_t hole = piece.offset - cluster->range.high;
    return hole >= 0 && hole <= sieve.hole && piece.size <= sieve.piece &&
           cluster->size <= cluster->count * sieve.piece &&
           piece.offset + piece.size - cluster->range.low <= sieve.span;
}

/* Stops early once the cluster has `most` pieces. */
static bool scout_next(Scout *scout, Cluster *cluster, int64_t most)
{
    if (!scout->more)
        return false;
    *cluster = (Cluster){.range.low = scout->next.offset};
    do {
        cluster->range.high = scout->next.offset + scout->next.size;
        cluster->size += scout->next.size;
        cluster->count++;
        scout->more = pieces_next(&scout->pieces, &scout->next);
    } while (scout->more && cluster->count < most && joins(scout->sieve, cluster, scout->next));
    return true;
}

/* NULL if the pieces of the cluster are to be moved one by one. */
static char *buffer_for(Scout *scout, const Cluster *cluster)
{
    const FileRange all = scout->pieces.range;
    if (cluster->count == 1)
        return NULL;
    if (!scout->buffer)
        scout->buffer = memory_alloc(size_min(scout->sieve.span, all.high - all.low));
    return scout->buffer;
}

bool sieve_joins_any(Sieve sieve, const Pieces *pieces)
{
    Scout scout;
    scout_start(&scout, sieve, pieces);
    for (Cluster cluster; sieve.span > 0 && scout_next(&scout, &cluster, 2);)
        if (cluster.count > 1)
            return true;
    return false;
}

static int read_apart(int descriptor, Pieces *pieces, int64_t count, int64_t *moved)
{
    for (FilePiece piece; count-- > 0 && pieces_next(pieces, &piece);) {
        const int64_t wanted = *moved + piece.size;
        const int number = storage_read(descriptor, piece.data, piece.size, piece.offset, moved);
        if (*moved < wanted)
            return number;
    }
    return 0;
}

static int read_joined(int descriptor, Pieces *pieces, const Cluster *cluster, char *buffer, int64_t *moved)
{
    const int64_t low = cluster->range.low;
    int64_t end = low;
    const int number = storage_read(descriptor, buffer, cluster->range.high - low, low, &end);
    FilePiece piece;
    for (int64_t i = 0; i < cluster->count && pieces_next(pieces, &piece) && piece.offset < end; i++) {
        const size_t size = size_min(piece.size, end - piece.offset);
        bytes_copy(piece.data, buffer + (piece.offset - low), size);
        *moved += (int64_t)size;
    }
    return number;
}

int sieve_read(Sieve sieve, int descriptor, Pieces *pieces, int64_t *moved)
{
    if (sieve.span == 0 || pieces->kind == PIECES_ONE)
        return read_apart(descriptor, pieces, INT64_MAX, moved);
    Scout scout;
    scout_start(&scout, sieve, pieces);
    int number = 0;
    int64_t wanted = *moved;
    for (Cluster cluster; *moved == wanted && scout_next(&scout, &cluster, INT64_MAX);) {
        char *buffer = buffer_for(&scout, &cluster);
        wanted += cluster.size;
        number = buffer ? read_joined(descriptor, pieces, &cluster, buffer, moved)
                        : read_apart(descriptor, pieces, cluster.count, moved);
    }
    free(scout.buffer);
    return number;
}

static int write_apart(int descriptor, Pieces *pieces, int64_t count, int64_t size_limit, int64_t *moved)
{
    int number = 0;
    for (FilePiece piece; !number && count-- > 0 && pieces_next(pieces, &piece);)
        number = storage_write(descriptor, piece.data, piece.size, piece.offset, size_limit, moved);
    return number;
}

/* Returns whether all of it was written. If not, the walk is back at the start of the cluster. */
static bool write_joined(int descriptor, Pieces *pieces, const Cluster *cluster, char *buffer,
                         int64_t size_limit)
{
    const int64_t low = cluster->range.low, span = cluster->range.high - low;
    int64_t got = 0, put = 0;
    if (storage_read(descriptor, buffer, span, low, &got) != 0)
        return false;
    memset(buffer + got, 0, span - got); /* as holes past the end of the file will read */
    Pieces walk = *pieces;
    FilePiece piece;
    for (int64_t i = 0; i < cluster->count && pieces_next(&walk, &piece); i++)
        bytes_copy(buffer + (piece.offset - low), piece.data, piece.size);
    if (storage_write(descriptor, buffer, span, low, size_limit, &put) != 0)
        return false;
    *pieces = walk;
    return true;
}

int sieve_write(Sieve sieve, int descriptor, Pieces *pieces, int64_t *moved)
{
    const int64_t size_limit = storage_size_limit(descriptor);
    if (sieve.span == 0)
        return write_apart(descriptor, pieces, INT64_MAX, size_limit, moved);
    Scout scout;
    scout_start(&scout, sieve, pieces);
    int number = 0;
    for (Cluster cluster; !number && scout_next(&scout, &cluster, INT64_MAX);) {
        /* A cluster that fails is written again by pieces. They tell how much fits, and why no more does. */
        char *buffer = cluster.range.high <= size_limit ? buffer_for(&scout, &cluster) : NULL;
        if (buffer && write_joined(descriptor, pieces, &cluster, buffer, size_limit))
            *moved += cluster.size;
        else
            number = write_apart(descriptor, pieces, cluster.count, size_limit, moved);
    }
    free(scout.buffer);
    return number;
}
