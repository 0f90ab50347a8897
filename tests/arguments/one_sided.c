/* One-sided calls, on windows of each flavour. In a dynamic window the target may be MPI_BOTTOM too. */
#include "tests/arguments/calls.h"

typedef struct {
    const char *flavor;
    MPI_Win win;
    int *memory;
    bool dynamic;
} Window;

static bool is_single(const Call *call)
{
    return call_is(call, "fetch_and_op|compare_and_swap");
}

static void synchronise(const Window *window)
{
    ACCEPTED(MPI_Win_flush_all(window->win));
    MPI_Win_sync(window->win);
    MPI_Barrier(own_half);
    MPI_Win_sync(window->win);
}

/* A target holds its own rank's second block, and an origin sends its first. */
static void try(const Call *call, const Window *window, Manner manner, int length, const Side *ignored)
{
    const int partner = own_rank ^ 1;
    const Manner at_target = manner >= NO_ELEMENTS || window->dynamic ? manner : ORDINARY;
    Arguments arguments = {.data = side_make(DATA_AREA, manner, 1, length, false),
                           .result = side_make(RESULT_AREA, manner, 1, length, false),
                           .target = side_make(TARGET_AREA, at_target, 1, length, false),
                           .rank = partner,
                           .op = ignored ? MPI_NO_OP : MPI_REPLACE,
                           .win = window->win};
    Side *target = &arguments.target;
    arguments.offset = window->dynamic ? (MPI_Aint)target->base : 0;
    target->memory = window->memory;
    target->memory[target->length * target->stride] = -1;
    side_fill(target, 0, own_rank, 1);
    int expected;
    side_fill(&(Side){.memory = &expected, .length = 1}, 0, partner, 1);
    arguments.compare_addr = &expected;
    if (!call_is(call, "get"))
        side_fill(&arguments.data, 0, own_rank, 0);
    if (ignored)
        arguments.data = is_single(call) ? (Side){.base = ignored->base, .type = MPI_INT} : *ignored;
    case_describe(call, "%s%s, for %d integers in a window of %s", manner_names[manner],
                  ignored ? " and MPI_NO_OP" : "", length, window->flavor);
    synchronise(window);
    call_run(call, &arguments);
    synchronise(window);
    if (call_is(call, "get") || ignored)
        side_expect(target, 0, 1U << own_rank, 1);
    else
        side_expect(target, 0, 1U << partner, 0);
    if (!call_is(call, "put|accumulate"))
        side_expect(call_is(call, "get") ? &arguments.data : &arguments.result, 0, 1U << partner, 1);
}

static void try_nobody(const Call *call, const Window *window)
{
    const Side absent = {.count = 1, .type = MPI_INT};
    Arguments arguments = {
        absent, absent, absent, MPI_PROC_NULL, .offset = -7, .op = MPI_SUM, .win = window->win};
    case_describe(call, "NULL for MPI_PROC_NULL, in a window of %s", window->flavor);
    call_run(call, &arguments);
}

static void try_window(Window window)
{
    const Side nulls = side_unused(false), junk = side_unused(true);
    MPI_Win_set_errhandler(window.win, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, window.win);
    for (const Call *call = calls; call < calls + call_count; call++) {
        if (call->part != ONE_SIDED)
            continue;
        for (Manner manner = 0; manner < (is_single(call) ? ORDINARY + 1 : MANNERS); manner++)
            if (manner != BOTTOM_DISPLACED)
                try(call, &window, manner, is_single(call) ? 1 : SHORT_BLOCK, NULL);
        if (!is_single(call))
            try(call, &window, manner_for_long_block(call), LONG_BLOCK, NULL);
        if (call_is(call, "get_accumulate|fetch_and_op")) {
            try(call, &window, ORDINARY, 1, &nulls);
            try(call, &window, ORDINARY, 1, &junk);
        }
        try_nobody(call, &window);
    }
    MPI_Win_unlock_all(window.win);
    if (window.dynamic)
        ACCEPTED(MPI_Win_detach(window.win, window.memory));
    MPI_Win_free(&window.win);
}

/* Synchronising with nobody does nothing. */
static void test_null_targets(void)
{
    MPI_Win win;
    MPI_Aint size = -1;
    int unit;
    void *base;
    case_describe(NULL, "MPI_PROC_NULL and empty groups");
    ACCEPTED(MPI_Win_allocate_shared(0, 1, MPI_INFO_NULL, MPI_COMM_SELF, &base, &win));
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    ACCEPTED(MPI_Win_shared_query(win, MPI_PROC_NULL, &size, &unit, &base));
    CHECK_EQUAL(size, 0);
    ACCEPTED(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, MPI_PROC_NULL, 0, win));
    ACCEPTED(MPI_Put(NULL, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, win));
    ACCEPTED(MPI_Win_flush(MPI_PROC_NULL, win));
    ACCEPTED(MPI_Win_flush_local(MPI_PROC_NULL, win));
    ACCEPTED(MPI_Win_unlock(MPI_PROC_NULL, win));
    ACCEPTED(MPI_Win_post(MPI_GROUP_EMPTY, 0, win));
    ACCEPTED(MPI_Win_start(MPI_GROUP_EMPTY, 0, win));
    ACCEPTED(MPI_Win_complete(win));
    ACCEPTED(MPI_Win_wait(win));
    MPI_Win_fence(0, win);
    ACCEPTED(MPI_Put(NULL, 0, MPI_INT, 0, 64, 0, MPI_INT, win));
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}

static void test_empty_windows(void)
{
    MPI_Win win;
    case_describe(NULL, "windows without memory");
    ACCEPTED(MPI_Win_create(NULL, 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    MPI_Win_free(&win);
    ACCEPTED(MPI_Win_create_c(MPI_BOTTOM, 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    MPI_Win_free(&win);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    ACCEPTED(MPI_Win_attach(win, NULL, 0));
    ACCEPTED(MPI_Win_detach(win, NULL));
    MPI_Win_free(&win);
}

void test_one_sided(void)
{
    int *area = side_make(TARGET_AREA, ORDINARY, 0, 0, false).memory, *allocated;
    MPI_Win win;
    MPI_Win_create(area, AREA_BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    try_window((Window){"MPI_Win_create", win, area, false});
    MPI_Win_allocate(AREA_BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &allocated, &win);
    try_window((Window){"MPI_Win_allocate", win, allocated, false});
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_attach(win, area, AREA_BYTES);
    try_window((Window){"MPI_Win_create_dynamic", win, area, true});
    test_null_targets();
    test_empty_windows();
}
