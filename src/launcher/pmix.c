/* The PMIx client, for prterun and Slurm's pmix. libpmix is loaded only under such a launcher, and does its
 * own locking. The first fence brings all cards to every host, since Flux cannot fetch one on demand and
 * elsewhere that takes a round trip. Only sessions ask for cards before it has ended. */
#include "src/launcher/client.h"

#if STRAND_HAVE_PMIX

#include "endpoints/base/hash.h"
#include "endpoints/base/memory.h"

#include <dlfcn.h>
#include <errno.h>
#include <pmix.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>

/* The header's macros for filling and freeing structures call into the library, so they are not used. */
static struct {
    __typeof__(PMIx_Init) *init;
    __typeof__(PMIx_Finalize) *finalize;
    __typeof__(PMIx_Abort) *abort;
    __typeof__(PMIx_Put) *put;
    __typeof__(PMIx_Commit) *commit;
    __typeof__(PMIx_Fence_nb) *fence;
    __typeof__(PMIx_Get) *get;
    __typeof__(PMIx_Get_nb) *get_later;
    __typeof__(PMIx_Publish) *publish;
    __typeof__(PMIx_Lookup) *lookup;
    __typeof__(PMIx_Unpublish) *unpublish;
    __typeof__(PMIx_Error_string) *error_string;
} pmix;

static pmix_proc_t self;
static const pmix_key_t card_key = "strand.card";

/* Callbacks run in a thread of libpmix. They set these, and then signal the descriptor. */
typedef enum { ANSWER_NONE, ANSWER_DUE, ANSWER_GIVEN } Answer;
static _Atomic Answer *answers; /* to the request for each rank's card */
static _Atomic bool in_fence;
static int fences;
static _Atomic pmix_status_t fence_status;
static int news;

/* The process is the server's client only while something needs that: the runtime, unless it rests, or a
 * thread that fetches a card meanwhile. Otherwise it has finalised, and may leave in any way. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int users;     /* guarded by the mutex */
static bool attached; /* likewise */
static bool leaves_to_rest;

static char *host_names;   /* with commas between them */
static _Atomic int *hosts; /* of each rank, plus one; 0 until it is needed */

static Result load(void)
{
    const struct {
        const char *name;
        void *pointer;
    } symbols[] = {{"PMIx_Init", &pmix.init},
                   {"PMIx_Finalize", &pmix.finalize},
                   {"PMIx_Abort", &pmix.abort},
                   {"PMIx_Put", &pmix.put},
                   {"PMIx_Commit", &pmix.commit},
                   {"PMIx_Fence_nb", &pmix.fence},
                   {"PMIx_Get", &pmix.get},
                   {"PMIx_Get_nb", &pmix.get_later},
                   {"PMIx_Publish", &pmix.publish},
                   {"PMIx_Lookup", &pmix.lookup},
                   {"PMIx_Unpublish", &pmix.unpublish},
                   {"PMIx_Error_string", &pmix.error_string}};
    /* Global, since its plug-ins may expect to find its symbols. */
    void *library = dlopen("libpmix.so.2", RTLD_NOW | RTLD_GLOBAL);
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        void *address = library ? dlsym(library, symbols[i].name) : NULL;
        if (!address)
            return result_fail("the launcher speaks PMIx, which needs libpmix (Debian's libpmix2): %s",
                               dlerror());
        memcpy(symbols[i].pointer, &address, sizeof address);
    }
    return RESULT_OK;
}

static Result check(pmix_status_t status, const char *call)
{
    return status == PMIX_SUCCESS ? RESULT_OK : result_fail("%s failed: %s", call, pmix.error_string(status));
}

/* `name` may be NULL. Call detach afterwards, also if this fails. */
static pmix_status_t attach(pmix_proc_t *name)
{
    pthread_mutex_lock(&mutex);
    users++;
    const pmix_status_t status = attached ? PMIX_SUCCESS : pmix.init(name, NULL, 0);
    attached = status == PMIX_SUCCESS;
    pthread_mutex_unlock(&mutex);
    return status;
}

static void detach(void)
{
    pthread_mutex_lock(&mutex);
    if (--users == 0 && attached)
        pmix.finalize(NULL, 0);
    attached &= users > 0;
    pthread_mutex_unlock(&mutex);
}

static pmix_proc_t process(pmix_rank_t rank)
{
    pmix_proc_t other = self;
    other.rank = rank;
    return other;
}

