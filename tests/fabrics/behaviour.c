/* What the stand-in offers, moves, counts and refuses for a program that keeps the rules. */
#include "tests/fabrics/card.h"

#include <poll.h>

enum { LARGE = 1 << 18 };

static char data[LARGE], window[LARGE];

static bool is_offered(const struct fi_info *info, const char *provider)
{
    return info && !strncmp(info->fabric_attr->prov_name, provider, strlen(provider));
}

static void close_port(const Port *port)
{
    struct fid *const order[] = {&port->ep->fid, &port->counter->fid, &port->cq->fid,
                                 &port->av->fid, &port->domain->fid,  &port->fabric->fid};
    for (size_t i = 0; i < sizeof order / sizeof *order; i++)
        OK(fi_close(order[i]));
}

static void moves_data(void)
{
    open_pair();
    memset(data, 7, LARGE);
    OK(fi_trecv(b.ep, window, LARGE, NULL, FI_ADDR_UNSPEC, 5, 0, &contexts[1]));
    while (again(fi_tsend(a.ep, data, LARGE, NULL, to_b, 5, &contexts[0])))
        continue;
    CHECK_EQUAL(await(&b).len, LARGE);
    CHECK(!memcmp(data, window, LARGE));

    struct fid_mr *region = expose(&b, window, LARGE, FI_REMOTE_READ | FI_REMOTE_WRITE);
    const uint64_t start = remote_address(window), key = fi_mr_key(region);
    uint64_t word = 40;
    transfer(true, &word, sizeof word, start + 64, key, FI_INJECT | FI_DELIVERY_COMPLETE);
    word = 0;
    while (fi_cntr_read(a.counter) < 1)
        fi_cq_read(b.cq, NULL, 0);
    CHECK_EQUAL(fi_cq_read(a.cq, &(struct fi_cq_data_entry){0}, 1), -FI_EAGAIN);
    CHECK_EQUAL(fetch(FI_SUM, 2, start + 64, key), 40);
    CHECK_EQUAL(fetch(FI_ATOMIC_READ, 0, start + 64, key), 42);
    transfer(false, data, LARGE, start, key, FI_COMPLETION);
    CHECK(await(&a).op_context == &contexts[0] && !memcmp(data, window, LARGE));

    OK(fi_close(&region->fid));
    close_port(&a);
    close_port(&b);
    const StandinCounts c = counts();
    CHECK(c.tagged_sends == 1 && c.tagged_receives == 1 && c.reads == 1 && c.writes == 1 && c.atomics == 2);
    CHECK(c.injects == 1 && c.card_operations[0] == 5 && c.av_count == 7 && c.api_version == api_version);
    CHECK(c.domains.peak == 2 && c.endpoints.peak == 2 && !c.domains.open && !c.endpoints.open &&
          !c.regions.open);
}

static void post_multi_receive(size_t half)
{
    const struct iovec buffer = {window + half * (LARGE / 2), 50000};
    OK(fi_recvmsg(b.ep, &(struct fi_msg){&buffer, NULL, 1, FI_ADDR_UNSPEC, &contexts[1 + half], 0},
                  FI_MULTI_RECV));
}

