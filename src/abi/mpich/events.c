/* The callbacks of tools that listen for events, which number the levels of safety in MPICH's way.
 *
 * The handler of dropped events has no state of its own, so a listener is found by its registration. Any
 * thread may enter. One mutex guards the list and its members, and is not held round a callback. */
#include "translation.h"

#include <pthread.h>

enum { MPICH_SAFETY_LEVELS = 4 };

typedef struct {
    MpichT_event_cb_function *function;
    void *user_data;
} Callback;

typedef struct Listener {
    struct Listener *next;
    MPI_T_event_registration registration;
    Callback callbacks[MPICH_SAFETY_LEVELS]; /* their addresses are what Strand has as the user's data */
    MpichT_event_dropped_cb_function *on_dropped;
    MpichT_event_free_cb_function *on_free;
    void *free_data;
} Listener;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Listener *listeners;

/* The link to it, or the empty one at the end. */
static Listener **link_locked(MPI_T_event_registration registration)
{
    Listener **link = &listeners;
    while (*link && (*link)->registration != registration)
        link = &(*link)->next;
    return link;
}

static void deliver(MPI_T_event_instance instance, MPI_T_event_registration registration,
                    MPI_T_cb_safety safety, void *state)
{
    pthread_mutex_lock(&mutex);
    const Callback callback = *(Callback *)state;
    pthread_mutex_unlock(&mutex);
    if (callback.function)
        callback.function(instance, registration, T_cb_safety_out(safety), callback.user_data);
}

static void report_dropped(MPI_Count count, MPI_T_event_registration registration, int source,
                           MPI_T_cb_safety safety, void *state)
{
    pthread_mutex_lock(&mutex);
    const Listener *listener = *link_locked(registration);
    MpichT_event_dropped_cb_function *on_dropped = listener ? listener->on_dropped : NULL;
    void *user_data = state ? ((Callback *)state)->user_data : NULL;
    pthread_mutex_unlock(&mutex);
    if (on_dropped)
        on_dropped(count, registration, source, T_cb_safety_out(safety), user_data);
}

static void report_freed(MPI_T_event_registration registration, MPI_T_cb_safety safety, void *state)
{
    Listener *listener = state;
    pthread_mutex_lock(&mutex);
    *link_locked(registration) = listener->next;
    pthread_mutex_unlock(&mutex);
    if (listener->on_free)
        listener->on_free(registration, T_cb_safety_out(safety), listener->free_data);
    free(listener);
}

int mpich_T_event_handle_alloc(int index, void *object, int info, MPI_T_event_registration *registration)
{
    const int error = translated_T_event_handle_alloc(index, object, info, registration);
    if (error)
        return error;
    pthread_mutex_lock(&mutex);
    Listener **link = link_locked(*registration);
    /* MPI_T_finalize ends registrations without a word, so one at this address may have left its listener. */
    if (!*link)
        *link = calloc(1, sizeof **link);
    Listener *listener = *link;
    if (listener)
        *listener = (Listener){.next = listener->next, .registration = *registration};
    pthread_mutex_unlock(&mutex);
    if (listener)
        return MPI_SUCCESS;
    native.T_event_handle_free(*registration, NULL, NULL);
    return error_out(MPI_T_ERR_MEMORY);
}

int mpich_T_event_handle_free(MPI_T_event_registration registration, void *user_data,
                              MpichT_event_free_cb_function *function)
{
    pthread_mutex_lock(&mutex);
    Listener *listener = *link_locked(registration);
    if (listener) {
        listener->on_free = function;
        listener->free_data = user_data;
    }
    pthread_mutex_unlock(&mutex);
    return result_out(native.T_event_handle_free(registration, listener, listener ? report_freed : NULL));
}

int mpich_T_event_register_callback(MPI_T_event_registration registration, int safety, int info,
                                    void *user_data, MpichT_event_cb_function *function)
{
    pthread_mutex_lock(&mutex);
    Listener *listener = *link_locked(registration);
    /* Without a place for the callback, Strand refuses the registration or the level. */
    Callback *callback =
        listener && (unsigned)safety < MPICH_SAFETY_LEVELS ? &listener->callbacks[safety] : NULL;
    const int error = native.T_event_register_callback(registration, T_cb_safety_in(safety), Info_in(info),
                                                       callback, callback && function ? deliver : NULL);
    if (!error && callback)
        *callback = (Callback){function, user_data};
    pthread_mutex_unlock(&mutex);
    return result_out(error);
}

int mpich_T_event_set_dropped_handler(MPI_T_event_registration registration,
                                      MpichT_event_dropped_cb_function *function)
{
    pthread_mutex_lock(&mutex);
    Listener *listener = *link_locked(registration);
    const int error = native.T_event_set_dropped_handler(registration, function ? report_dropped : NULL);
    if (!error && listener)
        listener->on_dropped = function;
    pthread_mutex_unlock(&mutex);
    return result_out(error);
}
