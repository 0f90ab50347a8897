/* Each rank prints what it has found around itself, and how a window of as many MiB as the argument says has
 * fared. */
#include "endpoints/base/config.h"
#include "src/environment/hardware.h"
#include "src/init/site.h"
#include "tests/support/test.h"

#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static unsigned long tracer;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int prctl(int option, ...)
{
    va_list rest;
    va_start(rest, option);
    const unsigned long argument = va_arg(rest, unsigned long);
    va_end(rest);
    if (option == PR_SET_PTRACER)
        tracer = argument;
    return (int)syscall(SYS_prctl, option, argument, 0UL, 0UL, 0UL);
}

static void try_window(MPI_Aint size)
{
    void *base;
    MPI_Win win;
    char text[MPI_MAX_ERROR_STRING];
    const int error = MPI_Win_allocate(size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    MPI_Error_string(error, text, &(int){0});
    printf("window: %s\n", error ? text : "made");
    if (!error)
        MPI_Win_free(&win);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "launcher") == 0)
        return printf("%d\n", site_launcher_pid()) < 0;
    test_start(MPI_THREAD_SINGLE);
    test_return_errors();
    if (argc == 1)
        printf("crowded=%d cores=%d tracer=%lu\n", endpoints_config.crowded, endpoints_config.cores, tracer);
    else if (strcmp(argv[1], "unit") == 0)
        printf("unit=%d\n", hardware_instance(hardware_resource_named("hwthread")));
    else
        try_window(strtol(argv[1], NULL, 10) << 20);
    return test_finish();
}
