/* Tools' registrations for events, and the delivery of events to them.
 *
 * Any thread may enter. mpit_lock guards the lists and their members, and is dropped round every callback. A
 * reference keeps a registration alive and in its list meanwhile, and whoever drops the last one tells the
 * tool. */
#include "endpoints/base/checker.h"
#include "endpoints/base/clock.h"
#include "endpoints/base/list.h"
#include "endpoints/base/map.h"
#include "endpoints/base/memory.h"
#include "src/core/runtime.h"
#include "src/info/info.h"
#include "src/mpit/instance.h"
#include "src/mpit/mpit.h"

static const MPI_T_cb_safety safeties[] = {MPI_T_CB_REQUIRE_NONE, MPI_T_CB_REQUIRE_MPI_RESTRICTED,
                                           MPI_T_CB_REQUIRE_THREAD_SAFE, MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE};

enum { LEVELS = COUNT_OF(safeties), LEVEL_RESTRICTED = 1, LEVEL_THREAD_SAFE = 2 };

typedef struct {
    MPI_T_event_cb_function *function;
    void *user_data;
} Callback;

typedef struct MPI_ABI_T_event_registration {
    ListLink link;
    EventKind kind;
    int references;
    bool freed; /* by the tool */
    Callback callbacks[LEVELS];
    MPI_Count dropped; /* events that no callback was safe enough for, not yet reported */
    MPI_T_event_dropped_cb_function *on_dropped;
    MPI_T_event_free_cb_function *on_free;
    void *free_data;
} Registration;

static List registrations[EVENT_COUNT];
static Map known; /* by address, until they are freed, so that a handle is checked before it is read */

/* The least safe of the callbacks that are safe enough. Its function is NULL if there is none. */
static Callback choose_callback(const Registration *registration, int level)
{
    while (level < LEVELS - 1 && !registration->callbacks[level].function)
        level++;
    return registration->callbacks[level];
}

static void report_dropped(Registration *registration, int level)
{
    mpit_lock();
    MPI_T_event_dropped_cb_function *on_dropped = registration->on_dropped;
    const MPI_Count dropped = registration->dropped;
    void *user_data = choose_callback(registration, level).user_data;
    registration->dropped = 0;
    mpit_unlock();
    const bool hidden = checker_enter_callback();
    if (on_dropped && dropped > 0)
        on_dropped(dropped, registration, 0, safeties[level], user_data);
    checker_leave_callback(hidden);
}

static void release(Registration *registration, int level)
{
    mpit_lock();
    const bool last = --registration->references == 0;
    if (last)
        list_remove(&registration->link);
    mpit_unlock();
    if (!last)
        return;
    report_dropped(registration, level);
    const bool hidden = checker_enter_callback();
    if (registration->on_free)
        registration->on_free(registration, safeties[level], registration->free_data);
    checker_leave_callback(hidden);
    free(registration);
    heap_note_freed(sizeof *registration);
}

static Registration *registration_at(ListLink *link)
{
    return link ? CONTAINER_OF(link, Registration, link) : NULL;
}

/* The first that can take the event, or the next after `last`, with a reference; NULL at the end. */
static Registration *next_listener(EventKind kind, int level, const Registration *last, Callback *callback)
{
    mpit_lock();
    Registration *listener = registration_at(last ? last->link.next : registrations[kind].first);
    for (; listener; listener = registration_at(listener->link.next)) {
        if (listener->freed)
            continue;
        *callback = choose_callback(listener, level);
        if (callback->function) {
            listener->references++;
            break;
        }
        listener->dropped += choose_callback(listener, 0).function != NULL;
    }
    mpit_unlock();
    return listener;
}

static void deliver(EventKind kind, EventData data)
{
    if (current_event) /* what a callback causes is not the program's doing, and might never end */
        return;
    const int level = runtime.threaded ? LEVEL_THREAD_SAFE : LEVEL_RESTRICTED;
    EventInstance instance = {kind, data, (int64_t)clock_nanoseconds()};
    Callback callback;
    current_event = &instance;
    for (Registration *listener = next_listener(kind, level, NULL, &callback), *next; listener;
         listener = next) {
        report_dropped(listener, level);
        const bool hidden = checker_enter_callback();
        callback.function(&instance, listener, safeties[level], callback.user_data);
        checker_leave_callback(hidden);
        next = next_listener(kind, level, listener, &callback);
        release(listener, level);
    }
    current_event = NULL;
}

static int check_locked(const Registration *registration)
{
    if (!mpit_ready())
        return MPI_T_ERR_NOT_INITIALIZED;
    return map_find(&known, (uintptr_t)registration) ? MPI_SUCCESS : MPI_T_ERR_INVALID_HANDLE;
}

static int level_of(MPI_T_cb_safety safety)
{
    int level = 0;
    while (level < LEVELS && safeties[level] != safety)
        level++;
    return level;
}

/* No hint is understood, so those of a valid object are ignored. */
static int check_hints(MPI_T_cb_safety safety, MPI_Info hints)
{
    Info *info;
    if (!mpit_ready())
        return MPI_T_ERR_NOT_INITIALIZED;
    return level_of(safety) == LEVELS || info_check(hints, &info) ? MPI_T_ERR_INVALID : MPI_SUCCESS;
}

