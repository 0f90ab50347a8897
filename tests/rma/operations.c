/* Every operation, in every form, with random types on both sides, on every kind of window and in every kind
 * of epoch. An origin keeps a model of its target's memory, which MPI_Pack and MPI_Reduce_local maintain. */
#include "tests/rma/windows.h"

enum { MEMORY = 400000, ROUNDS = 32, LONG_COUNT = 4200 };
typedef enum { PUT, GET, ACCUMULATE, GET_ACCUMULATE, VERBS } Verb;
typedef enum { BY_FENCE, BY_POST, BY_LOCK, BY_LOCK_ALL, SYNCS } Sync;

typedef struct {
    MPI_Datatype type;
    MPI_Op op;
} Element;

static const Element elements[] = {
    {MPI_INT, MPI_SUM},         {MPI_INT64_T, MPI_BXOR}, {MPI_UNSIGNED, MPI_LOR}, {MPI_DOUBLE, MPI_MAX},
    {MPI_UINT8_T, MPI_PROD},    {MPI_SHORT, MPI_MIN},    {MPI_2INT, MPI_MAXLOC},  {MPI_SHORT_INT, MPI_MINLOC},
    {MPI_LONG_INT, MPI_MAXLOC}, {MPI_FLOAT, MPI_REPLACE}};

typedef struct {
    char *base;
    int count;
    MPI_Datatype type;
} Side;

static uint64_t seed;
static char model[MEMORY], origin[MEMORY], result[MEMORY], expected[MEMORY], packed[MEMORY];

/* No float that these bytes make is a NaN. */
static void scramble(char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)test_random(&seed, 64);
}

/* `count` elements, spread over at most twice their extent. */
static Side side_new(char *base, int count, MPI_Datatype element)
{
    Side side = {base, 1, MPI_DATATYPE_NULL};
    switch (test_random(&seed, 5)) {
    case 0:
        MPI_Type_vector(count, 1, 2, element, &side.type);
        break;
    case 1: {
        int *places = test_alloc((size_t)count * sizeof *places);
        for (int i = 0; i < count; i++)
            places[i] = 2 * (count - 1 - i) + (int)test_random(&seed, 2);
        MPI_Type_create_indexed_block(count, 1, places, element, &side.type);
        free(places);
        break;
    }
    case 2:
        MPI_Type_create_indexed_block(1, count, &(int){1}, element, &side.type);
        break;
    default:
        return (Side){base, count, element};
    }
    MPI_Type_commit(&side.type);
    return side;
}

static void side_free(Side *side, MPI_Datatype element)
{
    if (side->type != element)
        MPI_Type_free(&side->type);
}

static void copy(Side to, Side from)
{
    int size = 0;
    MPI_Pack(from.base, from.count, from.type, packed, MEMORY, &size, MPI_COMM_SELF);
    MPI_Unpack(packed, size, &(int){0}, to.base, to.count, to.type, MPI_COMM_SELF);
}

static void reduce(Side to, Side from, int count, MPI_Datatype element, MPI_Op op)
{
    static char left[MEMORY], right[MEMORY];
    copy((Side){left, count, element}, from);
    copy((Side){right, count, element}, to);
    MPI_Reduce_local(left, right, count, element, op);
    copy(to, (Side){right, count, element});
}

static void epoch_begin(Sync sync, int target, int source, MPI_Win win)
{
    MPI_Group targets = group_of(target), sources = group_of(source);
    if (sync == BY_FENCE) {
        MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    } else if (sync == BY_POST) {
        MPI_Win_post(sources, 0, win);
        MPI_Win_start(targets, 0, win);
    } else if (sync == BY_LOCK) {
        MPI_Win_lock(test_random(&seed, 2) ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target, 0, win);
    } else {
        MPI_Win_lock_all(0, win);
    }
    MPI_Group_free(&targets);
    MPI_Group_free(&sources);
}

static void epoch_end(Sync sync, int target, MPI_Win win)
{
    if (sync == BY_FENCE) {
        MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    } else if (sync == BY_POST) {
        MPI_Win_complete(win);
        MPI_Win_wait(win);
    } else if (sync == BY_LOCK) {
        MPI_Win_unlock(target, win);
    } else {
        MPI_Win_unlock_all(win);
    }
}