/* Bursts of injected and long messages, of which some come while no buffer is posted. */
static void fills_multi_receive_buffers(void)
{
    enum { ROUNDS = 20, BURST = 24, STRIDE = 10000 };
    open_pair();
    post_multi_receive(0);
    post_multi_receive(1);
    uint64_t state = 1;
    for (int round = 0; round < ROUNDS; round++) {
        size_t sizes[BURST];
        for (int i = 0; i < BURST; i++) {
            const bool injects = test_random(&state, 3) == 0;
            sizes[i] = 1 + test_random(&state, injects ? a.info->tx_attr->inject_size : STRIDE);
            memset(data + i * STRIDE, i, sizes[i]);
            send_message(data + i * STRIDE, sizes[i], NULL, injects ? FI_INJECT : 0);
            memset(data + i * STRIDE, -1, injects ? sizes[i] : 0);
        }
        for (int received = 0; received < BURST;) {
            const struct fi_cq_data_entry entry = await(&b);
            const unsigned char *got = entry.buf;
            if (entry.flags & FI_RECV) { /* a release may come alone */
                CHECK(got[0] < BURST && got[entry.len - 1] == got[0] && entry.len == sizes[got[0]]);
                sizes[got[0]] = 0;
                received++;
            }
            const size_t half = entry.op_context == &contexts[2];
            if (entry.flags & FI_MULTI_RECV) {
                memset(window + half * (LARGE / 2), -1, LARGE / 2);
                post_multi_receive(half);
            }
        }
    }
    CHECK(counts().multi_receives > ROUNDS && counts().sends == ROUNDS * BURST && !counts().receives);
}

/* Whether a message makes the receiver's descriptor readable. The first one makes the connection. */
static bool wakes(int milliseconds)
{
    wait_object = FI_WAIT_FD;
    open_pair();
    struct pollfd watch = {.events = POLLIN};
    OK(fi_control(&b.cq->fid, FI_GETWAIT, &watch.fd));
    CHECK_EQUAL(counts().queues_with_wait_object, 2);
    OK(fi_recv(b.ep, window, 8, NULL, FI_ADDR_UNSPEC, &contexts[1]));
    OK(fi_recv(b.ep, window, 8, NULL, FI_ADDR_UNSPEC, &contexts[2]));
    send_message(data, 8, NULL, 0);
    await(&b);
    while (again(fi_trywait(b.fabric, &(struct fid *){&b.cq->fid}, 1)) || poll(&watch, 1, 0))
        progress();
    send_message(data, 8, NULL, 0);
    fi_cq_read(a.cq, NULL, 0);
    return poll(&watch, 1, milliseconds) == 1;
}

static void descriptor_fires(void)
{
    CHECK(wakes(-1));
}

static void descriptor_never_fires(void)
{
    CHECK(!wakes(20));
}

static void descriptor_is_refused(void)
{
    a = open_domain(offers());
    const int code = fi_cq_open(a.domain, &(struct fi_cq_attr){.wait_obj = FI_WAIT_FD}, &a.cq, NULL);
    CHECK_EQUAL(code ? code : fi_control(&a.cq->fid, FI_GETWAIT, &(int){0}), -FI_ENOSYS);
}

static void poll_own_context(int thread)
{
    for (int i = 0; i < 2000; i++)
        fi_cq_read(thread ? a.cq : b.cq, NULL, 0);
}

static void contexts_are_endpoints(void)
{
    hints->caps |= FI_NAMED_RX_CTX;
    hints->domain_attr->threading = FI_THREAD_COMPLETION;
    hints->ep_attr->tx_ctx_cnt = hints->ep_attr->rx_ctx_cnt = 40;
    a = b = open_domain(offers());
    struct fid_ep *scalable, *other;
    OK(fi_scalable_ep(a.domain, a.info, &scalable, NULL));
    CHECK_EQUAL(counts().endpoints.open, 40);
    CHECK_EQUAL(fi_scalable_ep(a.domain, a.info, &other, NULL), -FI_ENOMEM);
    OK(fi_scalable_ep_bind(scalable, &a.av->fid, 0));
    OK(fi_tx_context(scalable, 3, NULL, &a.ep, NULL));
    OK(fi_rx_context(scalable, 39, NULL, &b.ep, NULL));
    OK(fi_tx_context(scalable, 39, NULL, &other, NULL));
    CHECK(other == b.ep);
    bind_and_enable(&a);
    bind_and_enable(&b);
    to_b = fi_rx_addr(insert(&a, scalable), 39, 8);
    OK(fi_recv(b.ep, window, 8, NULL, FI_ADDR_UNSPEC, &contexts[1]));
    send_message(data, 8, NULL, 0);
    CHECK(await(&b).op_context == &contexts[1]);
    test_threads(2, poll_own_context);
}

