/* For tests of the stand-in itself: libfabric's objects with no Strand in between. Each case runs in a
 * process of its own, since the stand-in reads its variables once and a broken rule aborts. */
#pragma once

#include "tests/fabrics/standin/standin.h"
#include "tests/support/check.h"

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

typedef struct {
    const char *name, *environment; /* NAME=value, with semicolons between */
    void (*body)(void);
    const char *complaint; /* part of what the stand-in must say as it aborts, or NULL */
} Case;

/* An endpoint with all that it needs. */
typedef struct {
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_cntr *counter;
    struct fid_ep *ep;
} Port;

static struct {
    typeof(fi_getinfo) *getinfo;
    typeof(fi_dupinfo) *dupinfo;
    typeof(fi_freeinfo) *freeinfo;
    typeof(fi_fabric) *fabric;
} api;

static struct fi_info *hints;
static uint32_t api_version = FI_VERSION(1, 17);
static enum fi_wait_obj wait_object = FI_WAIT_NONE;
static Port a, b;
static fi_addr_t to_b;
static struct fi_context2 contexts[4];

#define OK(call) CHECK_EQUAL(call, 0)

/* Linking would let the real library's calls of its own functions reach the stand-in's. */
static inline void load(void)
{
    void *library = dlopen("libfabric.so.1", RTLD_NOW | RTLD_LOCAL);
    CHECK(library && dlsym(library, "standin_counts"));
    api.getinfo = dlsym(library, "fi_getinfo");
    api.dupinfo = dlsym(library, "fi_dupinfo");
    api.freeinfo = dlsym(library, "fi_freeinfo");
    api.fabric = dlsym(library, "fi_fabric");
    hints = api.dupinfo(NULL);
    hints->caps = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_MULTI_RECV;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->mr_mode = FI_MR_ENDPOINT | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED;
}

static inline StandinCounts counts(void)
{
    StandinCounts now;
    CHECK(standin_find_counts(&now));
    return now;
}

static inline struct fi_info *offers(void)
{
    struct fi_info *found;
    return api.getinfo(api_version, NULL, NULL, 0, hints, &found) == 0 ? found : NULL;
}

static inline Port open_domain(struct fi_info *info)
{
    Port port = {.info = info};
    struct fi_av_attr table = {.type = FI_AV_TABLE, .count = 7};
    table.rx_ctx_bits = info->domain_attr->max_ep_rx_ctx > 1 ? 8 : 0;
    OK(api.fabric(info->fabric_attr, &port.fabric, NULL));
    OK(fi_domain(port.fabric, info, &port.domain, NULL));
    OK(fi_av_open(port.domain, &table, &port.av, NULL));
    return port;
}

static inline void bind_and_enable(Port *port)
{
    struct fi_cq_attr queue = {.format = FI_CQ_FORMAT_DATA, .wait_obj = wait_object};
    OK(fi_cq_open(port->domain, &queue, &port->cq, NULL));
    OK(fi_cntr_open(port->domain, &(struct fi_cntr_attr){0}, &port->counter, NULL));
    OK(fi_ep_bind(port->ep, &port->cq->fid, FI_TRANSMIT | FI_SELECTIVE_COMPLETION));
    OK(fi_ep_bind(port->ep, &port->cq->fid, FI_RECV));
    OK(fi_ep_bind(port->ep, &port->counter->fid, FI_READ | FI_WRITE));
    OK(fi_setopt(&port->ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &(size_t){20000}, sizeof(size_t)));
    OK(fi_enable(port->ep));
    CHECK_EQUAL(fi_cq_read(port->cq, NULL, 0), -FI_EAGAIN);
}

/* A new endpoint in the port's domain. */
static inline Port open_endpoint(Port port)
{
    OK(fi_endpoint(port.domain, port.info, &port.ep, NULL));
    OK(fi_ep_bind(port.ep, &port.av->fid, 0));
    bind_and_enable(&port);
    return port;
}

static inline fi_addr_t insert(const Port *port, struct fid_ep *peer)
{
    char name[64];
    fi_addr_t address;
    OK(fi_getname(&peer->fid, name, &(size_t){sizeof name}));
    CHECK_EQUAL(fi_av_insert(port->av, name, 1, &address, 0, NULL), 1);
    return address;
}

