/* Loads the real library, finds the base provider, and forwards the calls that need no change. */
#include "tests/fabrics/standin/objects.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

Real real;

/* In force while the real library starts. At its defaults ofi_rxm takes about 100 MB for each endpoint. */
static const char *const base_environment[][2] = {
    {"FI_PROVIDER", "tcp,ofi_rxm"},    {"FI_OFI_RXM_BUFFER_SIZE", "2048"}, {"FI_OFI_RXM_MSG_RX_SIZE", "64"},
    {"FI_OFI_RXM_MSG_TX_SIZE", "128"}, {"FI_OFI_RXM_RX_SIZE", "8192"},     {"FI_OFI_RXM_TX_SIZE", "1024"},
    {"IPATH_NO_BACKTRACE", "1"},       {"HFI_NO_BACKTRACE", "1"},
};

static _Noreturn void abort_with(const char *prefix, const char *format, va_list arguments)
{
    char text[512];
    vsnprintf(text, sizeof text, format, arguments);
    fprintf(stderr, "libfabric stand-in, process %d: %s%s\n", getpid(), prefix, text);
    abort();
}

void give_up(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    abort_with("", format, arguments);
}

void require(bool holds, const char *rule, ...)
{
    if (holds)
        return;
    va_list arguments;
    va_start(arguments, rule);
    abort_with("broken rule: ", rule, arguments);
}

void base_check(long code, const char *call)
{
    if (code < 0)
        give_up("%s of tcp;ofi_rxm failed: %s", call, real.strerror((int)-code));
}

void *allocate(size_t size)
{
    void *block = calloc(1, size ? size : 1);
    if (!block)
        give_up("no memory for %zu bytes", size);
    return block;
}

static void *find_symbol(void *library, const char *name)
{
    void *function = library ? dlsym(library, name) : NULL;
    if (!function)
        give_up("the real library cannot be loaded: %s", dlerror());
    return function;
}

static void load_real(void)
{
    const char *path = getenv("STANDIN_LIBRARY");
    void *library = dlopen(path ? path : REAL_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    real.getinfo = find_symbol(library, "fi_getinfo");
    real.dupinfo = find_symbol(library, "fi_dupinfo");
    real.freeinfo = find_symbol(library, "fi_freeinfo");
    real.fabric = find_symbol(library, "fi_fabric");
    real.strerror = find_symbol(library, "fi_strerror");
    typeof(fi_version) *version = find_symbol(library, "fi_version");
    const uint32_t headers = FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION);
    real.version = version() < headers ? version() : headers;
}

static void find_base(void)
{
    struct fi_info *hints = real.dupinfo(NULL);
    hints->caps = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_MULTI_RECV | FI_DIRECTED_RECV;
    hints->addr_format = FI_SOCKADDR_IN;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->fabric_attr->prov_name = strdup("tcp;ofi_rxm");
    base_check(real.getinfo(real.version, "127.0.0.1", NULL, FI_SOURCE, hints, &real.base_info),
               "fi_getinfo");
    real.freeinfo(hints);
}

static void start_once(void)
{
    enum { VARIABLES = sizeof base_environment / sizeof *base_environment };
    const char *before[VARIABLES]; /* the C library never frees a variable's old text */
    for (unsigned i = 0; i < VARIABLES; i++) {
        before[i] = getenv(base_environment[i][0]);
        setenv(base_environment[i][0], base_environment[i][1], 1);
    }
    load_real();
    find_base();
    for (unsigned i = 0; i < VARIABLES; i++) {
        if (before[i])
            setenv(base_environment[i][0], before[i], 1);
        else
            unsetenv(base_environment[i][0]);
    }
}

void library_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_once);
}

EXPORT uint32_t fi_version(void)
{
    return settings_version();
}

EXPORT struct fi_info *fi_dupinfo(const struct fi_info *info)
{
    library_start();
    return real.dupinfo(info);
}

EXPORT void fi_freeinfo(struct fi_info *info)
{
    library_start();
    real.freeinfo(info);
}

EXPORT const char *fi_strerror(int error)
{
    library_start();
    return real.strerror(error);
}
