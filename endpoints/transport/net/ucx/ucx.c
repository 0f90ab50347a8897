/* The UCX driver: a context set is one UCP worker. Frames and bulk data are tagged messages, told apart by
 * the top bit of the tag. UCX picks the nearest device itself. Callbacks run inside calls on their UCP
 * worker, so under the lock of the Worker that has it. */
#include "endpoints/base/checker.h"
#include "endpoints/base/config.h"
#include "endpoints/base/memory.h"
#include "endpoints/transport/net/driver.h"
#include "endpoints/transport/net/library.h"

#include <stdio.h>
#include <ucp/api/ucp.h>

static const ucp_tag_t FRAME_TAG = 1ULL << 63, WHOLE_TAG = ~0ULL;

/* UCX puts InfiniBand and RoCE at about 1 us, and TCP at over 5. */
static const double FAST_SECONDS = 3e-6;

/* What this driver keeps in a work request's scratch space. */
typedef struct Pending {
    ContextSet *contexts; /* NULL once it has finished */
    void *request;
    struct Pending *next,
        **link; /* in the context set's `posted`, and then, by `next` alone, in its `finished` */
    size_t length;
    ucs_status_t status;
} Pending;

_Static_assert(sizeof(Pending) <= sizeof((WorkRequest *)0)->scratch, "it fits");

struct ContextSet {
    ucp_worker_h worker;
    int descriptor;
    Pending *posted;
    Pending *finished, **finished_end;
};

static struct {
    typeof(ucp_init_version) *init_version;
    typeof(ucp_cleanup) *cleanup;
    typeof(ucp_get_version_string) *get_version_string;
    typeof(ucs_status_string) *status_string;
    typeof(ucp_worker_create) *worker_create;
    typeof(ucp_worker_destroy) *worker_destroy;
    typeof(ucp_worker_query) *worker_query;
    typeof(ucp_worker_release_address) *worker_release_address;
    typeof(ucp_worker_progress) *worker_progress;
    typeof(ucp_worker_get_efd) *worker_get_efd;
    typeof(ucp_worker_arm) *worker_arm;
    typeof(ucp_ep_create) *ep_create;
    typeof(ucp_ep_close_nbx) *ep_close;
    typeof(ucp_ep_evaluate_perf) *ep_evaluate_perf;
    typeof(ucp_ep_flush_nbx) *ep_flush;
    typeof(ucp_ep_rkey_unpack) *ep_rkey_unpack;
    typeof(ucp_tag_send_nbx) *tag_send;
    typeof(ucp_tag_recv_nbx) *tag_recv;
    typeof(ucp_put_nbx) *put;
    typeof(ucp_get_nbx) *get;
    typeof(ucp_request_cancel) *request_cancel;
    typeof(ucp_request_free) *request_free;
    typeof(ucp_mem_map) *mem_map;
    typeof(ucp_mem_unmap) *mem_unmap;
    typeof(ucp_rkey_pack) *rkey_pack;
    typeof(ucp_rkey_buffer_release) *rkey_buffer_release;
    typeof(ucp_rkey_destroy) *rkey_destroy;
} ucp;

static const LibrarySymbol symbols[] = {
    {"ucp_init_version", &ucp.init_version},
    {"ucp_cleanup", &ucp.cleanup},
    {"ucp_get_version_string", &ucp.get_version_string},
    {"ucs_status_string", &ucp.status_string},
    {"ucp_worker_create", &ucp.worker_create},
    {"ucp_worker_destroy", &ucp.worker_destroy},
    {"ucp_worker_query", &ucp.worker_query},
    {"ucp_worker_release_address", &ucp.worker_release_address},
    {"ucp_worker_progress", &ucp.worker_progress},
    {"ucp_worker_get_efd", &ucp.worker_get_efd},
    {"ucp_worker_arm", &ucp.worker_arm},
    {"ucp_ep_create", &ucp.ep_create},
    {"ucp_ep_close_nbx", &ucp.ep_close},
    {"ucp_ep_evaluate_perf", &ucp.ep_evaluate_perf},
    {"ucp_ep_flush_nbx", &ucp.ep_flush},
    {"ucp_ep_rkey_unpack", &ucp.ep_rkey_unpack},
    {"ucp_tag_send_nbx", &ucp.tag_send},
    {"ucp_tag_recv_nbx", &ucp.tag_recv},
    {"ucp_put_nbx", &ucp.put},
    {"ucp_get_nbx", &ucp.get},
    {"ucp_request_cancel", &ucp.request_cancel},
    {"ucp_request_free", &ucp.request_free},
    {"ucp_mem_map", &ucp.mem_map},
    {"ucp_mem_unmap", &ucp.mem_unmap},
    {"ucp_rkey_pack", &ucp.rkey_pack},
    {"ucp_rkey_buffer_release", &ucp.rkey_buffer_release},
    {"ucp_rkey_destroy", &ucp.rkey_destroy},
};

