/* Every Fortran entry point calls the C function of its name with its arguments, and returns its outputs.
 * callers.py writes the callers and the stand-ins for C's functions. */
#include "tests/fortran/entry_points.h"

#include "src/core/integer.h"

#include <dlfcn.h>
#include <stddef.h>

/* The library's own function, past the stand-in. */
#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

Variables expected;
bool f08, sections;

static Variables initial, *variables;
static bool profiling, as_pointer;
static const char *reached;

/* Only datatypes are used as what they are. Info objects do for the other kinds, since all convert alike. */
static void *objects[2][PLACES][ELEMENTS];

/* With TEST_HIGH_INTEGERS these use up the integers that the entry points have a shorter way for. */
static MPI_Info fillers[LOW_INTEGERS];

static void *object_at(int kind, int place, MPI_Count i)
{
    return objects[kind == DATATYPES][place][i];
}

static void finalize(void)
{
    for (int place = 0; place < PLACES; place++) {
        for (int i = 0; i < ELEMENTS; i++) {
            REAL(MPI_Info_free)((MPI_Info *)&objects[0][place][i]);
            REAL(MPI_Type_free)((MPI_Datatype *)&objects[1][place][i]);
        }
    }
    __typeof__(MPI_Info_free) *const info_free = REAL(MPI_Info_free);
    for (int i = 0; i < LOW_INTEGERS && fillers[i]; i++)
        info_free(&fillers[i]);
    REAL(MPI_Finalize)();
}

static void initialize(void)
{
    REAL(MPI_Init)(NULL, NULL);
    __typeof__(MPI_Info_create) *const info_create = REAL(MPI_Info_create);
    for (int i = getenv("TEST_HIGH_INTEGERS") ? LOW_INTEGERS : 0; i-- > 0;) {
        info_create(&fillers[i]);
        MPI_Info_toint(fillers[i]);
    }
    for (int place = 0; place < PLACES; place++) {
        for (int i = 0; i < ELEMENTS; i++) {
            REAL(MPI_Info_create)((MPI_Info *)&objects[0][place][i]);
            REAL(MPI_Type_dup)(MPI_INT, (MPI_Datatype *)&objects[1][place][i]);
        }
    }
    atexit(finalize);
}

static void fill_place(int place)
{
    for (int i = 0; i < ELEMENTS; i++) {
        initial.length[place][i] = initial.number[place][i] = place + 1 + 100 * i;
        initial.large[place][i] = initial.length[place][i] + (sections ? 0 : 1L << 40);
        initial.truth[place][i] = (place + i + profiling) % 2;
        for (int kind = 0; kind < HANDLE_KINDS; kind++)
            initial.handle[kind][place][i] = MPI_Info_toint(object_at(kind, place, i));
    }
    for (int i = 0; i < 2 * ELEMENTS; i++)
        initial.buffer[place][i] = 1000 * place + i + 1;
    memset(initial.string[place], ' ', STRING_LENGTH);
    initial.string[place][1] = initial.string[place][3] = (char)('a' + place);
}

void begin(Variables *fortran, int in_f08, int with_pmpi, int with_sections)
{
    if (!variables)
        initialize();
    variables = fortran;
    f08 = in_f08;
    profiling = with_pmpi;
    sections = with_sections;
    initial.ierror = -1;
    for (int place = 0; place < PLACES; place++)
        fill_place(place);
    *variables = expected = initial;
}

void expect_pointer(void)
{
    as_pointer = true;
}

static void require(bool holds, const char *function, const char *what, long number)
{
    if (!holds) {
        fprintf(stderr, "%s from %s%s: %s %ld\n", function, f08 ? "mpi_f08" : "mpi",
                sections ? " with sections" : "", what, number);
        _exit(1);
    }
}

void arrive(const char *function)
{
    require(!reached, function, "is call number", 2);
    reached = function;
}