/* What the launcher gave at start-up, or NULL. The caller frees it. */
static pmix_value_t *job_value(pmix_rank_t rank, const char *name)
{
    const pmix_proc_t owner = process(rank);
    const pmix_info_t local_only = {.key = PMIX_OPTIONAL, .value = {.type = PMIX_BOOL, .data.flag = true}};
    pmix_key_t key;
    snprintf(key, sizeof key, "%s", name);
    pmix_value_t *value;
    return pmix.get(&owner, key, &local_only, 1, &value) == PMIX_SUCCESS ? value : NULL;
}

/* -1 if there is none. */
static int job_number(pmix_rank_t rank, const char *name)
{
    pmix_value_t *value = job_value(rank, name);
    const bool found = value && (value->type == PMIX_UINT32 || value->type == PMIX_INT);
    const int number = found ? (int)value->data.uint32 : -1;
    free(value);
    return number;
}

/* NULL if there is none. The caller frees it. */
static char *job_text(pmix_rank_t rank, const char *name)
{
    pmix_value_t *value = job_value(rank, name);
    char *text = value && value->type == PMIX_STRING ? value->data.string : NULL;
    free(value);
    return text;
}

/* By name, since neither Slurm nor PRRTE always gives PMIX_NODEID for the ranks of other hosts. */
static int find_host(int rank)
{
    char *name = job_text(rank, PMIX_HOSTNAME);
    const char *next = host_names;
    for (int host = 0; name && *next; host++) {
        const size_t length = strcspn(next, ",");
        if (length == strlen(name) && strncmp(next, name, length) == 0) {
            free(name);
            return host;
        }
        next += length + (next[length] == ',');
    }
    result_fatal("the PMIx launcher does not say which host rank %d is on", rank);
}

static int node_of(int rank)
{
    if (!hosts[rank])
        hosts[rank] = 1 + find_host(rank);
    return hosts[rank] - 1;
}

static Result learn_hosts(const LauncherJob *job)
{
    if (!(host_names = job_text(PMIX_RANK_WILDCARD, PMIX_NODE_LIST)))
        return result_fail("the PMIx launcher does not list the job's hosts");
    return (hosts = memory_zeroed(job->size, sizeof *hosts)) ? RESULT_OK : RESULT_NO_MEMORY;
}

