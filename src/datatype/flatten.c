/* A type's loops as bytes for another process, and back. Any thread may enter.
 *
 * The form is 64-bit words in the sender's byte order: the extent, the number of loops, each loop after those
 * that it uses, and last the type's own piece. A loop is its kind and count, and then a stride and a body, a
 * body and places, or pieces. A piece is a shift and a word that is the size of a run, or the complement of a
 * loop's number. A loop that is used twice is written once. The reader passes all of it through loop.h, so
 * sizes, bounds and depth are worked out again and never believed. */
#include "endpoints/base/map.h"
#include "endpoints/base/memory.h"
#include "src/datatype/internal.h"

/* A type holds all those that it was made from. If each kept its description, a chain of N would take N^2
 * bytes, so types that nest deeper than this keep none. */
enum { KEPT_NESTING_MAX = 16 };

typedef struct Flattened {
    size_t count;
    int64_t words[];
} Flattened;

/* Run twice: first with no room, to count the words. */
typedef struct {
    int64_t *words;
    size_t count;
    Map numbers; /* from a loop's address to its number plus one */
} Writer;

static void write_word(Writer *writer, int64_t word)
{
    if (writer->words)
        writer->words[writer->count] = word;
    writer->count++;
}

static void write_piece(Writer *writer, const Piece *piece)
{
    write_word(writer, piece->shift);
    write_word(writer,
               piece->loop ? -(int64_t)map_find(&writer->numbers, (uintptr_t)piece->loop) : piece->size);
}

/* The loops that it uses have been written. */
static bool write_loop(Writer *writer, const Loop *loop)
{
    int64_t piece_count;
    const Piece *pieces = loop_parts(loop, &piece_count);
    write_word(writer, loop->kind);
    write_word(writer, loop->count);
    if (loop->kind == LOOP_STRIDED)
        write_word(writer, loop->stride);
    for (int64_t i = 0; i < piece_count; i++)
        write_piece(writer, &pieces[i]);
    for (int64_t i = 0; loop->kind == LOOP_INDEXED && i < loop->count; i++)
        write_word(writer, loop->places[i]);
    return map_put(&writer->numbers, (uintptr_t)loop, (void *)((uintptr_t)writer->numbers.count + 1));
}

/* A loop, and how many of its pieces have been looked at. */
typedef struct {
    const Loop *loop;
    int64_t seen;
} Frame;

static bool write_loops(Writer *writer, const Loop *root)
{
    Frame *stack = memory_alloc(((size_t)root->depth + 1) * sizeof *stack);
    if (!stack)
        return false;
    stack[0] = (Frame){root, 0};
    bool written = true;
    for (int top = 0; top >= 0 && written;) {
        int64_t count;
        const Piece *pieces = loop_parts(stack[top].loop, &count);
        if (stack[top].seen == count) {
            written = write_loop(writer, stack[top--].loop);
            continue;
        }
        const Loop *inner = pieces[stack[top].seen++].loop;
        if (inner && !map_find(&writer->numbers, (uintptr_t)inner))
            stack[++top] = (Frame){inner, 0};
    }
    free(stack);
    return written;
}

/* Returns the number of words, or 0 without memory. */
static size_t write_type(const Datatype *type, int64_t *words)
{
    Writer writer = {.words = words, .count = 2};
    const bool written = !type->plain.loop || write_loops(&writer, type->plain.loop);
    write_piece(&writer, &type->plain);
    if (words) {
        words[0] = type->extent;
        words[1] = writer.numbers.count;
    }
    map_clear(&writer.numbers);
    return written ? writer.count : 0;
}

int datatype_flatten(Datatype *type, const void **bytes, size_t *size)
{
    Flattened *flattened = atomic_load_explicit(&type->flattened, memory_order_acquire);
    if (!flattened) {
        const size_t count = write_type(type, NULL);
        Flattened *made = count ? memory_alloc(sizeof *made + count * sizeof(int64_t)) : NULL;
        if (!made || !write_type(type, made->words)) {
            free(made);
            return error_no_memory();
        }
        made->count = count;
        if (type->nesting > KEPT_NESTING_MAX ||
            atomic_compare_exchange_strong(&type->flattened, &flattened, made))
            flattened = made;
        else
            free(made);
    }
    *bytes = flattened->words;
    *size = flattened->count * sizeof(int64_t);
    return MPI_SUCCESS;
}