static ucp_context_h context;

static COLD Result ucx_fail(const char *call, ucs_status_t status)
{
    return result_fail("UCX's %s failed: %s", call, ucp.status_string(status));
}

/* Leaves the environment changed. */
static Result load(void)
{
    /* Otherwise loading it takes over the program's signals. Its hooks on the allocator stay, since its cache
     * of registrations needs them. */
    library_default("UCX_ERROR_SIGNALS", "");
    library_default("UCX_DEBUG_SIGNO", "0");
    if (checker == CHECKER_THREADS) /* its hooks on memory calls crash a thread of gcc's run time */
        library_default("UCX_MEM_EVENTS", "no");
    return library_load("libucp.so.0", symbols, COUNT_OF(symbols));
}

void ucx_version(char *text, size_t size)
{
    if (load() == RESULT_OK)
        snprintf(text, size, "%s", ucp.get_version_string());
    library_restore();
}

static Result ucx_start(const DriverOptions *options)
{
    if (options->choice)
        return RESULT_UNSUPPORTED;
    Result result = load();
    if (result == RESULT_OK) {
        library_default("UCX_NET_DEVICES", options->loopback_only ? "lo" : NULL);
        /* By the estimates UCX chooses transports that scale. */
        const ucp_params_t parameters = {
            .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED |
                          UCP_PARAM_FIELD_ESTIMATED_NUM_EPS | UCP_PARAM_FIELD_ESTIMATED_NUM_PPN,
            .features = UCP_FEATURE_TAG | UCP_FEATURE_RMA | UCP_FEATURE_WAKEUP,
            .mt_workers_shared = 1,
            .estimated_num_eps = (size_t)endpoints_config.size,
            .estimated_num_ppn = (size_t)endpoints_config.local_size,
        };
        const ucs_status_t status =
            ucp.init_version(UCP_API_MAJOR, UCP_API_MINOR, &parameters, NULL, &context);
        if (status != UCS_OK)
            result = result_fail("UCX cannot start: %s; check UCX_TLS and UCX_NET_DEVICES",
                                 ucp.status_string(status));
    }
    library_restore();
    return result;
}

static void ucx_stop(void)
{
    ucp.cleanup(context);
}

static Result read_address(const ContextSet *contexts, Address **address)
{
    ucp_worker_attr_t attributes = {
        .field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS | UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS,
        .address_flags = UCP_WORKER_ADDRESS_FLAG_NET_ONLY,
    };
    const ucs_status_t status = ucp.worker_query(contexts->worker, &attributes);
    if (status != UCS_OK)
        return ucx_fail("ucp_worker_query", status);
    if (attributes.address_length <= ADDRESS_MAX)
        *address = address_create(attributes.address, attributes.address_length);
    ucp.worker_release_address(contexts->worker, attributes.address);
    if (attributes.address_length > ADDRESS_MAX)
        return result_fail("UCX's address takes %zu bytes, and the limit is %d; name fewer devices in "
                           "UCX_NET_DEVICES",
                           attributes.address_length, ADDRESS_MAX);
    return RESULT_OK;
}

static void ucx_close(ContextSet *contexts)
{
    for (Pending *pending = contexts->posted, *next; pending; pending = next) {
        next = pending->next;
        const WorkKind kind = ((WorkRequest *)pending)->kind;
        if (kind == WORK_FRAME_RECEIVE || kind == WORK_BULK_RECEIVE)
            ucp.request_cancel(contexts->worker, pending->request);
    }
    ucp.worker_destroy(contexts->worker);
    free(contexts);
}

static Result ucx_open(UNUSED unsigned index, ContextSet **opened, Address **address)
{
    ContextSet *contexts = memory_lines_or_wait(sizeof *contexts);
    contexts->finished_end = &contexts->finished;
    const ucp_worker_params_t parameters = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                            .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    const ucs_status_t status = ucp.worker_create(context, &parameters, &contexts->worker);
    if (status != UCS_OK) {
        free(contexts);
        return ucx_fail("ucp_worker_create", status);
    }
    if (ucp.worker_get_efd(contexts->worker, &contexts->descriptor) != UCS_OK)
        contexts->descriptor = DRIVER_NO_DESCRIPTOR;
    const Result result = read_address(contexts, address);
    if (result == RESULT_OK)
        *opened = contexts;
    else
        ucx_close(contexts);
    return result;
}

