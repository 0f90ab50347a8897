/* What the generated stand-ins for C's functions check their arguments with. One thread enters. */
#pragma once

#include "tests/support/check.h"

#include <mpi.h>

enum { PLACES = 14, ELEMENTS = 32, HANDLE_KINDS = 11, DATATYPES = 2, STRING_LENGTH = 12 };

/* Fortran's variables, by type and by place in the call. The first number at a place is the place plus one,
 * so that it can be the length of an array. A scalar is the first element. */
typedef struct {
    int64_t large[PLACES][ELEMENTS], length[PLACES][ELEMENTS], address;
    void *pointer;
    double time;
    int ierror, number[PLACES][ELEMENTS], buffer[PLACES][2 * ELEMENTS], truth[PLACES][ELEMENTS];
    MPI_Status status[PLACES][ELEMENTS], words[PLACES][ELEMENTS];
    int handle[HANDLE_KINDS][PLACES][ELEMENTS];
    char string[PLACES][STRING_LENGTH];
} Variables;

/* What they must hold once the call has returned. */
extern Variables expected;
extern bool f08, sections;

void arrive(const char *function);

/* These check an input. A buffer must hold `stated` integers, of which all get new values if it is written.
 */
void got_bytes(int place, const void *got, const void *wanted, size_t size);
void got_address(int place, const void *address);
void got_buffer(int place, const void *buffer, MPI_Count count, MPI_Datatype datatype, int stated,
                bool written);
void got_handles(int kind, int place, const void *handles, MPI_Count count);
void got_status(int place, const void *status, bool typed);
void got_string(int place, const char *string, bool trimmed);

/* These store an output, and expect its Fortran form. */
void give_number(int place, int *numbers, int count);
void give_large(int place, void *numbers, int count);
void give_truth(int place, int *truths, int count);
void give_indices(int place, int *indices, int count);
void give_handles(int kind, int place, void *handles, MPI_Count count);
void give_null(int kind, int place, void *handles, void *null);
void give_pointer(void *where, bool only_in_f08);
void give_string(int place, char *string);
int give_code(bool may_fail);