/* Bit 0 of `form` picks the large-count call, and bit 1 the one with a request. */
static int issue(Verb verb, int form, Side o, Side r, int rank, MPI_Aint at, Side t, MPI_Op op, MPI_Win win,
                 MPI_Request *request)
{
    switch (verb * 4 + form) {
    case PUT * 4:
        return MPI_Put(o.base, o.count, o.type, rank, at, t.count, t.type, win);
    case PUT * 4 + 1:
        return MPI_Put_c(o.base, o.count, o.type, rank, at, t.count, t.type, win);
    case PUT * 4 + 2:
        return MPI_Rput(o.base, o.count, o.type, rank, at, t.count, t.type, win, request);
    case PUT * 4 + 3:
        return MPI_Rput_c(o.base, o.count, o.type, rank, at, t.count, t.type, win, request);
    case GET * 4:
        return MPI_Get(r.base, r.count, r.type, rank, at, t.count, t.type, win);
    case GET * 4 + 1:
        return MPI_Get_c(r.base, r.count, r.type, rank, at, t.count, t.type, win);
    case GET * 4 + 2:
        return MPI_Rget(r.base, r.count, r.type, rank, at, t.count, t.type, win, request);
    case GET * 4 + 3:
        return MPI_Rget_c(r.base, r.count, r.type, rank, at, t.count, t.type, win, request);
    case ACCUMULATE * 4:
        return MPI_Accumulate(o.base, o.count, o.type, rank, at, t.count, t.type, op, win);
    case ACCUMULATE * 4 + 1:
        return MPI_Accumulate_c(o.base, o.count, o.type, rank, at, t.count, t.type, op, win);
    case ACCUMULATE * 4 + 2:
        return MPI_Raccumulate(o.base, o.count, o.type, rank, at, t.count, t.type, op, win, request);
    case ACCUMULATE * 4 + 3:
        return MPI_Raccumulate_c(o.base, o.count, o.type, rank, at, t.count, t.type, op, win, request);
    case GET_ACCUMULATE * 4:
        return MPI_Get_accumulate(o.base, o.count, o.type, r.base, r.count, r.type, rank, at, t.count, t.type,
                                  op, win);
    case GET_ACCUMULATE * 4 + 1:
        return MPI_Get_accumulate_c(o.base, o.count, o.type, r.base, r.count, r.type, rank, at, t.count,
                                    t.type, op, win);
    case GET_ACCUMULATE * 4 + 2:
        return MPI_Rget_accumulate(o.base, o.count, o.type, r.base, r.count, r.type, rank, at, t.count,
                                   t.type, op, win, request);
    default:
        return MPI_Rget_accumulate_c(o.base, o.count, o.type, r.base, r.count, r.type, rank, at, t.count,
                                     t.type, op, win, request);
    }
}

static void one_round(const Window *window, int round, int target, int source)
{
    const Verb verb = (Verb)(round % VERBS);
    const Sync sync = (Sync)(round / VERBS % SYNCS);
    const Element element = elements[test_random(&seed, sizeof elements / sizeof *elements)];
    const bool fetches = verb == GET || verb == GET_ACCUMULATE,
               slow = window->kind == ALLOCATED_FINE && verb >= ACCUMULATE;
    const int counts[] = {1, 1 + (int)test_random(&seed, 20), slow ? 30 : 700, slow ? 2 : 2 * LONG_COUNT};
    const int count = counts[test_random(&seed, 4)];
    const MPI_Aint offset = test_random(&seed, 4) ? 16 * test_random(&seed, 100) : test_random(&seed, 100);
    const MPI_Op op = verb == GET_ACCUMULATE && !test_random(&seed, 4) ? MPI_NO_OP : element.op;
    const size_t span = (size_t)(count + 1) * 32;
    Side o = side_new(origin, count, element.type), r = side_new(result, count, element.type),
         t = side_new(model + offset, count, element.type);
    scramble(origin, span);
    memset(result, 1, span);
    memset(expected, 1, span);
    if (fetches)
        copy((Side){expected, r.count, r.type}, t);
    if (verb == PUT || (verb != GET && op == MPI_REPLACE))
        copy(t, o);
    else if (verb != GET && op != MPI_NO_OP)
        reduce(t, o, count, element.type, op);

    MPI_Request request = MPI_REQUEST_NULL;
    const int form = (int)test_random(&seed, sync >= BY_LOCK ? 4 : 2);
    epoch_begin(sync, target, source, window->win);
    CHECK_EQUAL(
        issue(verb, form, o, r, target, window->starts[target] + offset, t, op, window->win, &request),
        MPI_SUCCESS);
    side_free(&o, element.type);
    side_free(&r, element.type);
    side_free(&t, element.type);
    if (sync >= BY_LOCK && (form & 2 || test_random(&seed, 2))) {
        if (form & 2)
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        else
            MPI_Win_flush_local(target, window->win);
        memset(origin, 0, span);
        CHECK(!memcmp(result, expected, span));
    }
    epoch_end(sync, target, window->win);
    CHECK(!memcmp(result, expected, span));
}

