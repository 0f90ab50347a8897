#include "tests/arguments/calls.h"

#include <sys/mman.h>

enum { LOW_ADDRESS = 0x30000000, BLANK = -1 };

const char *const manner_names[MANNERS] = {"an ordinary buffer",
                                           "MPI_BOTTOM and a dense datatype",
                                           "MPI_BOTTOM and a strided datatype",
                                           "MPI_BOTTOM and absolute displacements",
                                           "NULL and no elements",
                                           "NULL, no elements and no datatype",
                                           "NULL and a datatype of size 0"};
MPI_Op user_sum;

static struct {
    int *memory;
    MPI_Datatype types[MANNERS], block_types[BLOCKS_MAX];
    NumbersRoom counts, displacements;
} areas[AREAS];
static MPI_Datatype hollow;

static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    MPI_Aint lower, extent, first, size;
    MPI_Type_get_extent(*type, &lower, &extent);
    MPI_Type_get_true_extent(*type, &first, &size);
    for (int i = 0; size && i < *count; i++)
        *(int *)((uintptr_t)inout + first + i * extent) += *(int *)((uintptr_t)in + first + i * extent);
}

static MPI_Datatype absolute_type(const int *memory, int stride)
{
    MPI_Aint address;
    MPI_Datatype one, spaced;
    MPI_Get_address(memory, &address);
    MPI_Type_create_hindexed_block(1, 1, &address, MPI_INT, &one);
    MPI_Type_create_resized(one, address, stride * (MPI_Aint)sizeof(int), &spaced);
    MPI_Type_free(&one);
    MPI_Type_commit(&spaced);
    return spaced;
}

void buffers_start(void)
{
    char *low = mmap((void *)LOW_ADDRESS, (size_t)AREAS * AREA_BYTES, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    CHECK(low == (void *)LOW_ADDRESS);
    MPI_Type_contiguous(0, MPI_INT, &hollow);
    MPI_Type_commit(&hollow);
    MPI_Op_create(add, true, &user_sum);
    for (size_t area = 0; area < AREAS; area++) {
        MPI_Datatype *types = areas[area].types;
        areas[area].memory = (int *)(low + area * AREA_BYTES);
        types[ORDINARY] = types[BOTTOM_DISPLACED] = types[NO_ELEMENTS] = MPI_INT;
        types[BOTTOM_DENSE] = absolute_type(areas[area].memory, 1);
        types[BOTTOM_STRIDED] = absolute_type(areas[area].memory, 2);
        types[NO_DATATYPE] = MPI_DATATYPE_NULL;
        types[HOLLOW_DATATYPE] = hollow;
    }
}

void buffers_finish(void)
{
    for (int area = 0; area < AREAS; area++) {
        MPI_Type_free(&areas[area].types[BOTTOM_DENSE]);
        MPI_Type_free(&areas[area].types[BOTTOM_STRIDED]);
    }
    MPI_Type_free(&hollow);
    MPI_Op_free(&user_sum);
}

void numbers_set(NumbersRoom *room, int i, MPI_Aint value)
{
    room->counts[i] = room->addresses[i] = room->ints[i] = (int)value;
}

Numbers numbers_progression(NumbersRoom *room, MPI_Aint first, MPI_Aint step)
{
    for (int i = 0; i < BLOCKS_MAX; i++)
        numbers_set(room, i, first + i * step);
    return (Numbers){room->ints, room->counts, room->addresses};
}

Side side_make(Area area, Manner manner, int blocks, int length, bool displaced_in_bytes)
{
    Side side = {.base = manner == ORDINARY ? areas[area].memory : MPI_BOTTOM,
                 .count = manner == NO_ELEMENTS || manner == NO_DATATYPE ? 0 : length,
                 .type = areas[area].types[manner],
                 .memory = areas[area].memory,
                 .length = manner < NO_ELEMENTS ? length : 0,
                 .stride = manner == BOTTOM_STRIDED ? 2 : 1,
                 .blocks = blocks};
    memset(side.memory, BLANK, ((size_t)blocks * side.length * side.stride + 1) * sizeof(int));
    side.counts = numbers_progression(&areas[area].counts, side.count, 0);
    if (manner == NO_DATATYPE)
        return side;
    const MPI_Aint unit = displaced_in_bytes ? 1 : sizeof(int), extent = side.stride * (MPI_Aint)sizeof(int);
    side.displacements = numbers_progression(&areas[area].displacements,
                                             manner == BOTTOM_DISPLACED ? (MPI_Aint)side.memory / unit : 0,
                                             displaced_in_bytes ? length * extent : length);
    for (int i = 0; i < BLOCKS_MAX; i++)
        areas[area].block_types[i] = side.type;
    side.types = areas[area].block_types;
    return side;
}

Side side_unused(bool junk)
{
    void *const nowhere = junk ? (void *)0x7770 : NULL;
    const Numbers numbers = {nowhere, nowhere, nowhere};
    return (Side){.base = nowhere,
                  .count = junk ? -7 : 0,
                  .type = junk ? (MPI_Datatype)0x7770 : MPI_DATATYPE_NULL,
                  .counts = numbers,
                  .displacements = numbers,
                  .types = nowhere};
}

void side_share_datatype(Side *side, const Side *other)
{
    if (side->length && side->base == MPI_BOTTOM)
        side->base = (void *)((uintptr_t)side->memory - (uintptr_t)other->memory);
    side->count = other->count;
    side->type = other->type;
}

static int contribution(int rank, int block, int i)
{
    return (1000000 << rank) + 10000 * block + i;
}

static int *element(const Side *side, int block, int i)
{
    return side->memory + ((MPI_Aint)block * side->length + i) * side->stride;
}

void side_fill(const Side *side, int block, int rank, int sent_block)
{
    for (int i = 0; i < side->length; i++)
        *element(side, block, i) = contribution(rank, sent_block, i);
}

void side_expect(const Side *side, int block, unsigned ranks, int sent_block)
{
    int first = 0;
    for (int rank = 0; rank < RANKS; rank++)
        first += ranks >> rank & 1 ? contribution(rank, sent_block, 0) : 0;
    for (int i = 0, step = __builtin_popcount(ranks); i < side->length; i++) {
        const int *found = element(side, block, i);
        if (*found != first + i * step)
            case_fail("element %d of block %d is %d, not %d", i, block, *found, first + i * step);
        if (side->stride > 1 && found[1] != BLANK)
            case_fail("the gap after element %d of block %d was written", i, block);
    }
    side_expect_blank(&(Side){.memory = element(side, side->blocks, 0), .length = 1}, 0);
}

void side_expect_blank(const Side *side, int block)
{
    for (int i = 0; i < side->length; i++)
        if (*element(side, block, i) != BLANK)
            case_fail("memory that should have stayed blank was written");
}
