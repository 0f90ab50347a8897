/* Which atomics are valid, and the calls that turn them into operations. */
#include "tests/fabrics/standin/objects.h"

static const uint64_t query_flags[KINDS] = {[FETCH] = FI_FETCH_ATOMIC, [COMPARE] = FI_COMPARE_ATOMIC};

int atomic_query(struct fid_domain *fid, enum fi_datatype type, enum fi_op action,
                 struct fi_atomic_attr *attr, uint64_t flags)
{
    if ((profile->lacking_types >> type & 1) || (profile->lacking_operators >> action & 1))
        return -FI_EOPNOTSUPP;
    const int code = fi_query_atomic(((Domain *)fid)->base, type, action, attr, flags);
    if (!code && profile->atomic_count_max)
        attr->count = profile->atomic_count_max;
    return code;
}

static int query(struct fid_ep *ep, Kind kind, enum fi_datatype type, enum fi_op action,
                 struct fi_atomic_attr *attr)
{
    return atomic_query(&((Object *)ep)->domain->object.as.domain, type, action, attr, query_flags[kind]);
}

static int valid_count(struct fid_ep *ep, Kind kind, enum fi_datatype type, enum fi_op action, size_t *count)
{
    struct fi_atomic_attr attr = {0};
    const int code = query(ep, kind, type, action, &attr);
    *count = attr.count;
    return code;
}

static int plain_valid(struct fid_ep *ep, enum fi_datatype type, enum fi_op action, size_t *count)
{
    return valid_count(ep, ATOMIC, type, action, count);
}

static int fetch_valid(struct fid_ep *ep, enum fi_datatype type, enum fi_op action, size_t *count)
{
    return valid_count(ep, FETCH, type, action, count);
}

static int compare_valid(struct fid_ep *ep, enum fi_datatype type, enum fi_op action, size_t *count)
{
    return valid_count(ep, COMPARE, type, action, count);
}

static Buffer elements_of(const struct fi_ioc *pieces, void **descriptors, size_t count, size_t element_size)
{
    require(count <= 1, "a buffer has %zu pieces, and iov_limit is 1", count);
    if (!count || !pieces)
        return (Buffer){0};
    return (Buffer){pieces->addr, pieces->count * element_size, descriptors ? *descriptors : NULL};
}

static ssize_t call_compare(struct fid_ep *ep, const struct fi_msg_atomic *message,
                            const struct fi_ioc *compares, void **compare_descriptors, size_t compare_count,
                            struct fi_ioc *results, void **result_descriptors, size_t result_count,
                            uint64_t flags)
{
    const Kind kind = compares ? COMPARE : results ? FETCH : ATOMIC;
    require(message->rma_iov_count == 1, "the remote side of %s is not one piece", kinds[kind].name);
    const struct fi_rma_ioc *remote = message->rma_iov;
    struct fi_atomic_attr valid = {0};
    require(query(ep, kind, message->datatype, message->op, &valid) == 0 && remote->count <= valid.count,
            "%s with operator %d on %zu of type %d is not valid", kinds[kind].name, message->op,
            remote->count, message->datatype);
    const size_t operands = message->op == FI_ATOMIC_READ ? 0 : message->iov_count;
    const Operation operation = {
        .kind = kind,
        .flags = flags,
        .context = message->context,
        .buffers = {elements_of(message->msg_iov, message->desc, operands, valid.size),
                    elements_of(results, result_descriptors, result_count, valid.size),
                    elements_of(compares, compare_descriptors, compare_count, valid.size)},
        .peer = message->addr,
        .address = remote->addr,
        .key = remote->key,
        .remote_size = remote->count * valid.size,
        .count = remote->count,
        .type = message->datatype,
        .action = message->op,
    };
    return operation_post(ep, &operation);
}

static ssize_t call_fetch(struct fid_ep *ep, const struct fi_msg_atomic *message, struct fi_ioc *results,
                          void **descriptors, size_t count, uint64_t flags)
{
    return call_compare(ep, message, NULL, NULL, 0, results, descriptors, count, flags);
}

static ssize_t call_plain(struct fid_ep *ep, const struct fi_msg_atomic *message, uint64_t flags)
{
    return call_compare(ep, message, NULL, NULL, 0, NULL, NULL, 0, flags);
}

struct fi_ops_atomic atomic_calls = {
    .size = sizeof atomic_calls,
    .writemsg = call_plain,
    .readwritemsg = call_fetch,
    .compwritemsg = call_compare,
    .writevalid = plain_valid,
    .readwritevalid = fetch_valid,
    .compwritevalid = compare_valid,
};