static int set_hints(const Registration *registration, MPI_T_cb_safety safety, MPI_Info hints)
{
    mpit_lock();
    const int error = check_locked(registration);
    mpit_unlock();
    return error ? error : check_hints(safety, hints);
}

static int get_hints(const Registration *registration, MPI_T_cb_safety safety, MPI_Info *hints)
{
    const int error = set_hints(registration, safety, MPI_INFO_NULL);
    return error ? error : hints ? mpit_return_info(hints) : MPI_T_ERR_INVALID;
}

static void withdraw_locked(Registration *registration)
{
    map_remove(&known, (uintptr_t)registration);
    registration->freed = true;
    event_listeners[registration->kind]--;
}

/* Returns one that the tool has left, with the tool's reference, or NULL. */
static Registration *withdraw_leftover(EventKind kind)
{
    mpit_lock();
    Registration *left = mpit_ready() ? NULL : registration_at(registrations[kind].first);
    while (left && left->freed)
        left = registration_at(left->link.next);
    if (left) {
        withdraw_locked(left);
        left->on_dropped = NULL;
    }
    mpit_unlock();
    return left;
}

void event_registrations_end(void)
{
    for (EventKind kind = 0; kind < EVENT_COUNT; kind++)
        for (Registration *left; (left = withdraw_leftover(kind));)
            release(left, 0);
}

int PMPI_T_event_handle_alloc(int event_index, UNUSED void *obj_handle, MPI_Info info,
                              MPI_T_event_registration *event_registration)
{
    int error = mpit_check_index(event_index, EVENT_COUNT);
    if (!error)
        error = event_registration ? check_hints(MPI_T_CB_REQUIRE_NONE, info) : MPI_T_ERR_INVALID;
    if (error)
        return error;
    Registration *created = memory_alloc(sizeof *created);
    if (!created)
        return MPI_T_ERR_OUT_OF_HANDLES;
    *created = (Registration){.kind = (EventKind)event_index, .references = 1};
    mpit_lock();
    const bool stored = map_put(&known, (uintptr_t)created, created);
    if (stored) {
        list_push(&registrations[event_index], &created->link);
        event_deliver = deliver;
        event_listeners[event_index]++;
    }
    mpit_unlock();
    if (!stored) {
        free(created);
        return MPI_T_ERR_OUT_OF_HANDLES;
    }
    heap_note_taken(sizeof *created);
    *event_registration = created;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_T_event_handle_alloc);

int PMPI_T_event_handle_free(MPI_T_event_registration event_registration, void *user_data,
                             MPI_T_event_free_cb_function free_cb_function)
{
    mpit_lock();
    const int error = check_locked(event_registration);
    if (!error) {
        withdraw_locked(event_registration);
        event_registration->on_free = free_cb_function;
        event_registration->free_data = user_data;
    }
    mpit_unlock();
    if (!error)
        release(event_registration, 0);
    return error;
}
MPI_ALIAS(MPI_T_event_handle_free);

int PMPI_T_event_register_callback(MPI_T_event_registration event_registration, MPI_T_cb_safety cb_safety,
                                   MPI_Info info, void *user_data, MPI_T_event_cb_function event_cb_function)
{
    int error = check_hints(cb_safety, info);
    if (error)
        return error;
    mpit_lock();
    error = check_locked(event_registration);
    if (!error)
        event_registration->callbacks[level_of(cb_safety)] = (Callback){event_cb_function, user_data};
    mpit_unlock();
    return error;
}
MPI_ALIAS(MPI_T_event_register_callback);

int PMPI_T_event_set_dropped_handler(MPI_T_event_registration event_registration,
                                     MPI_T_event_dropped_cb_function dropped_cb_function)
{
    mpit_lock();
    const int error = check_locked(event_registration);
    if (!error)
        event_registration->on_dropped = dropped_cb_function;
    mpit_unlock();
    return error;
}
MPI_ALIAS(MPI_T_event_set_dropped_handler);

int PMPI_T_event_handle_set_info(MPI_T_event_registration event_registration, MPI_Info info)
{
    return set_hints(event_registration, MPI_T_CB_REQUIRE_NONE, info);
}
MPI_ALIAS(MPI_T_event_handle_set_info);

int PMPI_T_event_handle_get_info(MPI_T_event_registration event_registration, MPI_Info *info_used)
{
    return get_hints(event_registration, MPI_T_CB_REQUIRE_NONE, info_used);
}
MPI_ALIAS(MPI_T_event_handle_get_info);

int PMPI_T_event_callback_set_info(MPI_T_event_registration event_registration, MPI_T_cb_safety cb_safety,
                                   MPI_Info info)
{
    return set_hints(event_registration, cb_safety, info);
}
MPI_ALIAS(MPI_T_event_callback_set_info);

int PMPI_T_event_callback_get_info(MPI_T_event_registration event_registration, MPI_T_cb_safety cb_safety,
                                   MPI_Info *info_used)
{
    return get_hints(event_registration, cb_safety, info_used);
}
MPI_ALIAS(MPI_T_event_callback_get_info);
