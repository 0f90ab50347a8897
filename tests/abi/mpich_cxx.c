/* Stands for MPICH 5's C++ library, whose proxy for error handlers is known by the name of its file. */
#include "tests/abi/mpich.h"

void note_class(int comm, int code, void *seen)
{
    (void)comm;
    *(int *)seen = class_of(code);
}
