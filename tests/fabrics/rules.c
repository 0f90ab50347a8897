/* Breaks each rule of the stand-in, and sees it caught. */
#include "tests/fabrics/card.h"

static char data[256], window[256];

static void open_pair_with_local_mr(void)
{
    hints->domain_attr->mr_mode |= FI_MR_LOCAL;
    open_pair();
}

static void no_descriptor(void)
{
    open_pair_with_local_mr();
    send_message(data, 8, NULL, 0);
}

static void closed_descriptor(void)
{
    open_pair_with_local_mr();
    struct fid_mr *region = expose(&a, data, 8, FI_SEND);
    void *descriptor = fi_mr_desc(region);
    OK(fi_close(&region->fid));
    expose(&a, data, 8, FI_SEND);
    send_message(data, 8, descriptor, 0);
}

static void descriptor_closed_in_flight(void)
{
    open_pair_with_local_mr();
    struct fid_mr *region = expose(&b, window, 8, FI_RECV);
    OK(fi_recv(b.ep, window, 8, fi_mr_desc(region), FI_ADDR_UNSPEC, &contexts[1]));
    OK(fi_close(&region->fid));
    send_message(data, 8, NULL, FI_INJECT);
    await(&b);
}

static void foreign_descriptor(void)
{
    open_pair_with_local_mr();
    send_message(data, 8, fi_mr_desc(expose(&b, data, 8, FI_SEND)), 0);
}

static void short_descriptor(void)
{
    open_pair_with_local_mr();
    send_message(data + 1, 8, fi_mr_desc(expose(&a, data, 8, FI_SEND)), 0);
}

static void descriptor_without_access(void)
{
    open_pair_with_local_mr();
    send_message(data, 8, fi_mr_desc(expose(&a, data, 8, FI_RECV)), 0);
}

static struct fid_mr *unbound_region(void)
{
    open_pair();
    struct fid_mr *region;
    OK(fi_mr_reg(b.domain, window, 8, FI_REMOTE_READ, 0, 0, 0, &region, NULL));
    return region;
}

static void early_key(void)
{
    transfer(false, data, 8, 0, fi_mr_key(unbound_region()), 0);
}

static void enabled_before_bound(void)
{
    fi_mr_enable(unbound_region());
}

static void descriptor_not_enabled(void)
{
    void *descriptor = fi_mr_desc(unbound_region());
    fi_recv(b.ep, window, 8, descriptor, FI_ADDR_UNSPEC, &contexts[1]);
}

static void region_of_other_endpoint(void)
{
    open_pair();
    const Port other = open_endpoint(b);
    transfer(false, data, 8, 0, fi_mr_key(expose(&other, window, 8, FI_REMOTE_READ)), 0);
}

static void requested_key(void)
{
    open_pair();
    expose(&b, window, 8, FI_REMOTE_READ);
    transfer(false, data, 8, remote_address(window), 1, 0);
}

static void closed_key(void)
{
    open_pair();
    struct fid_mr *region = expose(&b, window, 8, FI_REMOTE_READ);
    const uint64_t key = fi_mr_key(region);
    OK(fi_close(&region->fid));
    transfer(false, data, 8, remote_address(window), key, 0);
}

static void other_addressing(void)
{
    open_pair();
    const uint64_t address = remote_address(window) ? 0 : (uintptr_t)window;
    transfer(false, data, 8, address, fi_mr_key(expose(&b, window, 8, FI_REMOTE_READ)), 0);
}

static void past_the_region(void)
{
    open_pair();
    transfer(false, data, 8, remote_address(window) + 1, fi_mr_key(expose(&b, window, 8, FI_REMOTE_READ)), 0);
}

static void no_remote_access(void)
{
    open_pair();
    transfer(true, data, 8, remote_address(window), fi_mr_key(expose(&b, window, 8, FI_REMOTE_READ)), 0);
}