static void check_memory(const Window *window, int target, int source)
{
    MPI_Sendrecv(model, MEMORY, MPI_BYTE, target, 0, expected, MEMORY, MPI_BYTE, source, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, world_rank, 0, window->win);
    CHECK(!memcmp(window->memory, expected, MEMORY));
    MPI_Win_unlock(world_rank, window->win);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* The calls on one element, for each size of integer, in the order that they were made. */
static void single_elements(const Window *window, int target)
{
    static const MPI_Datatype types[] = {MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T};
    MPI_Win win = window->win;
    MPI_Win_lock_all(0, win);
    for (int i = 0; i < 8; i++) {
        const MPI_Datatype type = types[i % 4];
        const MPI_Aint offset = 32 * i + i / 4, at = window->starts[target] + offset; /* then unaligned */
        const size_t size = (size_t)1 << i % 4;
        char values[8][8], old[8][8];
        for (int v = 0; v < 8; v++)
            memset(values[v], v, 8);
        MPI_Fetch_and_op(values[1], old[0], type, target, at, MPI_REPLACE, win);
        MPI_Accumulate(values[1], 1, type, target, at, 1, type, MPI_SUM, win);
        MPI_Fetch_and_op(values[1], old[2], type, target, at, MPI_SUM, win);
        MPI_Compare_and_swap(values[7], values[2], old[3], type, target, at, win);
        MPI_Compare_and_swap(values[4], values[3], old[4], type, target, at, win);
        MPI_Fetch_and_op(values[1], old[5], type, target, at, MPI_BOR, win);
        MPI_Fetch_and_op(NULL, old[6], type, target, at, MPI_NO_OP, win);
        MPI_Win_flush_local_all(win);
        CHECK(!memcmp(old[0], model + offset, size));
        CHECK(!memcmp(old[2], values[2], size) && !memcmp(old[3], values[3], size) &&
              !memcmp(old[4], values[3], size));
        CHECK(!memcmp(old[5], values[4], size) && !memcmp(old[6], values[5], size));
        memset(model + offset, 5, size);
    }

    /* A shorter origin still fetches all of the target. */
    int fetched[3];
    MPI_Get_accumulate(&(int){9}, 1, MPI_INT, fetched, 3, MPI_INT, target, window->starts[target], 3, MPI_INT,
                       MPI_REPLACE, win);
    MPI_Win_unlock_all(win);
    CHECK(!memcmp(fetched, model, sizeof fetched));
    memcpy(model, &(int){9}, sizeof(int));
}

/* More small operations in one epoch than a batch or the backlog holds. */
static void burst(const Window *window, int target)
{
    enum { COUNT = 600 };
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window->win);
    scramble(model, 3 * COUNT);
    for (int i = 0; i < COUNT; i++)
        MPI_Put(model + 3 * i, 3, MPI_CHAR, target, window->starts[target] + 3 * i, 3, MPI_CHAR, window->win);
    MPI_Win_flush_all(window->win);
    for (int i = 0; i < COUNT; i++)
        MPI_Get(result + 4 * i, 1, MPI_INT, target, window->starts[target] + 4 * i, 1, MPI_INT, window->win);
    MPI_Win_unlock(target, window->win);
    CHECK(!memcmp(result, model, 4 * COUNT));
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    seed = test_seed() + (uint64_t)world_rank;
    for (Kind kind = 0; kind < KINDS; kind++) {
        for (int distance = 1; distance >= 0; distance--) {
            const int target = (world_rank + distance) % world_size,
                      source = (world_rank + world_size - distance) % world_size;
            Window window = window_open(kind, MEMORY);
            memset(model, 0, MEMORY);
            for (int round = 0; round < (distance ? ROUNDS : ROUNDS / 2); round++) {
                one_round(&window, round, target, source);
                if (round % VERBS == VERBS - 1) /* the next epochs are of another kind */
                    check_memory(&window, target, source);
            }
            single_elements(&window, target);
            burst(&window, target);
            check_memory(&window, target, source);
            window_close(&window);
        }
    }
    return test_finish();
}
