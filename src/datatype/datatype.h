/* Datatypes. A type does not change once it is committed, so any thread may call anything here, and with
 * locks held unless a comment says otherwise. Functions that return int return an MPI error code, unraised.
 *
 * A "packed offset" counts the data bytes of consecutive elements, as many as it reaches. A call pins its
 * types. Keep one past the end of the call by pinning it in a request, or with object_retain and
 * object_release. */
#pragma once

#include "endpoints/base/buffer.h"
#include "src/core/api.h"
#include "src/core/callback.h"
#include "src/datatype/loop.h"

/* How a basic type is stored. */
typedef enum {
    NUMBER_NONE,
    NUMBER_INT8,
    NUMBER_INT16,
    NUMBER_INT32,
    NUMBER_INT64,
    NUMBER_INT128,
    NUMBER_UINT8,
    NUMBER_UINT16,
    NUMBER_UINT32,
    NUMBER_UINT64,
    NUMBER_HALF,
    NUMBER_FLOAT,
    NUMBER_DOUBLE,
    NUMBER_EXTENDED,
    NUMBER_QUAD,
    NUMBER_BFLOAT,
    NUMBER_KINDS
} Number;

/* The standard's groups of predefined types, which decide the operations that they take. */
typedef enum {
    FAMILY_NONE, /* derived types, MPI_PACKED and MPI_WCHAR */
    FAMILY_C_INTEGER,
    FAMILY_INTEGER, /* Fortran's, and MPI_AINT, MPI_OFFSET and MPI_COUNT */
    FAMILY_REAL,
    FAMILY_COMPLEX,
    FAMILY_LOGICAL,
    FAMILY_BYTE,
    FAMILY_PAIR
} Family;

typedef struct Datatype {
    Object object;

    /* Fixed once committed. */
    int64_t size, extent, lb, true_lb, true_extent;
    bool committed;
    bool dense;    /* any number of elements are one run of bytes, in order, from true_lb */
    Layout layout; /* packs consecutive elements, as many as the offsets reach */

    /* The one predefined type that all its data has, or NULL if there are several or none. A predefined type
     * names itself. A pair type counts as one here, and its size may be less than its extent. */
    struct Datatype *basic;
    bool predefined; /* also the unnamed ones of MPI_Type_create_f90_* */
    Family family;
    Number number, index_number; /* of a predefined type; the second for a pair */
    int64_t external_size;       /* in external32 */

    /* The rest is this chapter's. */
    bool marked; /* its bounds were set, not derived from its data */
    int alignment;
    int64_t nesting; /* how many constructors deep it is */
    Piece typed;     /* each run has one element type */
    Piece plain;     /* neighbouring runs are joined whatever their types */
    struct Recipe *recipe;
    struct Flattened *_Atomic flattened;
    struct Labels *_Atomic labels; /* its name and attributes, once it has any */
    _Atomic int handles;           /* that the user holds */
} Datatype;

/* MPI_ERR_TYPE for a bad handle; the second also for a type that is not committed. `argument` names it in
 * the message. They set *type to NULL then. */
int datatype_check(MPI_Datatype handle, const char *argument, Datatype **type);
int datatype_check_committed(MPI_Datatype handle, const char *argument, Datatype **type);

/* MPI_ERR_COUNT if `count` is negative, or if the size or span of so many elements overflows. */
int datatype_check_count(const Datatype *type, MPI_Count count);

/* For a handle known to be predefined: datatype_predefined(MPI_BYTE). */
static inline Datatype *datatype_predefined(MPI_Datatype handle)
{
    return (Datatype *)predefined_objects[(uintptr_t)handle];
}

extern uint8_t datatype_plain_sizes[PREDEFINED_HANDLES];

/* The size of a predefined type whose elements are one run of bytes; 0 for any other handle. */
static ALWAYS_INLINE size_t datatype_plain_size(MPI_Datatype handle)
{
    return LIKELY((uintptr_t)handle < PREDEFINED_HANDLES) ? datatype_plain_sizes[(uintptr_t)handle] : 0;
}

