/* Queries about the environment, the timer and MPI_Alloc_mem. Any thread may enter. */
#include "src/environment/environment.h"

#include "endpoints/base/clock.h"
#include "endpoints/base/map.h"
#include "endpoints/base/memory.h"
#include "locks/lock.h"
#include "src/core/errhandler.h"
#include "src/core/error_codes.h"
#include "src/core/runtime.h"
#include "src/launcher/claim.h"
#include "src/launcher/launcher.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

static int program_argc;
static char **program_argv;

/* Read at once, since start-up may change the environment while another thread asks. */
static char launched_size[16];

static void note_arguments(int argc, char **argv)
{
    const char *size = getenv("PMI_SIZE");
    snprintf(launched_size, sizeof launched_size, "%s", size ? size : "");
    program_argc = argc;
    program_argv = argv;
}

/* glibc gives the program's arguments to the initialisers of its libraries too. As a `constructor` this would
 * lose them, since link-time optimisation merges those into one function without parameters. */
__attribute__((section(".init_array"), used)) static void (*initialiser)(int, char **) = note_arguments;

const char *thread_level_name(int level)
{
    switch (level) {
    case MPI_THREAD_SINGLE:
        return "MPI_THREAD_SINGLE";
    case MPI_THREAD_FUNNELED:
        return "MPI_THREAD_FUNNELED";
    case MPI_THREAD_SERIALIZED:
        return "MPI_THREAD_SERIALIZED";
    case MPI_THREAD_MULTIPLE:
        return "MPI_THREAD_MULTIPLE";
    default:
        return NULL;
    }
}

void environment_put_memory_kinds(Info *info)
{
    info_put(info, "mpi_memory_alloc_kinds", "mpi,system");
}

static void put_command(Info *info, int argc, char *const *argv)
{
    if (argc < 1 || !argv || !argv[0])
        return;
    info_put(info, "command", argv[0]);
    char joined[MPI_MAX_INFO_VAL + 1];
    size_t used = 0;
    for (int i = 1; i < argc && argv[i] && used < sizeof joined; i++)
        used += snprintf(joined + used, sizeof joined - used, "%s%s", i > 1 ? " " : "", argv[i]);
    if (used)
        info_put(info, "argv", joined);
}

/* Only what is known before start-up, so that the answer does not depend on when it is asked for. */
static void describe_process(Info *info, int argc, char *const *argv)
{
    put_command(info, argc, argv);
    struct utsname host;
    uname(&host);
    info_put(info, "host", host.nodename);
    info_put(info, "arch", host.machine);
    char directory[MPI_MAX_INFO_VAL];
    if (getcwd(directory, sizeof directory))
        info_put(info, "wdir", directory);
    info_put(info, "mpi_initial_errhandler", errhandler_initial_name());
    environment_put_memory_kinds(info);
    if (*launched_size && !claim_is_anothers())
        info_put(info, "maxprocs", launched_size);
}

void environment_publish(int thread_level)
{
    describe_process(&info_env, program_argc, program_argv);
    info_put_number(&info_env, "maxprocs", runtime_size());
    info_put(&info_env, "thread_level", thread_level_name(thread_level));
}

int PMPI_Info_create_env(int argc, char *argv[], MPI_Info *info)
{
    if (!info || argc < 0)
        return error_raise(info ? error_new(MPI_ERR_ARG, "argc is %d, which is negative", argc)
                                : error_null("info"),
                           __func__);
    Info *made = info_new();
    describe_process(made, argv ? argc : program_argc, argv ? argv : program_argv);
    return error_raise(info_finish(made, info), __func__);
}
MPI_ALIAS(MPI_Info_create_env);

