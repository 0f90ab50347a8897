/* Reads the dynamic sections of the objects that dl_iterate_phdr lists. */
#pragma once

#include "src/launcher/abi.h"

#include <link.h>

/* NULL if it has none. */
static inline const ElfW(Dyn) * loaded_section(const struct dl_phdr_info *object)
{
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
            return (const void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
    return NULL;
}

/* 0 if there is no such entry. */
static inline ElfW(Xword) loaded_value(const struct dl_phdr_info *object, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = loaded_section(object); entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The same for an address. The loader adds the base in place, except where the section is read-only. */
static inline const void *loaded_table(const struct dl_phdr_info *object, ElfW(Sxword) tag)
{
    const ElfW(Addr) address = loaded_value(object, tag), base = object->dlpi_addr;
    return (const void *)(address + (address && address < base ? base : 0));
}

/* The ABIs whose libraries it needs. None for such a library itself. */
static inline AbiSet loaded_needs(const struct dl_phdr_info *object)
{
    const char *strings = loaded_table(object, DT_STRTAB);
    AbiSet needed = 0;
    for (const ElfW(Dyn) *entry = loaded_section(object); strings && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_SONAME && abi_of_library(strings + entry->d_un.d_val) != ABI_NONE)
            return 0;
        if (entry->d_tag == DT_NEEDED)
            abi_set_add(&needed, abi_of_library(strings + entry->d_un.d_val));
    }
    return needed;
}