static inline MPI_Datatype datatype_handle(const Datatype *type)
{
    return (MPI_Datatype)object_handle(&type->object);
}

/* A handle that the user must free unless the type is predefined, as MPI_File_get_view returns. */
MPI_Datatype datatype_share(Datatype *type);

/* MPI_Type_set_attr and _get_attr for any language. These raise their errors. Call with no lock held. */
int datatype_attribute_set(MPI_Datatype datatype, int keyval, AttributeValue value, const char *function);
int datatype_attribute_get(MPI_Datatype datatype, int keyval, AttributeKind wanted, void *value, int *flag,
                           const char *function);

/* For messages: "MPI_INT", or "a derived datatype". */
const char *datatype_label(const Datatype *type);

/* The bytes of `count` elements at `base`, with no checks. */
static ALWAYS_INLINE Buffer datatype_buffer(const void *base, int64_t count, const Datatype *type)
{
    const size_t size = (size_t)(count * type->size);
    if (LIKELY(type->dense) || (count <= 1 && !type->plain.loop))
        return (Buffer){(void *)((uintptr_t)base + (uintptr_t)type->true_lb), size, NULL};
    return (Buffer){(void *)base, size, &type->layout};
}

/* MPI_ERR_TYPE if the buffer is noncontiguous, and a message of that size ends inside a basic element. */
int datatype_check_received(const Buffer *buffer, size_t size);

/* Copies the first `size` packed bytes of `from` into `to`. Both have that many, and they do not overlap. */
void datatype_copy(const Buffer *to, const Buffer *from, size_t size);

/* The same between any packed offsets. */
void datatype_copy_part(const Buffer *to, size_t to_offset, const Buffer *from, size_t from_offset,
                        size_t size);

/* `count` elements at `base` touch only [base + low, base + low + size). For scratch space, allocate `size`
 * bytes and use (block - low) as the base. The count has passed datatype_check_count. */
typedef struct {
    int64_t low, size;
} Span;

Span datatype_span(const Datatype *type, int64_t count);

/* The same widened to whole extents and to the type's alignment, for memory that a user's operation sees: it
 * may assign whole structures, padding and all. */
Span datatype_scratch_span(const Datatype *type, int64_t count);

/* Contiguous runs in packed order. The start costs a logarithm of the description, whatever the offset.
 *
 *     RunCursor cursor;
 *     datatype_runs_start(&cursor, type, offset, size);
 *     for (Run run; datatype_runs_next(&cursor, &run);)
 *         use(base + run.displacement, run.size);
 *
 * Runs that touch are joined, and none is empty. */
typedef struct {
    int64_t displacement, size;
} Run;

typedef struct {
    const Datatype *type;
    int64_t offset, end; /* of what is not yet in `batch` */
    int next, count;
    Run batch[64];
} RunCursor;

void datatype_runs_start(RunCursor *cursor, const Datatype *type, int64_t offset, int64_t size);
bool datatype_runs_next(RunCursor *cursor, Run *run);

/* At most how many runs one element has. */
static inline int64_t datatype_run_count(const Datatype *type)
{
    return piece_runs(&type->plain);
}

/* The displacement of the byte at a packed offset. The type's size is not 0. */
int64_t datatype_displacement(const Datatype *type, int64_t offset);

/* Whether, within one element, no run starts before the end of the one before. */
static inline bool datatype_ascending(const Datatype *type)
{
    return !type->plain.loop || type->plain.loop->ascending;
}

/* Calls `visit` for each stretch of `count` adjacent basic elements in packed bytes [offset, offset + size),
 * which start and end between elements. A pair is two elements here. Stops at, and returns, an error. */