void verify(const char *function)
{
    require(reached && !strcmp(reached, function), function, "calls of that C function:", 0);
    const size_t size = offsetof(Variables, string) + sizeof expected.string;
    const char *got = (const char *)variables, *wanted = (const char *)&expected;
    if (memcmp(got, wanted, size) != 0)
        for (size_t i = 0; i < size; i++)
            require(got[i] == wanted[i], function, "leaves a wrong value in Variables at byte", (long)i);
    *variables = expected = initial;
    reached = NULL;
    as_pointer = false;
}

static void require_input(bool holds, int place)
{
    require(holds, reached, "gets a wrong value for Fortran's argument", place + 1);
}

void got_bytes(int place, const void *got, const void *wanted, size_t size)
{
    require_input(!memcmp(got, wanted, size), place);
}

void got_address(int place, const void *address)
{
    require_input(address == variables->buffer[place], place);
}

void got_buffer(int place, const void *buffer, MPI_Count count, MPI_Datatype datatype, int stated,
                bool written)
{
    if (!sections) {
        got_address(place, buffer);
        return;
    }
    int packed[ELEMENTS], position = 0;
    REAL(MPI_Pack)(buffer, (int)count, datatype, packed, sizeof packed, &position, MPI_COMM_SELF);
    require_input(position == stated * (int)sizeof(int), place);
    for (int i = 0; i < stated; i++) {
        require_input(packed[i] == expected.buffer[place][2 * i], place);
        if (written)
            expected.buffer[place][2 * i] = packed[i] = -packed[i];
    }
    position = 0;
    __typeof__(MPI_Unpack) *const unpack = REAL(MPI_Unpack);
    if (written)
        unpack(packed, sizeof packed, &position, (void *)buffer, (int)count, datatype, MPI_COMM_SELF);
}

void got_handles(int kind, int place, const void *handles, MPI_Count count)
{
    got_bytes(place, handles, objects[kind == DATATYPES][place], (size_t)count * sizeof(void *));
}

void got_status(int place, const void *status, bool typed)
{
    require_input(status == (typed ? variables->status : variables->words)[place], place);
}

void got_string(int place, const char *string, bool trimmed)
{
    const char wanted[] = {' ', (char)('a' + place), ' ', (char)('a' + place), '\0'};
    require_input(!strcmp(string, wanted + trimmed), place);
}

void give_number(int place, int *numbers, int count)
{
    for (int i = 0; i < count; i++)
        numbers[i] = expected.number[place][i] += PLACES;
}

void give_large(int place, void *numbers, int count)
{
    for (int i = 0; i < count; i++)
        expected.large[place][i] += 1L << 50;
    memcpy(numbers, expected.large[place], (size_t)count * sizeof(int64_t));
}

void give_truth(int place, int *truths, int count)
{
    for (int i = 0; i < count; i++)
        truths[i] = expected.truth[place][i] = !expected.truth[place][i];
}

void give_indices(int place, int *indices, int count)
{
    for (int i = 0; i < count; i++) {
        indices[i] = i + 20 * profiling;
        expected.number[place][i] = indices[i] + 1;
    }
}

void give_handles(int kind, int place, void *handles, MPI_Count count)
{
    for (MPI_Count i = 0; i < count; i++) {
        void *other = object_at(kind, place, ELEMENTS - 1 - i);
        memcpy((char *)handles + (size_t)i * sizeof other, &other, sizeof other);
        expected.handle[kind][place][i] = MPI_Info_toint(other);
    }
}

void give_null(int kind, int place, void *handles, void *null)
{
    memcpy(handles, &null, sizeof null);
    expected.handle[kind][place][0] = (int)(intptr_t)null;
}

void give_pointer(void *where, bool only_in_f08)
{
    *(void **)where = &initial;
    if (f08 || as_pointer)
        expected.pointer = &initial;
    else if (!only_in_f08)
        expected.address = (intptr_t)&initial;
}

void give_string(int place, char *string)
{
    memcpy(string, "ok", sizeof "ok");
    memset(mempcpy(expected.string[place], string, 2), ' ', STRING_LENGTH - 2);
}

int give_code(bool may_fail)
{
    return expected.ierror = may_fail && profiling ? MPI_ERR_OTHER : MPI_SUCCESS;
}
