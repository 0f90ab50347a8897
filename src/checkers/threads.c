/* Hides from ThreadSanitizer the threads that a hidden thread starts: Strand's own, and those of libfabric,
 * UCX and PMIx, whose order with the program's threads it no longer sees. */
#include "endpoints/base/checker.h"
#include "src/checkers/divert.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

typedef struct {
    void *(*run)(void *);
    void *argument;
} Start;

static __typeof__(pthread_create) *plain_create;

static void unhide(UNUSED void *argument)
{
    checker_unhide(false);
}

/* ThreadSanitizer fails if a thread ends while it is hidden, also by pthread_exit. */
static void *run_hidden(void *given)
{
    checker_hide();
    const Start start = *(Start *)given;
    free(given);
    void *result;
    pthread_cleanup_push(unhide, NULL);
    result = start.run(start.argument);
    pthread_cleanup_pop(true);
    return result;
}

static int create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument)
{
    if (!checker_is_hidden())
        return plain_create(thread, attributes, run, argument);
    Start *start = malloc(sizeof *start);
    if (!start)
        return EAGAIN;
    *start = (Start){run, argument};
    const int error = plain_create(thread, attributes, run_hidden, start);
    if (error)
        free(start);
    return error;
}

__attribute__((constructor)) static void divert_thread_creation(void)
{
    if (checker != CHECKER_THREADS)
        return;
    plain_create = pthread_create;
    divert_calls(&(Diversion){plain_create, create}, 1);
}