static void refuses_past_limits(void)
{
    open_pair();
    struct fid_domain *domain;
    struct fid_ep *ep;
    struct fid_mr *region = expose(&a, data, 60, FI_SEND);
    CHECK_EQUAL(fi_domain(a.fabric, a.info, &domain, NULL), -FI_ENODEV);
    CHECK_EQUAL(fi_endpoint(a.domain, a.info, &ep, NULL), -FI_ENOSPC);
    CHECK_EQUAL(fi_mr_reg(a.domain, data, 41, FI_SEND, 0, 0, 0, &region, NULL), -FI_ENOMEM);
    region = expose(&a, data, 1, FI_SEND);
    CHECK_EQUAL(fi_mr_reg(a.domain, data, 1, FI_SEND, 0, 0, 0, &region, NULL), -FI_ENOMEM);
    OK(fi_close(&region->fid));
    expose(&a, data, 40, FI_SEND);
    const StandinCounts c = counts();
    CHECK(c.domains.refused == 1 && c.endpoints.refused == 1 && c.regions.refused == 1);
    CHECK(c.registered_bytes.refused == 1 && c.registration_calls == 5);
}

/* Ten reads, each with a registration of the same source. */
static void counts_registrations(void)
{
    open_pair();
    for (int i = 0; i < 10; i++) {
        struct fid_mr *region = expose(&b, window, LARGE, FI_REMOTE_READ);
        transfer(false, data, LARGE, remote_address(window), fi_mr_key(region), FI_COMPLETION);
        await(&a);
        OK(fi_close(&region->fid));
    }
    CHECK_EQUAL(counts().registration_calls, 10);
    CHECK_EQUAL(counts().device_registrations, strtol(getenv("EXPECTED"), NULL, 10));
}

static void local_mr_turns_the_cache_off(void)
{
    hints->domain_attr->mr_mode |= FI_MR_LOCAL;
    a = open_domain(offers());
    expose(&a, data, 8, FI_SEND);
    expose(&a, data, 8, FI_SEND);
    CHECK(counts().local_mr && counts().device_registrations == 2);
}

static void refuses_read_only_memory(void)
{
    static const char constant[] = "read-only";
    a = open_domain(offers());
    struct fid_mr *region;
    CHECK_EQUAL(fi_mr_reg(a.domain, constant, sizeof constant, FI_REMOTE_READ, 0, 0, 0, &region, NULL),
                -FI_EFAULT);
}

static void write_once(void)
{
    open_pair();
    transfer(true, data, 8, remote_address(window), fi_mr_key(expose(&b, window, 8, FI_REMOTE_WRITE)), 0);
}

static void old_api_emulates_rma(void)
{
    write_once();
    api_version = FI_VERSION(1, 18);
    write_once();
    api_version = FI_VERSION(1, 17);
    setenv("FI_EFA_USE_DEVICE_RDMA", "1", 1);
    write_once();
    CHECK(counts().writes == 3 && counts().emulated_rma == 1);
}

static void second_completion_fails(void)
{
    write_once();
    CHECK_EQUAL(fi_cntr_readerr(a.counter), 0);
    write_once();
    CHECK_EQUAL(fi_cntr_readerr(a.counter), 1);
    struct fi_cq_err_entry error = {0};
    CHECK_EQUAL(fi_cq_read(a.cq, &error, 1), -FI_EAVAIL);
    CHECK_EQUAL(fi_cq_readerr(a.cq, &error, 0), 1);
    CHECK(error.err == FI_EIO && error.op_context == &contexts[0]);
    CHECK(!strcmp(fi_cq_strerror(a.cq, error.prov_errno, error.err_data, NULL, 0), STANDIN_FAILURE_TEXT));
}