bool environment_attribute(int keyval, void *value, int *flag)
{
    static const int tag_bound = INT_MAX, anyone = MPI_ANY_SOURCE, nobody = MPI_PROC_NULL, truth[] = {0, 1};
    const int *found;
    switch (keyval) {
    case MPI_TAG_UB:
        found = &tag_bound;
        break;
    case MPI_IO:
        found = &anyone;
        break;
    case MPI_HOST:
        found = &nobody;
        break;
    case MPI_WTIME_IS_GLOBAL:
        found = &truth[launcher_job.one_host];
        break;
    case MPI_LASTUSEDCODE:
        found = &user_code_last;
        break;
    case MPI_APPNUM:
        found = launcher_job.appnum < 0 ? NULL : &launcher_job.appnum;
        break;
    case MPI_UNIVERSE_SIZE:
        found = launcher_job.universe_size < 0 ? NULL : &launcher_job.universe_size;
        break;
    default:
        return false;
    }
    *flag = found != NULL;
    if (found)
        *(const int **)value = found;
    return true;
}

int PMPI_Get_version(int *version, int *subversion)
{
    if (!version || !subversion)
        return error_raise(error_null(version ? "subversion" : "version"), __func__);
    *version = MPI_VERSION;
    *subversion = MPI_SUBVERSION;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Get_version);

int PMPI_Get_library_version(char *version, int *resultlen)
{
    if (!version || !resultlen)
        return error_raise(error_null(version ? "resultlen" : "version"), __func__);
    *resultlen =
        snprintf(version, MPI_MAX_LIBRARY_VERSION_STRING, "Strand %s (MPI %d.%d, standard ABI %d.%d)",
                 STRAND_VERSION, MPI_VERSION, MPI_SUBVERSION, MPI_ABI_VERSION, MPI_ABI_SUBVERSION);
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Get_library_version);

int PMPI_Get_processor_name(char *name, int *resultlen)
{
    if (!name || !resultlen)
        return error_raise(error_null(name ? "resultlen" : "name"), __func__);
    struct utsname host;
    uname(&host);
    *resultlen = snprintf(name, MPI_MAX_PROCESSOR_NAME, "%s", host.nodename);
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Get_processor_name);

double PMPI_Wtime(void)
{
    return (double)clock_nanoseconds() * 1e-9;
}
MPI_ALIAS(MPI_Wtime);

double PMPI_Wtick(void)
{
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC, &tick);
    return (double)tick.tv_sec + (double)tick.tv_nsec * 1e-9;
}
MPI_ALIAS(MPI_Wtick);

/* From the addresses that MPI_Alloc_mem gave out to the blocks that hold them. */
static Lock blocks_lock;
static Map blocks;

static int allocate(MPI_Aint size, const Info *info, void **base)
{
    if (size < 0)
        return error_new(MPI_ERR_SIZE, "size is %lld, which is negative", (long long)size);
    int64_t asked = CACHE_LINE;
    info_get_number(info, "mpi_minimum_memory_alignment", &asked);
    if (asked <= 0 || asked & (asked - 1))
        return error_new(MPI_ERR_INFO_VALUE,
                         "mpi_minimum_memory_alignment is %lld, which is not a power of two",
                         (long long)asked);
    const size_t alignment = size_max((size_t)asked, CACHE_LINE), room = (size_t)size + alignment;
    void *block = room <= PTRDIFF_MAX ? memory_alloc(room) : NULL;
    const uintptr_t address = size_round_up((uintptr_t)block, alignment);
    lock_acquire(&blocks_lock, LOCK_LEAF);
    const bool stored = block && map_put(&blocks, address, block);
    lock_release(&blocks_lock);
    if (!stored) {
        free(block);
        return error_new(MPI_ERR_NO_MEM, "there is no memory for %lld bytes", (long long)size);
    }
    *base = (void *)address;
    return MPI_SUCCESS;
}

int PMPI_Alloc_mem(MPI_Aint size, MPI_Info info, void *baseptr)
{
    Info *hints;
    int error = baseptr ? runtime_check() : error_null("baseptr");
    if (!error)
        error = info_check(info, &hints);
    return error_raise(error ? error : allocate(size, hints, baseptr), __func__);
}
MPI_ALIAS(MPI_Alloc_mem);

int PMPI_Free_mem(void *base)
{
    lock_acquire(&blocks_lock, LOCK_LEAF);
    void *block = map_remove(&blocks, (uintptr_t)base);
    lock_release(&blocks_lock);
    if (base && !block)
        return error_raise(error_new(MPI_ERR_BASE, "base is %p, which is not from MPI_Alloc_mem", base),
                           __func__);
    free(block);
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Free_mem);
