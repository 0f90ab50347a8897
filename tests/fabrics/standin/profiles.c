/* The providers' facts, from libfabric's prov/ and man/ at 2.6. Where a provider asks the device, the figure
 * is that of a typical card. */
#include "tests/fabrics/standin/profile.h"

#include <rdma/fi_errno.h>
#include <string.h>

/* Where a provider has no limit, the base's is reported. */
#define UNBOUNDED_RECEIVES 8192
#define GIGABIT 1000000000UL
#define COMMON_CAPS                                                                                      \
    (FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | \
     FI_REMOTE_WRITE | FI_MULTI_RECV | FI_DIRECTED_RECV | FI_LOCAL_COMM | FI_REMOTE_COMM)
#define BASIC_MR (FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY)

/* psm3 reports a link's speed and PCI address, and neither its driver nor its type. */
#define PSM3_FACTS                                                                                      \
    .provider = "psm3", .caps = COMMON_CAPS | FI_NAMED_RX_CTX, .mode = FI_CONTEXT, .own_key_size = 8,   \
    .address_format = FI_ADDR_PSMX3, .name_size = 32, .auth_key_size = 16, .threading = FI_THREAD_SAFE, \
    .control_progress = FI_PROGRESS_AUTO, .tag_bits = 64, .inject_size = 64, .message_max = 0xfffff000, \
    .transmit_size = SIZE_MAX, .receive_size = UNBOUNDED_RECEIVES, .contexts_max = 64,                  \
    .context_bits_max = 12, .ep_cnt = 65535, .wait = WAIT_NEVER_FIRES, .endpoints_max = 64,             \
    .domain_error = FI_ENOMEM, .endpoint_error = FI_EINVAL

