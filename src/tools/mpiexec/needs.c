/* Reads an ELF file's dynamic section, and a process's map. Neither is trusted to be well formed. */
#include "src/tools/mpiexec/needs.h"

#include "src/tools/mpiexec/common.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SEGMENTS_MAX = 64, ENTRIES_MAX = 1024 };

typedef struct {
    int fd;
    size_t segment_count, entry_count;
    ElfW(Phdr) segments[SEGMENTS_MAX];
    ElfW(Dyn) entries[ENTRIES_MAX];
} ElfFile;

/* Returns how many whole items it has read. */
static size_t read_items(int fd, void *items, size_t size, size_t count, uint64_t offset)
{
    const ssize_t got = pread(fd, items, size * count, (off_t)offset);
    return got > 0 ? (size_t)got / size : 0;
}

static void read_tables(ElfFile *file)
{
    ElfW(Ehdr) header;
    if (!read_items(file->fd, &header, sizeof header, 1, 0) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_phentsize != sizeof *file->segments)
        return;
    file->segment_count = read_items(file->fd, file->segments, sizeof *file->segments,
                                     size_min(header.e_phnum, SEGMENTS_MAX), header.e_phoff);
    for (size_t i = 0; i < file->segment_count; i++) {
        const ElfW(Phdr) *segment = &file->segments[i];
        if (segment->p_type == PT_DYNAMIC)
            file->entry_count = read_items(file->fd, file->entries, sizeof *file->entries,
                                           size_min(segment->p_filesz / sizeof *file->entries, ENTRIES_MAX),
                                           segment->p_offset);
    }
    for (size_t i = 0; i < file->entry_count; i++)
        if (file->entries[i].d_tag == DT_NULL)
            file->entry_count = i;
}

static Abi abi_named_at(const ElfFile *file, uint64_t address)
{
    char name[512] = "";
    for (size_t i = 0; i < file->segment_count; i++) {
        const ElfW(Phdr) *segment = &file->segments[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            read_items(file->fd, name, 1, sizeof name - 1, segment->p_offset + (address - segment->p_vaddr));
    }
    return abi_of_library(name);
}

AbiSet needs_of_file(const char *path)
{
    ElfFile file = {.fd = open(path, O_RDONLY | O_CLOEXEC)};
    if (file.fd < 0)
        return 0;
    read_tables(&file);
    uint64_t strings = 0;
    for (size_t i = 0; i < file.entry_count; i++)
        if (file.entries[i].d_tag == DT_STRTAB)
            strings = file.entries[i].d_un.d_ptr;
    AbiSet needed = 0;
    for (size_t i = 0; i < file.entry_count; i++)
        if (file.entries[i].d_tag == DT_NEEDED)
            abi_set_add(&needed, abi_named_at(&file, strings + file.entries[i].d_un.d_val));
    close(file.fd);
    return needed;
}

/* Every installation of Strand has this folder beside its libmpi_abi. */
static bool is_in_strand(pid_t pid, const char *library)
{
    char *folder = text_format("/proc/%d/root%.*s/strand/mpich-abi", pid,
                               (int)(strrchr(library, '/') - library), library);
    const bool found = access(folder, F_OK) == 0;
    free(folder);
    return found;
}

Abi needs_of_process(pid_t pid, bool *strand)
{
    char name[32], *line = NULL;
    snprintf(name, sizeof name, "/proc/%d/maps", pid);
    FILE *map = fopen(name, "re");
    AbiSet mapped = 0;
    *strand = false;
    for (size_t room = 0; map && !*strand && getline(&line, &room, map) > 0;) {
        const char *path = strchr(line, '/');
        const Abi abi = path ? abi_of_library(path) : ABI_NONE;
        abi_set_add(&mapped, abi);
        *strand = abi == ABI_STANDARD && is_in_strand(pid, path);
    }
    free(line);
    if (map)
        fclose(map);
    return abi_set_first(mapped); /* a libmpi_abi may be a layer over its maker's libmpi */
}
