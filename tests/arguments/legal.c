/* Every form of every call takes MPI_BOTTOM, MPI_IN_PLACE, empty buffers and arrays, and anything at all in
 * arguments that are not significant. The same sources are built for the standard ABI and for MPICH's.
 *
 * usage: legal [PART...], where the default is all parts */
#include "tests/arguments/calls.h"

#include <fnmatch.h>
#include <stdarg.h>

int own_rank;
MPI_Comm own_half, between_halves;

static char current_case[300];
static bool *called;

/* Matching would take most of the test's time, so it remembers the latest answers. */
bool call_is(const Call *call, const char *patterns)
{
    static struct {
        const char *stem, *patterns;
        bool matches;
    } answers[251];
    __auto_type answer = &answers[(uintptr_t)patterns % (sizeof answers / sizeof *answers)];
    if (answer->stem != call->stem || answer->patterns != patterns) {
        char pattern[200];
        snprintf(pattern, sizeof pattern, "@(%s)", patterns);
        answer->stem = call->stem;
        answer->patterns = patterns;
        answer->matches = fnmatch(pattern, call->stem, FNM_EXTMATCH) == 0;
    }
    return answer->matches;
}

void case_describe(const Call *call, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    const int used = call ? snprintf(current_case, sizeof current_case, "%s with ", call->name) : 0;
    vsnprintf(current_case + used, sizeof current_case - (size_t)used, format, values);
    va_end(values);
    if (getenv("TEST_VERBOSE"))
        fprintf(stderr, "rank %d: %s\n", own_rank, current_case);
}

void case_fail(const char *format, ...)
{
    char cause[2 * MPI_MAX_ERROR_STRING];
    va_list values;
    va_start(values, format);
    vsnprintf(cause, sizeof cause, format, values);
    va_end(values);
    fprintf(stderr, "rank %d: %s: %s\n", own_rank, current_case, cause);
    _exit(1);
}

void check_accepted(int code, const char *what)
{
    if (code == MPI_SUCCESS)
        return;
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, text, &length);
    case_fail("%s failed: %s", what, text);
}

void call_begin(const Call *call, Arguments *arguments)
{
    called[call - calls] = true;
    arguments->info = MPI_INFO_NULL;
    check_accepted(call->function(arguments), "the call");
    if (call->form == PERSISTENT)
        ACCEPTED(MPI_Start(&arguments->request));
}

void call_end(const Call *call, Arguments *arguments)
{
    if (call->form != BLOCKING)
        ACCEPTED(MPI_Wait(&arguments->request, &arguments->status));
    if (call->form == PERSISTENT)
        ACCEPTED(MPI_Request_free(&arguments->request));
}

void call_run(const Call *call, Arguments *arguments)
{
    call_begin(call, arguments);
    call_end(call, arguments);
}

static bool is_wanted(const char *part, char **argv)
{
    bool wanted = !argv[1];
    while (*++argv)
        wanted |= strcmp(*argv, part) == 0;
    return wanted;
}

static void test_parts(char **argv)
{
    static const struct {
        const char *name;
        void (*test)(void);
    } parts[] = {{"p2p", test_point_to_point},
                 {"coll", test_collectives},
                 {"sparse", test_sparse_collectives},
                 {"neighbors", test_neighborhoods},
                 {"rma", test_one_sided},
                 {"io", test_files},
                 {"local", test_local},
                 {"arrays", test_empty_arrays}};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (is_wanted(parts[i].name, argv))
            parts[i].test();
    if (is_wanted("roots", argv))
        test_roots(argv[0]);
    for (int i = 0; !argv[1] && own_rank == 0 && i < call_count; i++) {
        case_describe(&calls[i], "any arguments");
        if (!called[i])
            case_fail("no part of the test calls it");
    }
}

int main(int argc, char **argv)
{
    int size;
    MPI_Comm parent;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        MPI_Comm_disconnect(&parent);
        return MPI_Finalize();
    }
    MPI_Comm_rank(MPI_COMM_WORLD, &own_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    CHECK_EQUAL(size, RANKS);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_split(MPI_COMM_WORLD, own_rank / 2, 0, &own_half);
    MPI_Intercomm_create(own_half, 0, MPI_COMM_WORLD, own_rank < 2 ? 2 : 0, 0, &between_halves);
    called = test_alloc((size_t)call_count * sizeof *called);
    buffers_start();
    test_parts(argv);
    buffers_finish();
    free(called);
    MPI_Comm_free(&between_halves);
    MPI_Comm_free(&own_half);
    return MPI_Finalize();
}