static const Profile profiles[] = {
    {
        .name = "cxi",
        .provider = "cxi",
        .cards = "cxi0,cxi,0000:41:00.0,up",
        .driver = "cxi_core",
        .network_type = "HPC Ethernet",
        .speed = 200 * GIGABIT,
        .caps = COMMON_CAPS | FI_NAMED_RX_CTX,
        .mr_required = FI_MR_ENDPOINT | FI_MR_ALLOCATED,
        .mr_accepted = FI_MR_PROV_KEY,
        .key_size = 8,
        .own_key_size = 4,
        .address_format = FI_ADDR_CXI,
        .name_size = 8,
        .auth_key_size = 8,
        .threading = FI_THREAD_SAFE,
        .control_progress = FI_PROGRESS_MANUAL,
        .tag_bits = 48,
        .inject_size = 192,
        .message_max = UINT32_MAX,
        .transmit_size = 1024,
        .receive_size = 1024,
        .contexts_max = 1,
        .ep_cnt = 128,
        .lacking_types = 1 << FI_LONG_DOUBLE | 1 << FI_LONG_DOUBLE_COMPLEX,
        .lacking_operators = 1 << FI_PROD,
        .atomic_count_max = 1,
        .wait = WAIT_WORKS,
        .cache = {.entries = 4096,
                  .granule = 4096,
                  .send_from = 193,
                  .receive_from = 1,
                  .read_from = 1,
                  .write_from = 193},
        .domains_max = 256,
        .endpoints_max = 511,
        .domain_error = FI_ENODEV,
        .endpoint_error = FI_ENOSPC,
    },
    {
        .name = "efa",
        .provider = "efa",
        .cards = "rdmap16s27-rdm,efa,0000:10:1b.0,up",
        .driver = "efa",
        .network_type = "Ethernet",
        .speed = 100 * GIGABIT,
        .caps = COMMON_CAPS,
        .mr_required = BASIC_MR,
        .mr_accepted = FI_MR_LOCAL,
        .key_size = 4,
        .address_format = FI_ADDR_EFA,
        .name_size = 32,
        .threading = FI_THREAD_SAFE,
        .control_progress = FI_PROGRESS_MANUAL,
        .tag_bits = 64,
        .inject_size = 4096,
        .message_max = SIZE_MAX,
        .transmit_size = 4096,
        .receive_size = 8192,
        .contexts_max = 1,
        .ep_cnt = 256,
        .device_rdma_from = FI_VERSION(1, 18),
        .wait = WAIT_REFUSED_AT_OPEN,
        .cache = {.entries = 4096,
                  .granule = 1,
                  .bypassed_from = FI_VERSION(2, 2),
                  .off_with_local_mr = true,
                  .send_from = 8193,
                  .receive_from = 1 << 20,
                  .read_from = 1,
                  .write_from = 1},
        .endpoints_max = 256,
        .domain_error = FI_ENOMEM,
        .endpoint_error = FI_EINVAL,
    },
    {
        .name = "verbs",
        .provider = "verbs;ofi_rxm",
        .cards = "mlx5_0,IB-0xfe80000000000000,0000:3b:00.0,up",
        .network_type = "InfiniBand",
        .speed = 100 * GIGABIT,
        .has_xrc = true,
        .caps = COMMON_CAPS,
        .mr_required = BASIC_MR,
        .mr_accepted = FI_MR_LOCAL,
        .key_size = 4,
        .address_format = FI_SOCKADDR_IN,
        .name_size = 16,
        .threading = FI_THREAD_SAFE,
        .control_progress = FI_PROGRESS_AUTO,
        .tag_bits = 64,
        .inject_size = 192,
        .inject_size_on_request = 16384,
        .message_max = 1 << 30,
        .transmit_size = 2048,
        .receive_size = 2048,
        .contexts_max = 1,
        .ep_cnt = 32768,
        .wait = WAIT_WORKS,
        .cache = {.entries = 1024,
                  .granule = 1,
                  .needs_writable = true,
                  .send_from = 8 * 16384 + 1,
                  .receive_from = 8 * 16384 + 1,
                  .read_from = 1,
                  .write_from = 1},
        .domain_error = FI_ENOMEM,
        .endpoint_error = FI_ENOMEM,
    },
    {
        .name = "verbs-rxd",
        .provider = "verbs;ofi_rxd",
        .cards = "mlx5_0-dgram,IB-0xfe80000000000000,0000:3b:00.0,up",
        .network_type = "InfiniBand",
        .speed = 100 * GIGABIT,
        .caps = COMMON_CAPS,
        .own_key_size = 8,
        .address_format = FI_ADDR_IB_UD,
        .name_size = 32,
        .threading = FI_THREAD_SAFE,
        .control_progress = FI_PROGRESS_MANUAL,
        .tag_bits = 64,
        .inject_size = 3880,
        .message_max = SIZE_MAX,
        .transmit_size = 1024,
        .receive_size = 1024,
        .contexts_max = 1,
        .ep_cnt = 128,
        .wait = WAIT_NEVER_FIRES,
        .domain_error = FI_ENOMEM,
        .endpoint_error = FI_ENOMEM,
    },
    {
        .name = "opx",
        .provider = "opx",
        .cards = "hfi1_0,OPX,0000:18:00.0,up",
        .driver = "hfi1",
        .network_type = "OmniPath",
        .speed = 100 * GIGABIT,
        .caps = COMMON_CAPS,
        .echoes_caps = true,
        .mode = FI_CONTEXT2, /* as the manual says; the source has not asked for it since 2.0 */
        .own_mode = FI_ASYNC_IOV,
        .own_key_size = 8,
        .address_format = FI_ADDR_OPX,
        .name_size = 40,
        .threading = FI_THREAD_DOMAIN,
        .control_progress = FI_PROGRESS_MANUAL,
        .tag_bits = 64,
        .inject_size = 16,
        .message_max = SIZE_MAX,
        .transmit_size = SIZE_MAX,
        .receive_size = UNBOUNDED_RECEIVES,
        .contexts_max = 1,
        .ep_cnt = 160,
        .wait = WAIT_REFUSED_AT_CONTROL,
        .endpoints_max = 160,
        .domain_error = FI_ENOMEM,
        .endpoint_error = FI_EBUSY,
    },
    {
        .name = "psm3",
        .cards = "irdma0,RoCE-192.0.2.0/24,0000:4b:00.0,up",
        .speed = 100 * GIGABIT,
        PSM3_FACTS,
    },
    {
        .name = "psm3-ethernet",
        .cards = "eth0,TCP-192.0.2.0/24,0000:01:00.0,up",
        .speed = 10 * GIGABIT,
        PSM3_FACTS,
    },
};

const Profile *profile_find(const char *name)
{
    for (size_t i = 0; i < sizeof profiles / sizeof *profiles; i++) {
        if (!strcmp(profiles[i].name, name))
            return &profiles[i];
    }
    return NULL;
}
