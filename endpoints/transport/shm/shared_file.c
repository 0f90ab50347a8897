#include "endpoints/transport/shm/shared_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static size_t extent_bytes(unsigned extent)
{
    return (size_t)FIRST_EXTENT_LINES * CACHE_LINE << extent;
}

/* -1 after result_fail. */
static int borrow_descriptor(const SharedFile *file)
{
    return file->kept >= 0 ? file->kept : owner_open(file->owner, &file->key.file);
}

static void return_descriptor(const SharedFile *file, int descriptor)
{
    if (descriptor != file->kept)
        close(descriptor);
}

Result shared_file_create(SharedFile *file, size_t size)
{
    *file = (SharedFile){.owner = &owner_self};
    const Result result = segment_create(size, &file->key);
    file->kept = (int)file->key.file.descriptor;
    return result;
}

Result shared_file_open(SharedFile *file, const Owner *owner, const SegmentKey *key, bool keep)
{
    *file = (SharedFile){.owner = owner, .key = *key, .kept = -1};
    return !keep || (file->kept = borrow_descriptor(file)) >= 0 ? RESULT_OK : RESULT_FAILED;
}

void shared_file_close(SharedFile *file)
{
    for (unsigned extent = 0; extent < EXTENTS; extent++) {
        char *base = atomic_exchange(&file->extents[extent], NULL);
        if (base)
            munmap(base, extent_bytes(extent));
    }
    if (file->kept >= 0)
        close(file->kept);
    file->kept = -1;
}

/* Unlike ftruncate, this cannot undo what another process has just added. */
Result shared_file_extend(SharedFile *file, size_t size)
{
    if (size > segment_size_limit())
        return RESULT_NO_MEMORY;
    const int descriptor = borrow_descriptor(file);
    if (descriptor < 0)
        return RESULT_FAILED;
    int error;
    while ((error = posix_fallocate(descriptor, (off_t)size - 1, 1)) == EINTR)
        continue;
    return_descriptor(file, descriptor);
    return error ? RESULT_NO_MEMORY : RESULT_OK;
}

char *shared_file_map(SharedFile *file, unsigned extent)
{
    const int descriptor = borrow_descriptor(file);
    if (descriptor < 0)
        return NULL;
    const size_t size = extent_bytes(extent);
    char *base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, descriptor,
                      (off_t)(size - extent_bytes(0)));
    if (base == MAP_FAILED)
        result_note("cannot map %zu bytes of the shared memory of process %d (see ulimit -v): %s", size,
                    file->owner->pid, strerror(errno));
    return_descriptor(file, descriptor);
    if (base == MAP_FAILED)
        return NULL;
    madvise(base, size, MADV_DONTDUMP); /* a core dump would read, and so allocate, every page */
    char *first = NULL;
    if (atomic_compare_exchange_strong(&file->extents[extent], &first, base))
        return base;
    munmap(base, size);
    return first;
}
