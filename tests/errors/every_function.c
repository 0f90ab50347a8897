/* Calls every function that mpi.h declares: before MPI_Init, with null handles, with null pointers, and after
 * MPI_Finalize. None may crash or hang, and those that have to fail must say which function failed.
 *
 * All parameters of MPI are integers or pointers, so one prototype with many words serves for every call. */
#include "tests/support/test.h"

#include <ctype.h>
#include <dlfcn.h>
#include <fnmatch.h>

enum { PARAMETERS_MAX = 14, FUNCTIONS_MAX = 1000, DECLARATION_MAX = 1024 };

typedef intptr_t Word;
typedef int Anything(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

typedef struct {
    char name[64];
    char parameters[PARAMETERS_MAX][80];
    int count;
} Function;

typedef struct {
    const char *pattern;
    void *null, *valid;
    int error_class;
} HandleKind;

enum { KIND_COMM, KIND_WIN, KIND_FILE, KIND_SESSION, KIND_GROUP };

static HandleKind kinds[] = {
    {"MPI_Comm [!*]*[!]]", MPI_COMM_NULL, MPI_COMM_WORLD, MPI_ERR_COMM},
    {"MPI_Win [!*]*", MPI_WIN_NULL, MPI_WIN_NULL, MPI_ERR_WIN},
    {"MPI_File [!*]*", MPI_FILE_NULL, MPI_FILE_NULL, MPI_ERR_FILE},
    {"MPI_Session [!*]*", MPI_SESSION_NULL, MPI_SESSION_NULL, MPI_ERR_SESSION},
    {"MPI_Group [!*]*", MPI_GROUP_NULL, MPI_GROUP_EMPTY, MPI_ERR_GROUP},
    {"MPI_Datatype [!*]*[!]]", MPI_DATATYPE_NULL, MPI_INT, MPI_ERR_TYPE},
    {"MPI_Op [!*]*", MPI_OP_NULL, MPI_SUM, MPI_ERR_OP},
    {"MPI_Info [!*]*[!]]", MPI_INFO_NULL, MPI_INFO_NULL, MPI_ERR_INFO},
    {"MPI_Errhandler [!*]*", MPI_ERRHANDLER_NULL, MPI_ERRORS_RETURN, MPI_ERR_ERRHANDLER}};

static Function functions[FUNCTIONS_MAX];
static int function_count, faults;

/* `patterns` are a shell's, with '|' between them. */
static bool matches(const char *text, const char *patterns)
{
    char pattern[200];
    snprintf(pattern, sizeof pattern, "@(%s)", patterns);
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

static void parse(char *declaration, Function *function)
{
    char *rest;
    snprintf(function->name, sizeof function->name, "%s", strtok_r(declaration, "(", &rest));
    for (char *parameter; (parameter = strtok_r(NULL, ",)", &rest)); function->count++) {
        while (isspace((unsigned char)*parameter))
            parameter++;
        CHECK(function->count < PARAMETERS_MAX);
        snprintf(function->parameters[function->count], sizeof *function->parameters, "%s", parameter);
    }
}

/* Leaves out what starts or ends MPI, and what returns an int that is not an error code. */
static void read_functions(const char *header)
{
    FILE *file = fopen(header, "r");
    CHECK(file);
    char *text = NULL;
    for (size_t room = 0; getdelim(&text, &room, ';', file) > 0;) {
        char *start = strstr(text, "\nint MPI_");
        if (!start || matches(start + 5, "MPI_@(Init|Init_thread|Finalize|Abort|Session_init|*_toint)\\(*"))
            continue;
        start[strlen(start) - 1] = '\0';
        CHECK(function_count < FUNCTIONS_MAX);
        parse(start + 5, &functions[function_count++]);
    }
    free(text);
    fclose(file);
    CHECK(function_count > 600);
}

static const HandleKind *kind_of(const char *parameter)
{
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (matches(parameter, kinds[i].pattern))
            return &kinds[i];
    return NULL;
}

static bool takes(const Function *function, const char *patterns)
{
    for (int i = 0; i < function->count; i++)
        if (matches(function->parameters[i], patterns))
            return true;
    return false;
}

typedef enum { PLAUSIBLE, NULL_HANDLES, NULL_POINTERS } Manner;

static Word argument(const char *parameter, Manner manner, void *room)
{
    const HandleKind *kind = kind_of(parameter);
    if (kind)
        return (Word)(manner == NULL_HANDLES ? kind->null : kind->valid);
    if (manner != NULL_POINTERS && matches(parameter, "const char *datarep*"))
        return (Word) "external32";
    if (manner == NULL_HANDLES && matches(parameter, "MPI_Message \\**"))
        *(MPI_Message *)room = MPI_MESSAGE_NO_PROC;
    if (strpbrk(parameter, "*["))
        return manner == NULL_POINTERS ? 0 : (Word)room;
    return matches(parameter, "*count|* size|* n|* ndims|* partitions|* maxprocs");
}

static int call(const Function *function, Manner manner)
{
    static _Alignas(16) char rooms[PARAMETERS_MAX][MPI_MAX_LIBRARY_VERSION_STRING];
    memset(rooms, 0, sizeof rooms);
    Word w[PARAMETERS_MAX] = {0};
    for (int i = 0; i < function->count; i++)
        w[i] = argument(function->parameters[i], manner, rooms[i]);
    Anything *entry = (Anything *)dlsym(RTLD_DEFAULT, function->name);
    CHECK(entry);
    if (getenv("TEST_VERBOSE"))
        fprintf(stderr, "%s\n", function->name);
    return entry(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12], w[13]);
}

/* Returns the class. */
static int expect_error(const Function *function, int code, const char *words, const char *occasion)
{
    char text[MPI_MAX_ERROR_STRING];
    int length, error_class;
    MPI_Error_class(code, &error_class);
    MPI_Error_string(code, text, &length);
    const size_t name_length = strlen(function->name);
    if (strncmp(text, function->name, name_length) != 0 || text[name_length] != ':' || !strstr(text, words)) {
        fprintf(stderr, "%s %s gave: %s\n", function->name, occasion, text);
        faults++;
    }
    return error_class;
}

static void test_outside(const char *when)
{
    for (const Function *function = functions; function < functions + function_count; function++) {
        const int code = call(function, PLAUSIBLE);
        if (takes(function, kinds[KIND_COMM].pattern) && !matches(function->name, "MPI_T_*"))
            expect_error(function, code, when, when);
        call(function, NULL_POINTERS);
    }
}

static void test_null_handles(void)
{
    for (const Function *function = functions; function < functions + function_count; function++) {
        uint64_t classes = 0;
        for (int i = 0; i < function->count; i++) {
            const HandleKind *kind = kind_of(function->parameters[i]);
            classes |= kind ? 1ULL << kind->error_class : 0;
        }
        if (!(classes & ~(1ULL << MPI_ERR_INFO)) && !(classes && matches(function->name, "MPI_Info_*")))
            continue;
        const int code = call(function, NULL_HANDLES);
        if (matches(function->name, "*_get_name|MPI_File_*_errhandler"))
            continue; /* the standard gives these a meaning */
        const int error_class = expect_error(function, code, "_NULL", "with null handles");
        if (error_class >= 64 || !(classes >> error_class & 1)) {
            fprintf(stderr, "%s with null handles gave class %d\n", function->name, error_class);
            faults++;
        }
    }
}

/* In most functions some pointer has to lead somewhere. */
static void test_null_pointers(void)
{
    for (const Function *function = functions; function < functions + function_count; function++) {
        if (!takes(function, "*[*[]*"))
            continue;
        const int code = call(function, NULL_POINTERS);
        if (!matches(function->name, "MPI_T_*|MPI_Free_mem|MPI_Probe"))
            expect_error(function, code, "", "with null pointers");
    }
}

static void test_inside(void)
{
    static int exposed[4];
    MPI_Win win;
    MPI_File file;
    MPI_Session session;
    MPI_Group group;
    char path[] = "/tmp/strand-every-function-XXXXXX";
    CHECK_EQUAL(close(mkstemp(path)), 0);
    CHECK_EQUAL(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDWR, MPI_INFO_NULL, &file), MPI_SUCCESS);
    unlink(path);
    CHECK_EQUAL(MPI_Win_create(exposed, sizeof exposed, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_SUCCESS);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, win);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    MPI_Comm_group(MPI_COMM_WORLD, &group);
    kinds[KIND_WIN].valid = win;
    kinds[KIND_FILE].valid = file;
    kinds[KIND_SESSION].valid = session;
    kinds[KIND_GROUP].valid = group;

    /* So that a probe, which needs no pointer, finds something. */
    MPI_Request request;
    MPI_Isend(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
    test_null_handles();
    test_null_pointers();
    CHECK_EQUAL(MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_SUCCESS);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    CHECK_EQUAL(MPI_Win_unlock_all(win), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Win_free(&win), MPI_SUCCESS);
    CHECK_EQUAL(MPI_File_close(&file), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Session_finalize(&session), MPI_SUCCESS);
    MPI_Group_free(&group);
    for (int kind = KIND_WIN; kind <= KIND_GROUP; kind++)
        kinds[kind].valid = kinds[kind].null;
}

/* For the sanitizer: calls that succeed outside MPI's life make objects that nobody here can name. */
const char *__asan_default_options(void)
{
    return "detect_leaks=0";
}

int main(int argc, char **argv)
{
    CHECK_EQUAL(argc, 2);
    read_functions(argv[1]);
    test_outside("before MPI_Init");
    test_start(MPI_THREAD_MULTIPLE);
    test_inside();
    test_finish();
    test_outside("after MPI_Finalize");
    return faults > 0;
}