void datatype_flatten_end(const Datatype *type, const void *bytes)
{
    if (bytes && type->nesting > KEPT_NESTING_MAX)
        free(CONTAINER_OF(bytes, Flattened, words));
}

typedef struct {
    const char *next;
    int64_t left; /* words */
    bool bad;
    Piece *loops;
    int64_t loop_count;
} Reader;

#define error_malformed() \
    error_new(MPI_ERR_TYPE, "a datatype's description from another process is malformed")

static int64_t read_word(Reader *reader)
{
    int64_t word = 0;
    if (reader->left == 0) {
        reader->bad = true;
        return word;
    }
    memcpy(&word, reader->next, sizeof word);
    reader->next += sizeof word;
    reader->left--;
    return word;
}

static Piece read_piece(Reader *reader)
{
    const int64_t shift = read_word(reader), what = read_word(reader);
    if (what >= 0)
        return (Piece){shift, what, NULL, ELEMENT_BYTE};
    Piece piece = ~what < reader->loop_count ? reader->loops[~what] : (Piece){0};
    reader->bad |= !piece.size || __builtin_add_overflow(piece.shift, shift, &piece.shift);
    return piece;
}

static int read_loop(Reader *reader, Piece *result)
{
    const int64_t kind = read_word(reader), count = read_word(reader);
    if (kind == LOOP_STRIDED) {
        const int64_t stride = read_word(reader);
        const Piece body = read_piece(reader);
        return reader->bad || count < 1 ? error_malformed() : loop_repeat(body, count, stride, result);
    }
    if ((kind != LOOP_INDEXED && kind != LOOP_LIST) || count < 1 || count > reader->left)
        return error_malformed();
    Piece *pieces = memory_alloc((size_t)count * sizeof *pieces);
    if (!pieces)
        return error_no_memory();
    const Piece body = kind == LOOP_INDEXED ? read_piece(reader) : (Piece){0};
    for (int64_t i = 0; i < count; i++) {
        pieces[i] = kind == LOOP_INDEXED ? body : read_piece(reader);
        if (kind == LOOP_INDEXED)
            reader->bad |= __builtin_add_overflow(body.shift, read_word(reader), &pieces[i].shift);
    }
    const int error = reader->bad ? error_malformed() : loop_join(pieces, count, result);
    free(pieces);
    return error;
}

static int read_type(Reader *reader, Datatype *type)
{
    type->extent = read_word(reader);
    const int64_t count = read_word(reader);
    if (count < 0 || count > reader->left)
        return error_malformed();
    if (count && !(reader->loops = memory_zeroed((size_t)count, sizeof *reader->loops)))
        return error_no_memory();
    int error = MPI_SUCCESS;
    for (; reader->loop_count < count && !error; reader->loop_count++)
        error = read_loop(reader, &reader->loops[reader->loop_count]);
    if (!error) {
        const Piece piece = read_piece(reader);
        error = reader->bad || reader->left ? error_malformed() : loop_repeat(piece, 1, 0, &type->plain);
    }
    for (int64_t i = 0; i < count; i++)
        piece_release(reader->loops[i]);
    free(reader->loops);
    return error && error_class_of(error) == MPI_ERR_COUNT ? error_malformed() : error;
}

int datatype_unflatten(const void *bytes, size_t size, Datatype **result)
{
    *result = NULL;
    Datatype *type = datatype_new();
    if (!type)
        return error_no_memory();
    Reader reader = {.next = bytes, .left = (int64_t)(size / sizeof(int64_t)), .bad = size % sizeof(int64_t)};
    const int error = read_type(&reader, type);
    if (error) {
        datatype_discard(type);
        return error;
    }
    type->typed = piece_retain(type->plain);
    type->basic = datatype_predefined(MPI_BYTE);
    type->external_size = type->plain.size;
    type->marked = type->committed = true;
    datatype_settle(type);
    *result = type;
    return MPI_SUCCESS;
}