static void wide_tag(void)
{
    open_pair();
    OK(fi_trecv(a.ep, data, 8, NULL, FI_ADDR_UNSPEC, 1ULL << 47, 0, &contexts[0]));
    fi_trecv(a.ep, data, 8, NULL, FI_ADDR_UNSPEC, 1ULL << 48, 0, &contexts[1]);
}

static void large_inject(void)
{
    open_pair();
    fi_inject(a.ep, data, a.info->tx_attr->inject_size + 1, to_b);
}

static void large_message(void)
{
    open_pair();
    send_message(data, a.info->ep_attr->max_msg_size + 1, NULL, 0);
}

static void capability_not_asked(void)
{
    hints->caps = FI_MSG;
    open_pair();
    fi_tinject(a.ep, data, 8, to_b, 0);
}

static void multi_receive_not_asked(void)
{
    hints->caps = FI_MSG;
    open_pair();
    const struct fi_msg message = {&(struct iovec){data, 8}, NULL, 1, FI_ADDR_UNSPEC, &contexts[0], 0};
    fi_recvmsg(a.ep, &message, FI_MULTI_RECV);
}

static void invalid_atomic(void)
{
    open_pair();
    fetch(FI_PROD, 2, 0, fi_mr_key(expose(&b, window, 8, FI_REMOTE_READ | FI_REMOTE_WRITE)));
}

static void no_context(void)
{
    open_pair();
    fi_recv(a.ep, data, 8, NULL, FI_ADDR_UNSPEC, NULL);
}

static void context_changed(void)
{
    open_pair();
    OK(fi_recv(b.ep, window, 8, NULL, FI_ADDR_UNSPEC, &contexts[1]));
    CHECK(contexts[1].internal[7]);
    contexts[1].internal[7] = NULL;
    send_message(data, 8, NULL, FI_INJECT);
    await(&b);
}

static void poll_or_insert(int thread)
{
    for (;;) {
        if (thread)
            insert(&a, b.ep);
        else
            fi_cq_read(a.cq, NULL, 0);
    }
}

static void threads_in_domain(void)
{
    open_pair();
    test_threads(2, poll_or_insert);
}

static void poll_queue_or_endpoint(int thread)
{
    for (;;) {
        if (thread)
            fi_cancel(&a.ep->fid, data);
        else
            fi_cq_read(a.cq, NULL, 0);
    }
}

static void threads_in_queue(void)
{
    hints->domain_attr->threading = FI_THREAD_COMPLETION;
    open_pair();
    test_threads(2, poll_queue_or_endpoint);
}

static void queue_closed_first(void)
{
    open_pair();
    fi_close(&a.cq->fid);
}

static void domain_closed_first(void)
{
    fi_close(&open_domain(offers()).domain->fid);
}

static void fabric_closed_first(void)
{
    fi_close(&open_domain(offers()).fabric->fid);
}

static void endpoint_closed_first(void)
{
    open_pair();
    expose(&a, data, 8, FI_REMOTE_READ);
    fi_close(&a.ep->fid);
}

static void queue_of_other_domain(void)
{
    open_pair();
    OK(fi_endpoint(a.domain, a.info, &a.ep, NULL));
    fi_ep_bind(a.ep, &b.cq->fid, FI_RECV);
}

static void removed_address(void)
{
    open_pair();
    OK(fi_av_remove(a.av, &to_b, 1, 0));
    send_message(data, 8, NULL, 0);
}

static void missing_context(void)
{
    open_pair();
    fi_inject(a.ep, data, 8, fi_rx_addr(to_b, 1, 8));
}

static void between_two_offers(void)
{
    struct fi_info *info = offers();
    open_pair_on(info, info->next);
    send_message(data, 8, NULL, 0);
}

static void other_auth_key(void)
{
    struct fi_info *keyed = offers();
    keyed->ep_attr->auth_key = (uint8_t *)strdup("sixteen letters.");
    open_pair_on(keyed, offers());
    send_message(data, 8, NULL, 0);
}

