/* Two kinds of table change. Symbols serve all later look-ups: lazy binding, dlsym, and objects
 * that are loaded later. Objects that are already relocated hold the addresses that they have looked up. */
#include "src/checkers/divert.h"

#include "endpoints/base/say.h"
#include "locks/compiler.h"
#include "src/launcher/loaded.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct dl_phdr_info Loaded;

static const Diversion *diversions;
static size_t diversion_count;

static int compare_sources(const void *a, const void *b)
{
    const uintptr_t first = (uintptr_t)((const Diversion *)a)->from,
                    second = (uintptr_t)((const Diversion *)b)->from;
    return (first > second) - (first < second);
}

/* 0 for an address that is not diverted. */
static uintptr_t destination_of(uintptr_t address)
{
    const Diversion *found = bsearch(&(Diversion){.from = (void *)address}, diversions, diversion_count,
                                     sizeof *diversions, compare_sources);
    return found ? (uintptr_t)found->to : 0;
}

static const ElfW(Phdr) * segment_at(const Loaded *object, unsigned type, const void *address)
{
    for (const ElfW(Phdr) *each = object->dlpi_phdr; each < object->dlpi_phdr + object->dlpi_phnum; each++)
        if (each->p_type == type && (uintptr_t)address - object->dlpi_addr - each->p_vaddr < each->p_memsz)
            return each;
    return NULL;
}

/* The dynamic linker makes the whole pages of PT_GNU_RELRO read-only. */
static int protection_of(const Loaded *object, const void *address, uintptr_t page_end)
{
    const ElfW(Phdr) *fixed = segment_at(object, PT_GNU_RELRO, address);
    if (fixed && page_end <= object->dlpi_addr + fixed->p_vaddr + fixed->p_memsz)
        return PROT_READ;
    const unsigned flags = segment_at(object, PT_LOAD, address)->p_flags;
    return PROT_READ | (flags & PF_W ? PROT_WRITE : 0) | (flags & PF_X ? PROT_EXEC : 0);
}

/* Returns 0 or an errno. The word holds an address, less `base`. */
static int divert_word(const Loaded *object, uintptr_t *word, uintptr_t base)
{
    const uintptr_t destination = (uintptr_t)word % sizeof *word ? 0 : destination_of(*word + base);
    if (!destination)
        return 0;
    const uintptr_t size = (uintptr_t)getpagesize(), page = (uintptr_t)word / size * size;
    const int protection = protection_of(object, word, page + size);
    if (mprotect((void *)page, size, protection | PROT_WRITE) != 0)
        return errno;
    *word = destination - base;
    mprotect((void *)page, size, protection);
    return 0;
}

/* Only a hash table tells. GNU's has a header, a Bloom filter, the first symbol of each bucket, and a word
 * for each hashed symbol, whose lowest bit ends its bucket. */
static size_t count_symbols(const Loaded *object)
{
    const Elf_Symndx *old_table = loaded_table(object, DT_HASH);
    const uint32_t *table = loaded_table(object, DT_GNU_HASH);
    if (!table)
        return old_table ? old_table[1] : 0;
    const uint32_t bucket_count = table[0], first_hashed = table[1], filter_words = table[2];
    const uint32_t *buckets = (const uint32_t *)((const uintptr_t *)&table[4] + filter_words);
    size_t last = 0;
    for (uint32_t i = 0; i < bucket_count; i++)
        last = size_max(last, buckets[i]);
    while (last && !(buckets[bucket_count + last - first_hashed] & 1))
        last++;
    return last + 1;
}

static int divert_symbols(const Loaded *object)
{
    ElfW(Sym) *symbols = (void *)loaded_table(object, DT_SYMTAB);
    int error = 0;
    for (size_t i = 0, count = count_symbols(object); i < count && !error; i++)
        error = divert_word(object, &symbols[i].st_value, object->dlpi_addr);
    return error;
}

static int divert_relocations(const Loaded *object, int table_tag, int size_tag)
{
    const ElfW(Rela) *entries = loaded_table(object, table_tag);
    const size_t count = loaded_value(object, size_tag) / sizeof *entries;
    int error = 0;
    for (size_t i = 0; i < count && !error; i++)
        if (ELF64_R_SYM(entries[i].r_info))
            error = divert_word(object, (uintptr_t *)(object->dlpi_addr + entries[i].r_offset), 0);
    return error;
}

static int divert_object(Loaded *object, UNUSED size_t size, UNUSED void *argument)
{
    int error = divert_symbols(object);
    if (!error)
        error = divert_relocations(object, DT_RELA, DT_RELASZ);
    return error ? error : divert_relocations(object, DT_JMPREL, DT_PLTRELSZ);
}

void divert_calls(Diversion table[], size_t count)
{
    qsort(table, count, sizeof *table, compare_sources);
    diversions = table;
    diversion_count = count;
    const int error = dl_iterate_phdr(divert_object, NULL);
    if (error)
        say("Strand: cannot describe MPI's work to the checker, which may report false errors: mprotect: "
            "%s\n",
            strerror(error));
}