/* Without a handler UCX logs an error for each peer that closes. Work requests report failures themselves. */
static void on_broken_connection(UNUSED void *argument, UNUSED ucp_ep_h connection,
                                 UNUSED ucs_status_t status)
{
}

static Result ucx_connect(ContextSet *contexts, const Address *address, Destination *destination)
{
    const ucp_ep_params_t parameters = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .address = (const ucp_address_t *)address->bytes,
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler.cb = on_broken_connection,
    };
    ucp_ep_h connection;
    const ucs_status_t status = ucp.ep_create(contexts->worker, &parameters, &connection);
    if (status != UCS_OK)
        return ucx_fail("ucp_ep_create", status);
    destination->handle = connection;
    return RESULT_OK;
}

static void ucx_disconnect(UNUSED ContextSet *contexts, const Destination *destination)
{
    const ucp_request_param_t parameters = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                            .flags = UCP_EP_CLOSE_FLAG_FORCE};
    void *request = ucp.ep_close(destination->handle, &parameters);
    if (UCS_PTR_IS_PTR(request))
        ucp.request_free(request);
}

/* UCX estimates a message's time only for a connection, so this makes one to the worker itself. */
static bool is_fast(ContextSet *contexts)
{
    Address *address;
    if (read_address(contexts, &address) != RESULT_OK)
        return false;
    Destination self;
    ucp_ep_evaluate_perf_attr_t estimate = {.field_mask = UCP_EP_PERF_ATTR_FIELD_ESTIMATED_TIME};
    if (ucx_connect(contexts, address, &self) == RESULT_OK) {
        const ucp_ep_evaluate_perf_param_t message = {.field_mask = UCP_EP_PERF_PARAM_FIELD_MESSAGE_SIZE};
        ucp.ep_evaluate_perf(self.handle, &message, &estimate);
        ucx_disconnect(contexts, &self);
    }
    free(address);
    return estimate.estimated_time > 0 && estimate.estimated_time < FAST_SECONDS;
}

static Abilities ucx_assess(ContextSet *contexts)
{
    return (Abilities){.provider = {.name = "ucx", .is_ucx = true},
                       .transfer_max = 1 << 30,
                       .fast = is_fast(contexts),
                       .one_sided = true,
                       .lacks_descriptor = contexts->descriptor < 0};
}

static void finish(Pending *pending, ucs_status_t status)
{
    if (pending->link) {
        *pending->link = pending->next;
        if (pending->next)
            pending->next->link = pending->link;
    }
    pending->status = status;
    pending->next = NULL;
    *pending->contexts->finished_end = pending;
    pending->contexts->finished_end = &pending->next;
    pending->contexts = NULL;
}

static void on_sent(void *request, ucs_status_t status, void *argument)
{
    finish(argument, status);
    ucp.request_free(request);
}

static void on_received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *found, void *argument)
{
    ((Pending *)argument)->length = status == UCS_OK ? found->length : 0;
    on_sent(request, status, argument);
}

/* A put completes when its buffer is free. The flush after it completes when the target has the data. */
static void *post_copy(ucp_ep_h connection, WorkRequest *work, const ucp_request_param_t *parameters)
{
    if (!*work->region_handle) {
        ucp_rkey_h key;
        const ucs_status_t status = ucp.ep_rkey_unpack(connection, work->region->key, &key);
        if (status != UCS_OK)
            return UCS_STATUS_PTR(status);
        *work->region_handle = key;
    }
    const uint64_t address = work->region->base + work->offset;
    if (work->kind == WORK_GET)
        return ucp.get(connection, work->data, work->size, address, *work->region_handle, parameters);
    void *request =
        ucp.put(connection, work->data, work->size, address, *work->region_handle, &(ucp_request_param_t){0});
    if (UCS_PTR_IS_ERR(request))
        return request;
    if (request)
        ucp.request_free(request);
    return ucp.ep_flush(connection, parameters);
}

