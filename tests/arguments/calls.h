/* Every form of every function that moves data, behind one signature. generate.py writes the table from the
 * description of the interface. */
#pragma once

#include "tests/arguments/buffers.h"

typedef struct {
    Side data, result, target;
    int rank, source, tag, partitions;
    MPI_Offset offset;
    MPI_Op op;
    MPI_Comm comm;
    MPI_Win win;
    MPI_File fh;
    MPI_Info info;
    const void *compare_addr;
    const char *datarep;
    MPI_Count packed_size;
    struct {
        int ints;
        MPI_Count counts;
        MPI_Aint addresses;
    } position;
    MPI_Request request;
    MPI_Status status;
    MPI_Message message;
} Arguments;

typedef enum { POINT_TO_POINT, COLLECTIVES, ONE_SIDED, FILES, LOCAL } Part;
typedef enum { BLOCKING, NONBLOCKING, PERSISTENT } Form;

typedef struct {
    const char *name;
    const char *stem; /* what all its forms share, such as "gatherv" */
    Part part;
    Form form;
    int (*function)(Arguments *arguments);
} Call;

extern const Call calls[];
extern const int call_count;

/* `patterns` are a shell's, with '|' between them, in a string literal. */
bool call_is(const Call *call, const char *patterns);

/* To save time, a function and its large-count form divide some of the cases between them. */
static inline bool call_is_large(const Call *call)
{
    return strcmp(strchr(call->name, '\0') - 2, "_c") == 0;
}

static inline Manner manner_for_long_block(const Call *call)
{
    return call_is_large(call) ? BOTTOM_DENSE : BOTTOM_STRIDED;
}

/* Names the case for the report of a failure. */
void case_describe(const Call *call, const char *format, ...) __attribute__((format(printf, 2, 3)));
_Noreturn void case_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

void check_accepted(int code, const char *what);
#define ACCEPTED(call) check_accepted(call, #call)

/* Whatever the form, the first starts the operation, the second completes it, and the third does both. */
void call_begin(const Call *call, Arguments *arguments);
void call_end(const Call *call, Arguments *arguments);
void call_run(const Call *call, Arguments *arguments);

enum { RANKS = 4 };
extern int own_rank; /* in MPI_COMM_WORLD */

/* The two halves of MPI_COMM_WORLD, and the intercommunicator between them. */
extern MPI_Comm own_half, between_halves;

void test_point_to_point(void);
void test_collectives(void);
void test_sparse_collectives(void);
void test_neighborhoods(void);
void test_one_sided(void);
void test_files(void);
void test_local(void);
void test_empty_arrays(void);
void test_roots(char *program);
