/* A process that no launcher started, or that a rank did: a world of one. */
#include "src/launcher/client.h"

#include "src/launcher/claim.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Signs that this process is one of several, which must not each run as a world of one. Many launchers
 * set the last, so its advice is only for those that none of the others names. */
static const struct {
    const char *variable;
    long least;
    const char *advice;
} signs[] = {
    {"PMI_PORT", 0, "run Hydra without -pmi-port"},
    {"SLURM_STEP_NUM_TASKS", 2, "use srun --mpi=pmi2 or srun --mpi=pmix"},
    {"OMPI_COMM_WORLD_SIZE", 2, "use a version of this launcher that has PMIx, such as prterun"},
    {"MV2_COMM_WORLD_SIZE", 2, "use mpiexec.hydra"},
    {"FLUX_JOB_SIZE", 2, "use flux run -o pmi=simple"},
    {"JSM_NAMESPACE_SIZE", 2, "turn on jsrun's PMIx server"},
    {"PALS_RANKID", 1, "use --pmi=pmix"},
    {"ALPS_APP_PE", 1, "use srun, mpiexec.hydra or prterun"},
    {"PMI_SIZE", 2, "the launcher has to pass a PMI-1 socket in PMI_FD"},
};

/* Cray's launchers give only a rank, so in rank 0 their variables are set without being a sign. */
static const char *advice_for(size_t sign)
{
    for (size_t i = 0; sign == COUNT_OF(signs) - 1 && i < sign; i++)
        if (getenv(signs[i].variable) && signs[i].least == 1)
            return signs[i].advice;
    return signs[sign].advice;
}

static bool is_shown(size_t sign)
{
    const char *value = getenv(signs[sign].variable);
    /* Our mpiexec sets Open MPI's variables too. */
    const char *ours = strncmp(signs[sign].variable, "OMPI_", 5) == 0 ? getenv("MPIEXEC_SIZE") : NULL;
    return value && *value && strtol(value, NULL, 10) >= signs[sign].least &&
           !(ours && strcmp(value, ours) == 0);
}

static Result start(LauncherJob *job)
{
    for (size_t i = 0; i < COUNT_OF(signs) && !claim_is_anothers(); i++) {
        if (is_shown(i))
            return result_fail(
                "a launcher started this process (%s=%.40s), but offers neither PMI-1 nor PMIx; %s",
                signs[i].variable, getenv(signs[i].variable), advice_for(i));
    }
    job->name = "none";
    return getentropy(&job->id, sizeof job->id) == 0
               ? RESULT_OK
               : result_fail("cannot get random numbers: %s", strerror(errno));
}

static Result name(NameAction action, NameRequest *request)
{
    request->refused = true;
    if (action != NAME_PUBLISH && !manager_started())
        return RESULT_OK;
    PmiLink *link;
    const Result result = manager_link(&link);
    return result == RESULT_OK ? pmi_name(link, action, request) : result;
}

const LauncherClient launcher_alone = {.start = start, .name = name};