static Result ucx_post(ContextSet *contexts, const Destination *destination, WorkRequest *work)
{
    Pending *pending = (Pending *)work;
    *pending = (Pending){.contexts = contexts};
    ucp_request_param_t parameters = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
        .cb.send = on_sent,
        .user_data = pending,
    };
    const WorkKind kind = work->kind;
    const ucp_tag_t tag = kind == WORK_FRAME_SEND || kind == WORK_FRAME_RECEIVE ? FRAME_TAG : work->tag;
    void *request;
    if (kind == WORK_FRAME_SEND || kind == WORK_BULK_SEND) {
        request = ucp.tag_send(destination->handle, work->data, work->size, tag, &parameters);
    } else if (kind == WORK_FRAME_RECEIVE || kind == WORK_BULK_RECEIVE) {
        parameters.op_attr_mask |= UCP_OP_ATTR_FLAG_NO_IMM_CMPL; /* the callback is what learns the length */
        parameters.cb.recv = on_received;
        request = ucp.tag_recv(contexts->worker, work->data, work->size, tag, WHOLE_TAG, &parameters);
    } else {
        request = post_copy(destination->handle, work, &parameters);
    }
    if (UCS_PTR_IS_ERR(request))
        return result_fail("%s", ucp.status_string(UCS_PTR_STATUS(request)));
    if (!request) {
        finish(pending, UCS_OK);
    } else if (pending->contexts) { /* the callback has not run yet */
        *pending = (Pending){
            .contexts = contexts, .request = request, .next = contexts->posted, .link = &contexts->posted};
        if (pending->next)
            pending->next->link = &pending->next;
        contexts->posted = pending;
    }
    return RESULT_OK;
}

static unsigned ucx_poll(ContextSet *contexts, CqEntry *entries)
{
    ucp.worker_progress(contexts->worker);
    unsigned count = 0;
    for (; contexts->finished && count < DRIVER_POLL_MAX; contexts->finished = contexts->finished->next) {
        Pending *pending = contexts->finished;
        entries[count++] = (CqEntry){.context = pending,
                                     .buffer = ((WorkRequest *)pending)->data,
                                     .length = pending->length,
                                     .error = pending->status};
    }
    if (!contexts->finished)
        contexts->finished_end = &contexts->finished;
    return count;
}

static const char *ucx_describe(UNUSED ContextSet *contexts, int error)
{
    return ucp.status_string((ucs_status_t)error);
}

/* UCX may be armed only once progress has found nothing more to do. */
static int ucx_prepare_sleep(ContextSet *contexts)
{
    if (ucp.worker_progress(contexts->worker) || contexts->finished)
        return DRIVER_READY;
    return contexts->descriptor >= 0 && ucp.worker_arm(contexts->worker) != UCS_OK ? DRIVER_BUSY
                                                                                   : contexts->descriptor;
}

static void ucx_deregister_region(void *handle)
{
    ucp.mem_unmap(context, handle);
}

static Result ucx_register_region(UNUSED ContextSet *contexts, void *base, UNUSED bool writable,
                                  RemoteRegion *region, void **handle)
{
    const ucp_mem_map_params_t parameters = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
        .address = base,
        .length = region->size,
    };
    ucp_mem_h memory;
    ucs_status_t status = ucp.mem_map(context, &parameters, &memory);
    if (status != UCS_OK)
        return ucx_fail("ucp_mem_map", status);
    void *key;
    size_t size = SIZE_MAX;
    if ((status = ucp.rkey_pack(context, memory, &key, &size)) == UCS_OK) {
        memcpy(region->key, key, size_min(size, REMOTE_KEY_MAX));
        ucp.rkey_buffer_release(key);
    }
    if (status != UCS_OK || size > REMOTE_KEY_MAX) {
        ucx_deregister_region(memory);
        return status != UCS_OK ? ucx_fail("ucp_rkey_pack", status) : RESULT_UNSUPPORTED;
    }
    region->key_size = size;
    region->base = (uintptr_t)base;
    *handle = memory;
    return RESULT_OK;
}

static void ucx_forget_region(void *region_handle)
{
    ucp.rkey_destroy(region_handle);
}

const Driver ucx_driver = {
    .start = ucx_start,
    .stop = ucx_stop,
    .assess = ucx_assess,
    .open = ucx_open,
    .close = ucx_close,
    .connect = ucx_connect,
    .disconnect = ucx_disconnect,
    .post = ucx_post,
    .poll = ucx_poll,
    .describe = ucx_describe,
    .prepare_sleep = ucx_prepare_sleep,
    .register_region = ucx_register_region,
    .deregister_region = ucx_deregister_region,
    .forget_region = ucx_forget_region,
};
