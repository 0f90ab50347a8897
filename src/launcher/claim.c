/* A claim is a text with a key for each launcher whose variables the process has. It is left in two places.
 * The environment reaches children that have lost their parent. The name of a mapping, which children look
 * for in their ancestors, reaches those that were given an older copy of the environment, as Python's often
 * are. */
#include "src/launcher/claim.h"

#include "endpoints/base/hash.h"
#include "src/launcher/ancestors.h"
#include "src/launcher/pmi_socket.h"
#include "src/launcher/ticket.h"
#include "src/launcher/wire.h"

#include <limits.h>
#include <string.h>
#include <sys/mman.h>

#define CLAIM_VARIABLE "MPIEXEC_CLAIM"

enum { KEY_MAX = 32 };

static _Atomic Standing standing;

static uint64_t hash_variables(const char *name, const char *other_name)
{
    const char *value = getenv(name), *other = getenv(other_name);
    return hash_text(value ? value : "") + 3 * hash_text(other ? other : "");
}

/* Two jobs of Hydra's can have the same variables, so the key ends with the launcher's pid. Where that is not
 * known, the start of the key matches any. Returns the pid, or 0. */
static int make_pmi_key(char key[KEY_MAX])
{
    const bool ours = pmi_socket_is_from_mpiexec();
    const uint64_t hash = hash_variables(ours ? TICKET_VARIABLE : "PMI_FD", "PMI_RANK");
    const int length = sprintf(key, "%016" PRIx64 "-", hash);
    int launcher = 0;
    if (ours)
        pmi_number(getenv("MPIEXEC_PID"), 1, INT_MAX, &launcher);
    else if ((launcher = pmi_socket_maker()))
        sprintf(key + length, "%d-", launcher);
    return launcher;
}

/* `variable` is one that the processes of the rank have. A claim of this very process is from before exec. */
static bool is_claimed(const char *key, const char *variable, int launcher)
{
    const char *claim = getenv(CLAIM_VARIABLE);
    if (claim && strstr(claim, key) && strtol(claim, NULL, 10) != getpid())
        return true;
    for (int pid = getppid(); pid > 0 && pid != launcher; pid = ancestor_parent(pid))
        if (ancestor_shares_variable(pid, variable) && ancestor_maps(pid, key))
            return true;
    return false;
}

static void publish(const char *pmi_key, const char *pmix_key)
{
    char claim[3 * KEY_MAX];
    snprintf(claim, sizeof claim, "%d:%s:%s", getpid(), pmi_key, pmix_key);
    setenv(CLAIM_VARIABLE, claim, true);
    const int fd = memfd_create(claim, MFD_CLOEXEC);
    if (fd < 0)
        return;
    UNUSED const void *mapping = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
    close(fd);
}

/* With both kinds of variables: whether a process inside the PMI rank has started the PMIx launcher. */
static bool is_pmix_inside(int pmi_launcher)
{
    for (int pid = getppid(); pid > 0 && pid != pmi_launcher; pid = ancestor_parent(pid))
        if (ancestor_shares_variable(pid, "PMI_FD") && !ancestor_shares_variable(pid, "PMIX_NAMESPACE"))
            return true;
    return false;
}

static Standing decide(bool pmi, bool pmix)
{
    char pmi_key[KEY_MAX] = "", pmix_key[KEY_MAX] = "";
    const int launcher = pmi ? make_pmi_key(pmi_key) : 0;
    if (pmix)
        sprintf(pmix_key, "%016" PRIx64, hash_variables("PMIX_NAMESPACE", "PMIX_RANK"));
    pmi = pmi && !is_claimed(pmi_key, "PMI_FD", launcher);
    pmix = pmix && !is_claimed(pmix_key, "PMIX_NAMESPACE", 0);
    if (!pmi && !pmix)
        return STANDING_CHILD;
    publish(pmi_key, pmix_key);
    return pmi && !(pmix && is_pmix_inside(launcher)) ? STANDING_PMI : STANDING_PMIX;
}

Standing claim_rank(void)
{
    static bool had_pmi, had_pmix; /* a program may unset them before MPI_Init */
    const bool pmi = getenv("PMI_FD"), pmix = getenv("PMIX_NAMESPACE");
    if (pmi != had_pmi || pmix != had_pmix)
        standing = pmi || pmix ? decide(pmi, pmix) : STANDING_ALONE;
    had_pmi = pmi;
    had_pmix = pmix;
    return standing;
}

bool claim_is_anothers(void)
{
    return standing == STANDING_CHILD;
}
