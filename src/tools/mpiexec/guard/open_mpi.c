/* A plug-in for Open MPI, which does not speak PMI-1 and would start each rank as a world of one. mpiexec
 * puts its folder on Open MPI's component path, so it is loaded early in Open MPI's start-up, however the
 * program came by that library, and by no other process. */
#include "src/launcher/mismatch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A rank may run Open MPI's tools, or a job under Open MPI's launcher, which sets PMIX_NAMESPACE. */
__attribute__((constructor)) static void refuse_a_rank(void)
{
    if (!getenv("PMI_FD") || getenv("PMIX_NAMESPACE") ||
        strcmp(program_invocation_short_name, "ompi_info") == 0)
        return;
    const AbiSet needed = mismatch_abis_needed();
    if (needed)
        mismatch_refuse(abi_set_has(needed, ABI_OPEN_MPI) ? ABI_OPEN_MPI : abi_set_first(needed));
}

/* For those, Open MPI has to find a component here, or it warns. It drops one with this answer in silence. */
static int decline(void)
{
    enum { OPAL_ERR_NOT_AVAILABLE = -16 };
    return OPAL_ERR_NOT_AVAILABLE;
}

/* The layout of version 2.1 of Open MPI's component interface. */
__attribute__((visibility("default"))) struct {
    int interface_version[3];
    char project[16];
    int project_version[3];
    char framework[32];
    int framework_version[3];
    char name[64];
    int version[3];
    int (*open)(void), (*close)(void), (*query)(void), (*register_parameters)(void);
    char unused[256];
} mca_shmem_strand_component = {.interface_version = {2, 1, 0},
                                .project = "opal",
                                .framework = "shmem",
                                .framework_version = {2, 0, 0},
                                .name = "strand",
                                .register_parameters = decline};
