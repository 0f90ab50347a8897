/* Reads and writes. Every entry point is one of the four access_* calls with a mode. */
#pragma once

#include "src/core/request.h"
#include "src/io/file.h"

/* A direction, a way of positioning, and perhaps ACCESS_ALL. */
typedef enum {
    ACCESS_READ = 0,
    ACCESS_WRITE = 1,
    ACCESS_AT = 2,
    ACCESS_INDIVIDUAL = 4,
    ACCESS_SHARED = 8,
    ACCESS_ORDERED = 16,
    ACCESS_ALL = 32
} AccessMode;

/* The user's arguments, unchecked. */
typedef struct {
    unsigned mode;
    MPI_File fh;
    MPI_Offset offset; /* with ACCESS_AT */
    const void *buf;
    MPI_Count count;
    MPI_Datatype datatype;
} AccessCall;

/* These raise their errors. `function` is the entry point's __func__. */
int access_blocking(AccessCall call, MPI_Status *status, const char *function);
int access_nonblocking(AccessCall call, MPI_Request *request, const char *function);
int access_begin(AccessCall call, const char *function);
int access_end(unsigned mode, MPI_File fh, MPI_Status *status, const char *function);

/* A checked access. */
typedef struct {
    File *file;
    bool writing;
    bool blocking;          /* its call waits for it */
    int64_t position, size; /* in the view */
    Datatype *type;
    Buffer buffer;         /* the user's */
    Conversion conversion; /* if the view's representation converts and `size` is not 0; else zeroed */
} Access;

static inline bool access_converts(const Access *access)
{
    return access->conversion.representation;
}

static inline bool access_calls_user(const Access *access)
{
    return access_converts(access) && representation_is_users(access->conversion.representation);
}

/* Carries it out with no other rank, and gives the bytes of the user's buffer that it moved, also on error.
 */
int independent_access(const Access *access, int64_t *bytes);

/* The same for a caller that may not wait. It may not be moved once it has started. */
typedef struct {
    const Access *access;
    int error;
    RangeLock lock;               /* on all of it, in atomic mode and on NFS */
    int64_t done;                 /* these count its bytes as they are stored */
    int64_t step_start, step_end; /* what `stage` holds, if it is needed */
    char *stage;
    int64_t slice; /* what a write is moving, from `done` */
    RangeLock slice_lock;
} Independent;

void independent_start(Independent *work, const Access *access);

/* Returns false if it has to be called again, which nothing wakes the caller for. Otherwise it has ended,
 * with work->error. */
bool independent_try(Independent *work, int64_t *bytes);

/* The nonblocking form. The request comes first, so that a lack of memory moves no pointer and no data; it is
 * NULL then. A short access is carried out at once, and only that gives an error here. */
Request *independent_request_new(void);
int independent_request_start(Request *request, const Access *access);

/* Takes this rank's turn in a collective access, and returns at once. A rank whose arguments are wrong still
 * takes part, so that the others do not wait for it: with an `access` of size 0, and a NULL `handle`. */
void collective_start(const Access *access, MPI_Request *handle);
