/* Registers memory with libfabric. Strand keeps no cache of registrations: it relies on the provider's. */
#include "endpoints/base/memory.h"
#include "endpoints/transport/net/frame.h"
#include "endpoints/transport/net/ofi/ofi.h"

/* Returns libfabric's code. The key is random unless the provider chooses it. */
static int register_memory(ContextSet *contexts, void *base, size_t size, uint64_t access,
                           void **registration)
{
    const struct fi_domain_attr *domain = ofi.info->domain_attr;
    const size_t key_bits = 8 * size_min(size_max(domain->mr_key_size, 1), sizeof(uint64_t));
    struct fid_mr *region;
    int code;
    do {
        const uint64_t key = domain->mr_mode & FI_MR_PROV_KEY ? 0 : net_random() >> (64 - key_bits);
        code = fi_mr_reg(contexts->site->domain, base, size, access, 0, key, 0, &region, NULL);
    } while (code == -FI_ENOKEY && !(domain->mr_mode & FI_MR_PROV_KEY));
    if (code)
        return code;
    if (domain->mr_mode & FI_MR_ENDPOINT) {
        code = fi_mr_bind(region, &contexts->site->endpoint->fid, 0);
        code = code ? code : fi_mr_enable(region);
    }
    if (code)
        fi_close(&region->fid);
    else
        *registration = region;
    return code;
}

/* A worker's own buffers are registered so that no later post fails for want of that. The first worker does
 * without rather than not open, where the provider lets it. */
static Result register_own_buffers(ContextSet *contexts, WorkRequest *buffers, uint64_t access)
{
    const int code =
        register_memory(contexts, buffers->data, buffers->capacity, access, &buffers->registration);
    if (!code || (contexts->is_first && !ofi.registers_local))
        return RESULT_OK;
    return ofi_fail(code == -FI_ENOMEM ? "fi_mr_reg (see ulimit -l)" : "fi_mr_reg", code);
}

Result ofi_register_work(ContextSet *contexts, WorkRequest *work)
{
    if (work->kind == WORK_FRAME_RECEIVE)
        return register_own_buffers(contexts, work, FI_RECV);
    /* Memory that is only read may be mapped read-only. */
    static const uint64_t access[] = {[WORK_FRAME_SEND] = FI_SEND,
                                      [WORK_PUT] = FI_WRITE,
                                      [WORK_GET] = FI_READ,
                                      [WORK_ATOMIC] = FI_READ | FI_WRITE};
    const int code =
        register_memory(contexts, work->data, work->capacity, access[work->kind], &work->registration);
    return code ? RESULT_UNSUPPORTED : RESULT_OK;
}

void ofi_deregister_region(void *handle)
{
    fi_close(&((struct fid_mr *)handle)->fid);
}

void ofi_release(WorkRequest *work)
{
    ofi_deregister_region(work->registration);
    work->registration = NULL;
}

Result ofi_register_region(ContextSet *contexts, void *base, bool writable, RemoteRegion *region,
                           void **handle)
{
    if (register_memory(contexts, base, region->size, FI_REMOTE_READ | (writable ? FI_REMOTE_WRITE : 0),
                        handle))
        return RESULT_UNSUPPORTED;
    const uint64_t key = fi_mr_key(*handle);
    memcpy(region->key, &key, sizeof key);
    region->key_size = sizeof key;
    region->base = ofi.info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)base : 0;
    return RESULT_OK;
}

Result ofi_reserve_open(ContextSet *contexts)
{
    if (!ofi.registers)
        return RESULT_OK;
    contexts->reserve = (WorkRequest){.data = memory_alloc_or_wait(FRAME_MAX), .capacity = FRAME_MAX};
    return register_own_buffers(contexts, &contexts->reserve, FI_SEND | FI_READ | FI_WRITE);
}

void ofi_reserve_close(ContextSet *contexts)
{
    if (contexts->reserve.registration)
        ofi_release(&contexts->reserve);
    free(contexts->reserve.data);
}
