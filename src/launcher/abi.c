/* The names of each ABI and of its libraries. */
#include "src/launcher/abi.h"

#include "locks/compiler.h"

#include <string.h>

static const struct {
    const char *name, *title;
} abis[] = {[ABI_NONE] = {"none", "no MPI"},
            [ABI_STANDARD] = {"standard", "the standard ABI"},
            [ABI_MPICH] = {"mpich", "MPICH's ABI"},
            [ABI_OPEN_MPI] = {"openmpi", "Open MPI's own ABI"}};

static const struct {
    const char *soname;
    Abi abi;
} libraries[] = {
    {"libmpi_abi.so.1", ABI_STANDARD},    {"libmpifort_abi.so.1", ABI_STANDARD},
    {"libmpi.so.12", ABI_MPICH},          {"libmpich.so.12", ABI_MPICH},
    {"libmpifort.so.12", ABI_MPICH},      {"libmpichfort.so.12", ABI_MPICH},
    {"libmpicxx.so.12", ABI_MPICH},       {"libmpichcxx.so.12", ABI_MPICH},
    {"libmpi.so.40", ABI_OPEN_MPI},       {"libmpi.so.20", ABI_OPEN_MPI},
    {"libmpi_mpifh.so.40", ABI_OPEN_MPI}, {"libmpi_mpifh.so.20", ABI_OPEN_MPI},
};

Abi abi_of_library(const char *file)
{
    const char *slash = strrchr(file, '/'), *name = slash ? slash + 1 : file;
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        const size_t length = strlen(libraries[i].soname);
        if (strncmp(name, libraries[i].soname, length) == 0 && (name[length] < '0' || name[length] > '9'))
            return libraries[i].abi;
    }
    return ABI_NONE;
}

const char *abi_name(Abi abi)
{
    return abis[abi].name;
}

Abi abi_named(const char *name)
{
    for (Abi abi = ABI_STANDARD; name && abi < COUNT_OF(abis); abi++)
        if (strcasecmp(name, abis[abi].name) == 0)
            return abi;
    return ABI_NONE;
}

const char *abi_title(Abi abi)
{
    return abis[abi].title;
}

void abi_set_add(AbiSet *set, Abi abi)
{
    if (abi != ABI_NONE)
        *set |= 1U << abi;
}

bool abi_set_has(AbiSet set, Abi abi)
{
    return set & (1U << abi);
}

Abi abi_set_first(AbiSet set)
{
    return set ? (Abi)__builtin_ctz(set) : ABI_NONE;
}
