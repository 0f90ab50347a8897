/* Finds the installation from mpiexec's own path. */
#include "src/tools/mpiexec/libraries.h"

#include "src/tools/mpiexec/options.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void prepend_in(Words *environment, const char *name, const char *item, const char *inherited)
{
    const char *earlier = words_value(environment, name);
    earlier = earlier ? earlier : inherited ? inherited : "";
    words_set(environment, name, "%s%s%s", item, *earlier ? ":" : "", earlier);
}

/* Puts an item first in a variable that is a list, for every program. */
static void prepend(const char *name, const char *item)
{
    prepend_in(&options.environment, name, item, getenv(name));
    for (int i = 0; i < options.plan.count; i++)
        if (words_value(&options.plan.programs[i].environment, name))
            prepend_in(&options.plan.programs[i].environment, name, item, NULL);
}

/* A folder below the installation's prefix, or NULL without /proc. The caller frees it. */
static char *installed(const char *folder)
{
    char *prefix = realpath("/proc/self/exe", NULL);
    if (!prefix)
        return NULL;
    for (int level = 0; level < 2 && strrchr(prefix, '/'); level++)
        *strrchr(prefix, '/') = '\0';
    char *path = text_format("%s/%s", prefix, folder);
    free(prefix);
    return path;
}

void libraries_use_abi(void)
{
    const bool mpich = options.abi == ABI_MPICH;
    char *folder = installed(mpich ? "lib/strand/mpich-abi" : "lib/strand/standard-abi");
    if (!folder)
        give_up(STATUS_FAILED, "--abi cannot find the installation without /proc");
    char *library = text_format("%s/%s", folder, mpich ? "libmpi.so.12" : "libmpi_abi.so.1");
    if (access(library, R_OK) != 0)
        give_up(STATUS_FAILED, "--abi %s needs %s, which is not installed", abi_name(options.abi), library);
    prepend("LD_LIBRARY_PATH", folder);
    /* A program's DT_RPATH would beat the search path. The loader cannot preload a name with these in it. */
    if (!strpbrk(library, " :")) {
        /* Stubs with the ABI's sonames, which leave a profiler ahead of the library. */
        char *stubs = mpich ? text_format("%s/preload/libmpi.so.12:%s/preload/libmpich.so.12", folder, folder)
                            : text_format("%s/preload/libmpi_abi.so.1", folder);
        prepend("LD_PRELOAD", stubs);
        free(stubs);
    }
    free(library);
    free(folder);
}

void libraries_guard_open_mpi(void)
{
    /* Open MPI 5 would hand the usual, shorter name on to PMIx, which fails to read such a path. */
    static const char variable[] = "OMPI_MCA_opal_mca_base_component_path";
    const char *earlier = getenv(variable) ? getenv(variable) : getenv("OMPI_MCA_mca_base_component_path");
    char *folder = installed("lib/strand/open-mpi-guard");
    if (folder && !strchr(folder, ':') && access(folder, X_OK) == 0 &&
        !(earlier && strstr(earlier, folder))) {
        /* Open MPI takes these two words for its usual folders, which a job that a rank starts may need. */
        char *path = text_format("%s:%s", folder, earlier ? earlier : "SYSTEM_DEFAULT:USER_DEFAULT");
        setenv(variable, path, true);
        free(path);
    }
    free(folder);
}
