/* File handles. Functions that return int return an MPI error code, unraised. */
#pragma once

#include "src/coll/team.h"
#include "src/comm/comm.h"
#include "src/io/file_system.h"
#include "src/io/hints.h"
#include "src/io/range_lock.h"
#include "src/io/shared_pointer.h"
#include "src/io/veto.h"
#include "src/io/view.h"

typedef struct File {
    Object object;

    /* Fixed while it is open. */
    Comm *comm; /* its own copy; NULL once it is closed and only requests keep it */
    char *name;
    int descriptor, amode;
    const Placement *placement; /* of its ranks on nodes; `comm` owns it */
    FileSystem system;          /* as rank 0 found it, but NFS if it is in any rank */
    bool readable, has_locks;   /* this rank's descriptor; asked only if it writes */
    int directory; /* where a relative name starts, in the rank that is to delete the file; else -1 */

    /* Changed by collective calls, which may not overlap an access. */
    View view;
    bool atomic;
    bool sieving; /* writes may sieve, and so all lock; the same in all ranks */
    int lost;     /* the errno value of a sync that has failed */

    Hints hints;
    ErrhandlerSlot errhandler;
    _Atomic bool written; /* since the last sync; an access that finds it set writes nothing shared */

    /* Of the accesses in the background (background.h). Every access reads the first. */
    OWN_LINE _Atomic int in_background;
    _Atomic int unreported; /* the error of a write that no wait has returned, or MPI_SUCCESS */

    OWN_LINE Veto veto;

    /* Accesses at explicit offsets do not touch these lines, unless they lock. */
    OWN_LINE _Atomic int64_t position; /* the individual pointer */
    SharedPointer shared;
    _Atomic unsigned collectives; /* collective accesses started */
    _Atomic int pending;          /* those not finished */
    MPI_Request split;            /* the split collective that has begun, or MPI_REQUEST_NULL */
    unsigned split_mode;
    RangeClaims claims;
} File;

/* MPI_ERR_FILE for a bad handle. They set *file to NULL then. The second also refuses a NULL result. */
int file_check(MPI_File handle, File **file);

static inline int file_check_query(MPI_File handle, File **file, const void *result, const char *argument)
{
    const int error = file_check(handle, file);
    if (error)
        return error;
    return result ? MPI_SUCCESS : error_null(argument);
}

/* file_check for a collective call that is no access: it also waits for all accesses to finish. */
int file_enter_collective(MPI_File handle, File **file, const char *function);

/* MPI_ERR_UNSUPPORTED_OPERATION for a sequential file, and MPI_ERR_READ_ONLY for one opened so. */
int file_check_seekable(const File *file);
int file_check_writable(const File *file);

/* Calls the file's error handler if `code` is an error, or that of MPI_FILE_NULL if `file` is NULL. */
int file_raise(File *file, int code, const char *function);

/* Gives a new file the error handler of MPI_FILE_NULL. */
void file_inherit_errhandler(File *file);

/* For call_note. The second is for calls that all the file's processes have to make. */
void file_describe(const void *file, Awaited *awaited);
void file_describe_collective(const void *file, Awaited *awaited);

/* Collective, and a barrier. Returns `error`, or else the class of an error that another rank has. The second
 * is MPI_ERR_NOT_SAME if there is none but the ranks differ in `value`. */
int file_agree(Comm *comm, int error);
int file_agree_same(Comm *comm, int error, const char *argument, int64_t value);

/* As file_agree. Without an error, each of at most four flags becomes whether it is true in any rank. */
int file_agree_any(Comm *comm, int error, bool *flags, int count);

/* Collective. Rank 0 sets the shared pointer unless it has an `error`; then as file_agree. */
int file_set_shared_pointer(File *file, int64_t position, int error);

static inline bool file_always_locks(const File *file)
{
    return file->atomic || file->system.nfs;
}

/* The lock that an access needs, not yet tried. It is a real one only in atomic mode and on NFS.
 *
 * Unless a range is locked, Linux's NFS client widens a write to whole pages, over the bytes of other nodes,
 * and answers reads from its cache. Locking drops the cached pages and size, and unlocking sends what was
 * written. */
static inline RangeLock file_lock_for(File *file, FileRange range, bool writing)
{
    return (RangeLock){file_always_locks(file) ? &file->claims : NULL, file->descriptor, range, writing,
                       .favours_writers = file->atomic};
}

/* The MPI error for the errno value of such a lock. */
int file_lock_error(const File *file, int number);

/* The size with the writes of other nodes. */
int file_size(File *file, int64_t *size);

/* Returns the error of a write whose request has been freed, once; or else `error`. */
static inline int file_take_unreported(File *file, int error)
{
    const int unreported = atomic_exchange(&file->unreported, MPI_SUCCESS);
    return unreported ? unreported : error;
}

/* Local: sends what this process wrote to the device. */
int file_flush(File *file);

/* Call after writing, so that a flush in another thread cannot forget the data. */
static inline void file_note_written(File *file)
{
    if (!atomic_load_explicit(&file->written, memory_order_relaxed))
        atomic_store(&file->written, true);
}

/* The messages of two-phase accesses. They share an endpoint with the file's collectives. */
static inline Context *file_context(File *file)
{
    return &file->comm->contexts[PURPOSE_SERVICE];
}
