/* Long accesses that go on after their call. The file thread carries them out one after another, so that
 * neither a poll nor the helper thread ever waits for the storage on their account. Any thread may enter,
 * with no lock held. */
#pragma once

#include "src/io/access.h"

typedef struct {
    /* Given. Both last until the operation, which has been started, is finished. */
    const Access *access;
    Operation *operation;

    /* The outcome. */
    int error;
    int64_t bytes;

    /* Guarded by the mutex of background.c. */
    ListLink link;
    uint64_t number; /* how many were started before it */
    bool queued;
} Background;

/* Whether it is long enough, and the thread level lets another thread convert its data. */
bool background_suits(const Access *access);

/* Returns false, having done nothing, if the thread cannot be started. */
bool background_start(Background *work);

/* For a thread that would only wait for it: carries it out, unless the file thread has begun. */
void background_hasten(Background *work);

/* Of one that has ended. Until this is called, a failed write counts as the file's `unreported`. */
int background_take_error(const Background *work);

/* These wait for accesses that are under way on the file at the call: those that overlap `access`, unless
 * both only read, and all. Later ones do not count, since another thread may keep starting them. */
void background_await_conflicts(const Access *access);
void background_await_file(File *file);

/* Ends the thread, once it has emptied its queue. A later access starts it again. */
void background_stop(void);
