/* The POSIX file under a handle. Nothing here uses the descriptor's own offset, so any thread may call
 * anything. Functions return 0 or an errno value, which can travel between ranks as an MPI code cannot. */
#pragma once

#include "src/core/api.h"

/* A range of bytes in a file, from `low` up to but not including `high`. */
typedef struct {
    int64_t low, high;
} FileRange;

/* The MPI error for an errno value: "cannot VERB 'NAME': cause". 0 gives MPI_SUCCESS. */
int storage_error(int number, const char *verb, const char *name);

/* The access flags of open() for an MPI access mode. */
int storage_flags(int amode);

/* A regular file that is asked for with O_WRONLY is opened for reading too if that is allowed, since sieves
 * and read locks need it. */
int storage_open(const char *path, int flags, int permissions, int *descriptor);
bool storage_is_readable(int descriptor);

/* A new file whose mode shuts out its owner, such as 0444, is open to its creator alone. The first lets the
 * owner in if that is needed for `flags`, and returns the mode for the second to put back, or -1. */
int storage_admit_owner(const char *path, int flags, int descriptor);
int storage_restore_mode(int descriptor, int mode);

/* These add what they moved to *moved, also when they fail. A read stops short only at the end of the file.
 */
int storage_read(int descriptor, void *data, int64_t size, int64_t offset, int64_t *moved);
int storage_write(int descriptor, const void *data, int64_t size, int64_t offset, int64_t size_limit,
                  int64_t *moved);

int storage_size(int descriptor, int64_t *size);
int storage_sync(int descriptor);

/* The size that `ulimit -f` allows the file. The kernel answers an attempt to pass it with SIGXFSZ. */
int64_t storage_size_limit(int descriptor);

/* The second never shortens a file. */
int storage_truncate(int descriptor, int64_t size);
int storage_allocate(int descriptor, int64_t size);