static inline void open_pair_on(struct fi_info *first, struct fi_info *second)
{
    a = open_endpoint(open_domain(first));
    b = open_endpoint(open_domain(second));
    to_b = insert(&a, b.ep);
}

static inline void open_pair(void)
{
    struct fi_info *info = offers();
    open_pair_on(info, info);
}

static inline struct fid_mr *expose(const Port *port, const void *data, size_t size, uint64_t access)
{
    static uint64_t keys;
    struct fid_mr *region;
    OK(fi_mr_reg(port->domain, data, size, access, 0, ++keys, 0, &region, NULL));
    if (port->info->domain_attr->mr_mode & FI_MR_ENDPOINT) {
        OK(fi_mr_bind(region, &port->ep->fid, 0));
        OK(fi_mr_enable(region));
    }
    return region;
}

static inline uint64_t remote_address(const void *start)
{
    return b.info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)start : 0;
}

static inline void progress(void)
{
    fi_cq_read(a.cq, NULL, 0);
    fi_cq_read(b.cq, NULL, 0);
}

/* True if the call has to be repeated. */
static inline bool again(ssize_t code)
{
    CHECK(code == 0 || code == -FI_EAGAIN);
    if (code)
        progress();
    return code;
}

static inline struct fi_cq_data_entry await(const Port *port)
{
    struct fi_cq_data_entry entry;
    ssize_t count;
    while ((count = fi_cq_read(port->cq, &entry, 1)) == -FI_EAGAIN)
        progress();
    CHECK_EQUAL(count, 1);
    return entry;
}

/* These three go from a to b. */
static inline void send_message(void *data, size_t size, void *descriptor, uint64_t flags)
{
    const struct fi_msg message = {&(struct iovec){data, size}, &descriptor, 1, to_b, &contexts[0], 0};
    while (again(fi_sendmsg(a.ep, &message, flags)))
        continue;
}

static inline void transfer(bool writes, void *data, size_t size, uint64_t address, uint64_t key,
                            uint64_t flags)
{
    const struct fi_rma_iov remote = {address, size, key};
    const struct fi_msg_rma message = {
        &(struct iovec){data, size}, NULL, 1, to_b, &remote, 1, &contexts[0], 0};
    while (again(writes ? fi_writemsg(a.ep, &message, flags) : fi_readmsg(a.ep, &message, flags)))
        continue;
}

static inline uint64_t fetch(enum fi_op action, uint64_t operand, uint64_t address, uint64_t key)
{
    uint64_t old = 0;
    const struct fi_rma_ioc remote = {address, 1, key};
    const struct fi_msg_atomic message = {
        &(struct fi_ioc){&operand, 1}, NULL, 1, to_b, &remote, 1, FI_UINT64, action, &contexts[0], 0};
    while (again(fi_fetch_atomicmsg(a.ep, &message, &(struct fi_ioc){&old, 1}, NULL, 1, FI_COMPLETION)))
        continue;
    await(&a);
    return old;
}

static inline _Noreturn void run_child(const Case *test)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    alarm(60);
    char *variables = strdup(test->environment), *rest = NULL;
    for (char *one = strtok_r(variables, ";", &rest); one; one = strtok_r(NULL, ";", &rest))
        putenv(one);
    test->body();
    _exit(0);
}

static inline bool case_holds(const Case *test)
{
    int ends[2], status;
    OK(pipe(ends));
    const pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDERR_FILENO);
        run_child(test);
    }
    close(ends[1]);
    char said[8192] = "";
    FILE *output = fdopen(ends[0], "r");
    said[fread(said, 1, sizeof said - 1, output)] = '\0';
    fclose(output);
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    const bool aborted = WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
    const bool holds = test->complaint ? aborted && strstr(said, test->complaint) : status == 0;
    if (!holds)
        fprintf(stderr, "%s with %s ended with status %#x and said: %s\n", test->name, test->environment,
                status, said);
    return holds;
}

#define CASE(body, profile, complaint)                     \
    {                                                      \
#body, "STANDIN_PROFILE=" profile, body, complaint \
    }

static inline int run_cases(const Case *cases, size_t count)
{
    load(); /* once for all the children, since it takes longer than a case */
    bool all = true;
    for (size_t i = 0; i < count; i++)
        all &= case_holds(&cases[i]);
    return !all;
}
