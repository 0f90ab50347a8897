#include "endpoints/base/thread.h"

#include <signal.h>
#include <string.h>

Result thread_start(pthread_t *thread, const char *name, void *(*body)(void *))
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int error = pthread_create(thread, NULL, body, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        return result_fail("the thread %s cannot be started: %s", name, strerror(error));
    pthread_setname_np(*thread, name);
    return RESULT_OK;
}