static const Case cases[] = {
    CASE(no_descriptor, "efa", "no descriptor"),
    CASE(no_descriptor, "verbs", "no descriptor"),
    CASE(no_descriptor, "opx;STANDIN_LOCAL_MR=1", "no descriptor"),
    CASE(no_descriptor, "cxi", NULL),
    CASE(closed_descriptor, "efa", "not that of a live region of this domain"),
    CASE(descriptor_closed_in_flight, "efa", "not that of a live region of this domain"),
    CASE(foreign_descriptor, "efa", "not that of a live region of this domain"),
    CASE(short_descriptor, "efa", "does not cover"),
    CASE(descriptor_without_access, "efa", "descriptor's region has access"),
    CASE(early_key, "cxi", "read before its region was enabled"),
    CASE(enabled_before_bound, "cxi", "enabled before it is bound"),
    CASE(descriptor_not_enabled, "cxi", "not enabled for this endpoint"),
    CASE(region_of_other_endpoint, "cxi", "to which it is not bound"),
    CASE(region_of_other_endpoint, "opx", NULL),
    CASE(requested_key, "verbs", "not that of a live region of the target"),
    CASE(requested_key, "psm3", NULL),
    CASE(closed_key, "opx", "not that of a live region of the target"),
    CASE(other_addressing, "efa", "outside the remote region"),
    CASE(other_addressing, "cxi", "outside the remote region"),
    CASE(past_the_region, "verbs", "outside the remote region"),
    CASE(no_remote_access, "psm3", "remote region has access"),
    CASE(wide_tag, "cxi", "0x1000000000000 has more than 48 bits"),
    CASE(large_inject, "opx", "exceeds inject_size"),
    CASE(large_message, "verbs", "exceeds max_msg_size"),
    CASE(capability_not_asked, "cxi", "not asked for"),
    CASE(multi_receive_not_asked, "opx", "not asked for"),
    CASE(invalid_atomic, "cxi", "is not valid"),
    CASE(invalid_atomic, "opx", NULL),
    CASE(no_context, "psm3", "lacks the context"),
    CASE(context_changed, "opx", "changed in flight"),
    CASE(threads_in_domain, "cxi", "FI_THREAD_DOMAIN"),
    CASE(threads_in_queue, "psm3", "FI_THREAD_COMPLETION"),
    CASE(queue_closed_first, "efa", "a completion queue is closed while"),
    CASE(domain_closed_first, "efa", "a domain is closed while"),
    CASE(fabric_closed_first, "efa", "a fabric is closed while"),
    CASE(endpoint_closed_first, "cxi", "an endpoint is closed while"),
    CASE(queue_of_other_domain, "efa", "of another domain"),
    CASE(removed_address, "efa", "not in the address vector"),
    CASE(missing_context, "psm3", "no receive context 1"),
    CASE(between_two_offers, "verbs;STANDIN_CARDS=x,IB-1,0:1:0.0,up y,IB-2,0:2:0.0,up", "to fabric IB-2"),
    CASE(between_two_offers, "cxi;STANDIN_CARDS=x,cxi,0:1:0.0,up y,cxi,0:2:0.0,down", "card that is down"),
    CASE(between_two_offers, "cxi;STANDIN_CARDS=x,cxi,0:1:0.0,up y,cxi,0:2:0.0,up", NULL),
    CASE(between_two_offers, "verbs;FI_OFI_RXM_USE_SRX=1", "XRC"),
    CASE(other_auth_key, "psm3", "authorization keys"),
    CASE(open_pair, "nothing", "STANDIN_PROFILE is 'nothing'"),
    CASE(open_pair, "cxi;STANDIN_DOMAINS=two", "STANDIN_DOMAINS is 'two'"),
    CASE(open_pair, "cxi;STANDIN_CARDS=cxi0", "STANDIN_CARDS has 'cxi0'"),
};

int main(void)
{
    return run_cases(cases, sizeof cases / sizeof *cases);
}