typedef int ElementVisitor(void *context, const Datatype *element, int64_t displacement, int64_t count);
int datatype_walk_elements(const Datatype *type, int64_t offset, int64_t size, ElementVisitor *visit,
                           void *context);

/* The number of whole basic elements in the first `bytes` packed bytes, and the bytes of the first `elements`
 * (-1 if that overflows). `bytes` ends between elements if the second gives it back. */
int64_t datatype_elements_in(const Datatype *type, int64_t bytes);
int64_t datatype_bytes_of(const Datatype *type, int64_t elements);

/* Converts packed bytes [offset, offset + size) of the elements at `base`, which start and end between basic
 * elements, to or from external32. They return the number of external bytes. */
int64_t datatype_pack_external(const Datatype *type, const void *base, int64_t offset, int64_t size,
                               void *external);
int64_t datatype_unpack_external(const Datatype *type, void *base, int64_t offset, int64_t size,
                                 const void *external);

/* A committed type that lies in a file as `type` does in a data representation: `extent_of` gives the size
 * there of each basic type, or is NULL for external32. Displacements in elements scale, and those in bytes do
 * not. Its data is MPI_BYTE. End it with object_release. Call with no lock held. */
typedef int ElementExtent(void *context, const Datatype *element, int64_t *extent);
int datatype_in_representation(const Datatype *type, ElementExtent *extent_of, void *context,
                               Datatype **result);

/* A description of the type's runs and extent for another process. Most types make it once and keep it. Pass
 * `bytes`, or NULL, to datatype_flatten_end after use. */
int datatype_flatten(Datatype *type, const void **bytes, size_t *size);
void datatype_flatten_end(const Datatype *type, const void *bytes);

/* Rebuilds a committed type of MPI_BYTE data from bytes that need not be aligned or trusted: MPI_ERR_TYPE if
 * they describe none. Its size and bounds are computed here, so datatype_check_count and datatype_span bound
 * what it touches. It has no handle, and ends through datatype_discard, which may be called with locks held.
 */
int datatype_unflatten(const void *bytes, size_t size, Datatype **type);
void datatype_discard(Datatype *type);

/* Whether `count` elements at `offset` bytes from address 0 mean a null pointer, and not MPI_BOTTOM. */
bool datatype_lies_at_null(const Datatype *type, int64_t count, int64_t offset);

/* The count to check a buffer with: one that goes to or comes from MPI_PROC_NULL may be NULL. */
static ALWAYS_INLINE MPI_Count datatype_count_with_peer(const void *base, MPI_Count count, int rank)
{
    return UNLIKELY(rank == MPI_PROC_NULL && !base && count > 0) ? 0 : count;
}

/* The rest of datatype_check_buffer: errors, derived types that are not dense, and MPI_BOTTOM. */
int datatype_check_buffer_slow(const void *base, MPI_Count count, MPI_Datatype handle, Datatype **type,
                               Buffer *buffer);

/* Checks the (buffer, count, datatype) of a call, and describes those bytes. */
static ALWAYS_INLINE int datatype_check_buffer(const void *base, MPI_Count count, MPI_Datatype handle,
                                               Datatype **type, Buffer *buffer)
{
    Datatype *found = object_from(handle, OBJECT_DATATYPE);
    int64_t size;
    if (LIKELY(found && found->committed && found->dense && count >= 0 && (uintptr_t)base > 1 &&
               !__builtin_mul_overflow(count, found->size, &size))) {
        *type = found;
        *buffer = (Buffer){(void *)((uintptr_t)base + (uintptr_t)found->true_lb), (size_t)size, NULL};
        return MPI_SUCCESS;
    }
    /* Copies, so that the caller's variables can stay in registers. */
    Datatype *slow_type = NULL;
    Buffer slow_buffer = {0};
    const int error = datatype_check_buffer_slow(base, count, handle, &slow_type, &slow_buffer);
    *type = slow_type;
    *buffer = slow_buffer;
    return error;
}