static Result start(LauncherJob *job)
{
    job->name = "PMIx";
    Result result = load();
    users = 0; /* of an attempt that failed */
    if (result == RESULT_OK)
        result = check(attach(&self), "PMIX_NAMESPACE is set, but PMIx_Init");
    if (result != RESULT_OK)
        return result;
    const char *stores = getenv("PMIX_GDS_MODULE");
    leaves_to_rest = getenv("PRTE_LAUNCHED") && !(stores && strstr(stores, "ds"));
    job->id = hash_text(self.nspace);
    job->rank = (int)self.rank;
    job->size = job_number(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE);
    job->local_size = job_number(PMIX_RANK_WILDCARD, PMIX_LOCAL_SIZE);
    job->universe_size = job_number(PMIX_RANK_WILDCARD, PMIX_UNIV_SIZE);
    job->appnum = job_number(self.rank, PMIX_APPNUM);
    if (job->rank < 0 || job->rank >= job->size || job->local_size < 1)
        return result_fail("the PMIx launcher does not give the job's size");
    if (job->universe_size >= 0 && job->universe_size < job->size)
        job->universe_size = job->size;
    if (!(answers = memory_zeroed(job->size, sizeof *answers)))
        return RESULT_NO_MEMORY;
    if ((news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return result_fail("cannot make a descriptor: %s", strerror(errno));
    return job->local_size == job->size ? RESULT_OK : learn_hosts(job);
}

static Result get_card(int rank, char card[LAUNCHER_VALUE_MAX])
{
    const pmix_proc_t owner = process(rank);
    pmix_value_t *found;
    pmix_status_t status = attach(NULL);
    if (status == PMIX_SUCCESS)
        status = pmix.get(&owner, card_key, NULL, 0, &found);
    detach();
    if (status != PMIX_SUCCESS)
        return result_fail("the launcher has no card of rank %d: %s", rank, pmix.error_string(status));
    char *text = found->type == PMIX_STRING ? found->data.string : NULL;
    snprintf(card, LAUNCHER_VALUE_MAX, "%s", text ? text : "");
    free(text);
    free(found);
    return RESULT_OK;
}

static void card_came(pmix_status_t status, UNUSED pmix_value_t *value, void *argument)
{
    _Atomic Answer *answer = argument;
    *answer = status == PMIX_SUCCESS ? ANSWER_GIVEN : ANSWER_NONE;
    if (status == PMIX_SUCCESS)
        eventfd_write(news, 1);
}

/* The server holds the request until the rank has committed, or for as long as it sees fit. */
static Result has_announced(int rank)
{
    const pmix_proc_t owner = process(rank);
    Answer none = ANSWER_NONE;
    if (atomic_compare_exchange_strong(&answers[rank], &none, ANSWER_DUE) &&
        pmix.get_later(&owner, card_key, NULL, 0, card_came, (void *)&answers[rank]) != PMIX_SUCCESS)
        answers[rank] = ANSWER_NONE;
    return answers[rank] == ANSWER_GIVEN ? RESULT_OK : RESULT_RETRY;
}

static void fence_done(pmix_status_t status, UNUSED void *argument)
{
    fence_status = status;
    in_fence = false;
    eventfd_write(news, 1);
}

static Result fence_enter(void)
{
    const pmix_proc_t all = process(PMIX_RANK_WILDCARD);
    static pmix_info_t collect = {.key = PMIX_COLLECT_DATA, .value = {.type = PMIX_BOOL, .data.flag = true}};
    /* Under Slurm 22.05, a fence that collects nothing can end before other hosts have entered it. */
    const bool all_data = fences++ == 0 || strncmp(self.nspace, "slurm.", 6) == 0;
    in_fence = true;
    const pmix_status_t status = pmix.fence(&all, 1, all_data ? &collect : NULL, all_data, fence_done, NULL);
    if (status != PMIX_SUCCESS)
        fence_done(status == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : status, NULL);
    return RESULT_OK;
}

static Result fence_test(void)
{
    eventfd_read(news, &(eventfd_t){0});
    return in_fence ? RESULT_RETRY : check(fence_status, "the launcher's barrier");
}

static int descriptor(void)
{
    return news;
}

static Result announce(const char *card, UNUSED bool needs_all)
{
    pmix_value_t text = {.type = PMIX_STRING, .data.string = (char *)card};
    Result result = check(pmix.put(PMIX_GLOBAL, card_key, &text), "PMIx_Put");
    if (result == RESULT_OK)
        result = check(pmix.commit(), "PMIx_Commit");
    return result == RESULT_OK ? fence_enter() : result;
}

/* `port` may be NULL. */
static bool look_up(const pmix_info_t *entry, char *port)
{
    pmix_pdata_t found = {0};
    memcpy(found.key, entry->key, sizeof found.key);
    if (pmix.lookup(&found, 1, NULL, 0) != PMIX_SUCCESS || found.value.type != PMIX_STRING ||
        !found.value.data.string)
        return false;
    if (port)
        snprintf(port, LAUNCHER_PORT_MAX, "%s", found.value.data.string);
    free(found.value.data.string);
    return true;
}

static Result name(NameAction action, NameRequest *request)
{
    /* The prefix keeps a service from being taken for one of PMIx's directives. */
    pmix_info_t entry = {.value = {.type = PMIX_STRING, .data.string = request->port}};
    snprintf(entry.key, sizeof entry.key, "strand.%s", request->service);
    if (action == NAME_PUBLISH) /* PRRTE would take a name twice */
        request->refused = look_up(&entry, NULL) || pmix.publish(&entry, 1) != PMIX_SUCCESS;
    else if (action == NAME_UNPUBLISH)
        request->refused = pmix.unpublish((char *[]){entry.key, NULL}, NULL, 0) != PMIX_SUCCESS;
    else
        request->refused = !look_up(&entry, request->port);
    return RESULT_OK;
}

static void abort_job(int status)
{
    pmix.abort(status, "the MPI program aborted", NULL, 0);
}

/* PRRTE fails a job in which a rank exits without having finalised, and Slurm does not mind. A client that
 * comes back finds no cards in the stores ds12 and ds21 of PMIx 4, so with those it has to stay. If the
 * server refuses it a second time, the next request for a card says so. */
static void rest(bool resting)
{
    if (!leaves_to_rest)
        return;
    if (resting)
        detach();
    else
        attach(NULL);
}

/* If this rank has used only sessions, others may still wait for it in MPI_Finalize. */
static void finish(void)
{
    if (fences == 1 && !in_fence)
        fence_enter();
    if (attached)
        pmix.finalize(NULL, 0);
}

const LauncherClient launcher_pmix = {.start = start,
                                      .announce = announce,
                                      .card = get_card,
                                      .has_announced = has_announced,
                                      .fence_enter = fence_enter,
                                      .fence_test = fence_test,
                                      .descriptor = descriptor,
                                      .node_of = node_of,
                                      .name = name,
                                      .abort = abort_job,
                                      .rest = rest,
                                      .finish = finish};

#else

static Result start(UNUSED LauncherJob *job)
{
    return result_fail("the launcher speaks PMIx, but Strand was built without its headers (Debian's "
                       "libpmix-dev); rebuild it, or use srun --mpi=pmi2 or mpiexec.hydra");
}

const LauncherClient launcher_pmix = {.start = start};

#endif
