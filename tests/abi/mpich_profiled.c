/* Passes if its calls go through mpich_profiler.c to Strand, and not to mpich_decoy.c. */
#include "tests/abi/mpich.h"
#include "tests/support/check.h"

int main(void)
{
    CHECK_EQUAL(MPI_Init(NULL, NULL), 0);
    CHECK(getenv("PROFILER_SAW"));
    return MPI_Finalize();
}