static void tcp_is_the_second_choice(void)
{
    struct fi_info *info = offers();
    CHECK(is_offered(info, "cxi") && is_offered(info->next, "tcp"));
    OK(api.fabric(info->fabric_attr, &a.fabric, NULL));
    CHECK_EQUAL(fi_domain(a.fabric, info, &a.domain, NULL), -FI_ENOSYS);
    open_domain(info->next);
    setenv("FI_PROVIDER", "^cxi", 1);
    CHECK(is_offered(offers(), "tcp"));
    setenv("FI_PROVIDER", "verbs,cxi", 1);
    CHECK(is_offered(offers(), "cxi") && !offers()->next);
}

static void hints_must_suit(void)
{
    const struct fi_info *info = api.dupinfo(offers());
    const struct fi_pci_attr *pci = &info->nic->bus_attr->attr.pci;
    CHECK(is_offered(info, "opx") && !strcmp(info->domain_attr->name, "hfi1_3"));
    CHECK(pci->bus_id == 0xc1 && pci->function_id == 2 && info->nic->link_attr->state == FI_LINK_DOWN);
    hints->caps |= FI_NAMED_RX_CTX;
    CHECK(!is_offered(offers(), "opx"));
    hints->caps = FI_MSG;
    hints->mode = FI_CONTEXT;
    CHECK(!is_offered(offers(), "opx"));
}

static void local_mr_is_required(void)
{
    CHECK(!is_offered(offers(), "cxi"));
    hints->domain_attr->mr_mode |= FI_MR_LOCAL;
    CHECK(is_offered(offers(), "cxi"));
}

static const Case cases[] = {
    CASE(moves_data, "cxi", NULL),
    CASE(moves_data, "efa", NULL),
    CASE(moves_data, "verbs", NULL),
    CASE(moves_data, "verbs-rxd", NULL),
    CASE(moves_data, "opx", NULL),
    CASE(moves_data, "psm3", NULL),
    CASE(moves_data, "psm3-ethernet", NULL),
    CASE(fills_multi_receive_buffers, "efa", NULL),
    CASE(fills_multi_receive_buffers, "opx", NULL),
    CASE(descriptor_fires, "cxi", NULL),
    CASE(descriptor_fires, "verbs", NULL),
    CASE(descriptor_never_fires, "psm3", NULL),
    CASE(descriptor_is_refused, "efa", NULL),
    CASE(descriptor_is_refused, "opx", NULL),
    CASE(contexts_are_endpoints, "psm3", NULL),
    CASE(refuses_past_limits,
         "cxi;STANDIN_DOMAINS=2;STANDIN_ENDPOINTS=2;STANDIN_REGISTRATIONS=2;STANDIN_REGISTERED_BYTES=100",
         NULL),
    CASE(counts_registrations, "cxi;EXPECTED=2", NULL),
    CASE(counts_registrations, "verbs;EXPECTED=2", NULL),
    CASE(counts_registrations, "efa;EXPECTED=11", NULL),
    CASE(counts_registrations, "efa;STANDIN_VERSION=2.1;EXPECTED=2", NULL),
    CASE(counts_registrations, "psm3;EXPECTED=0", NULL),
    CASE(local_mr_turns_the_cache_off, "efa;STANDIN_VERSION=2.1", NULL),
    CASE(refuses_read_only_memory, "verbs", NULL),
    CASE(old_api_emulates_rma, "efa", NULL),
    CASE(second_completion_fails, "cxi;STANDIN_FAIL_COMPLETION=2", NULL),
    CASE(tcp_is_the_second_choice, "cxi;STANDIN_BROKEN=1", NULL),
    CASE(hints_must_suit, "opx;STANDIN_CARDS=hfi1_3,OPX,0000:c1:00.2,down", NULL),
    CASE(local_mr_is_required, "cxi;STANDIN_LOCAL_MR=1", NULL),
};

int main(void)
{
    return run_cases(cases, sizeof cases / sizeof *cases);
}
