/* GCC's OpenMP runtime binds the first thread before main. The helper thread may still run in all places. */
#include "endpoints/base/processors.h"
#include "tests/progress/helper_thread.h"

int omp_get_num_places(void);

int main(void)
{
    test_start(MPI_THREAD_FUNNELED);
    Processors allowed;
    const int places = omp_get_num_places();
    CHECK(sched_getaffinity((pid_t)helper_status("\nPid:"), sizeof allowed, allowed.parts) == 0);
    CHECK(CPU_COUNT_S(sizeof allowed, allowed.parts) >= places);
    const int status = test_finish();
    return places > 1 ? status : TEST_SKIPPED;
}
