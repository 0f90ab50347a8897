#include "endpoints/base/thread.h"

#include "locks/compiler.h"

#include <limits.h>
#include <link.h>
#include <signal.h>

Processors thread_processors;

static int add_thread_variables(struct dl_phdr_info *object, UNUSED size_t size, void *bytes)
{
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)bytes += object->dlpi_phdr[i].p_memsz + object->dlpi_phdr[i].p_align;
    return 0;
}

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), size_t stack_bytes)
{
    /* The C library takes the room for thread-local variables out of the stack. */
    stack_bytes += (size_t)PTHREAD_STACK_MIN;
    dl_iterate_phdr(add_thread_variables, &stack_bytes);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int error = pthread_create(thread, &attributes, run, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (error)
        return error;
    pthread_setname_np(*thread, name);
    pthread_setaffinity_np(*thread, sizeof thread_processors, thread_processors.parts);
    return 0;
}
