/* C's side of attributes.F90. */
#include "tests/support/check.h"

#include <mpi.h>

static int target, deletions;

static int copy(MPI_Comm comm, int keyval, void *state, void *value, void *duplicate, int *kept)
{
    CHECK(comm != MPI_COMM_NULL && keyval != MPI_KEYVAL_INVALID && state == &deletions);
    *(void **)duplicate = value;
    *kept = true;
    return MPI_SUCCESS;
}

/* An integer's address is still good here. Its low half is -7 or 55. */
static int forget(MPI_Comm comm, int keyval, void *value, void *state)
{
    CHECK(comm != MPI_COMM_NULL && keyval != MPI_KEYVAL_INVALID);
    CHECK(value == &target || *(int *)value == -7 || (int)*(MPI_Aint *)value == 55);
    ++*(int *)state;
    return MPI_SUCCESS;
}

static void *get(const MPI_Fint *comm, const MPI_Fint *keyval)
{
    void *value;
    int found;
    MPI_Comm_get_attr(MPI_Comm_f2c(*comm), *keyval, &value, &found);
    CHECK(found);
    return value;
}

void c_create_keyval_(MPI_Fint *keyval)
{
    MPI_Comm_create_keyval(copy, forget, keyval, &deletions);
}

void c_set_address_(const MPI_Fint *comm, const MPI_Fint *keyval, MPI_Aint *address)
{
    MPI_Comm_set_attr(MPI_Comm_f2c(*comm), *keyval, &target);
    *address = (MPI_Aint)&target;
}

void c_check_address_(const MPI_Fint *comm, const MPI_Fint *keyval)
{
    CHECK(get(comm, keyval) == &target);
}

void c_check_int_(const MPI_Fint *comm, const MPI_Fint *keyval, const MPI_Fint *wanted)
{
    CHECK_EQUAL(*(int *)get(comm, keyval), *wanted);
}

void c_check_aint_(const MPI_Fint *comm, const MPI_Fint *keyval, const MPI_Aint *wanted)
{
    CHECK_EQUAL(*(MPI_Aint *)get(comm, keyval), *wanted);
}

void c_check_deleted_(void)
{
    CHECK_EQUAL(deletions, 6); /* three values and their duplicates */
}
