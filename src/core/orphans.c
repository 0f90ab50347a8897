/* The requests that the user freed while they were pending. Those that have ended are released when the list
 * has doubled, and when the library tidies. Any thread may enter. */
#include "endpoints/progress/tidy.h"
#include "src/core/request.h"

static Lock lock;
static Request *orphans;
static _Atomic size_t count;
static size_t count_after_reaping;

/* Releases those that have ended, and waits for those that `wanted` picks. Returns whether any are left. */
static bool reap(RequestFilter *wanted, const void *argument)
{
    Request *taken = NULL;
    lock_acquire(&lock, LOCK_LEAF);
    for (Request **link = &orphans, *request; (request = *link);) {
        if (request_done(request) || (wanted && wanted(request, argument))) {
            *link = request->next;
            request->next = taken;
            taken = request;
            count--;
        } else {
            link = &request->next;
        }
    }
    count_after_reaping = count;
    const bool any_left = count > 0;
    lock_release(&lock);
    for (Request *next; taken; taken = next) {
        next = taken->next;
        if (!request_done(taken))
            operation_wait(&taken->transfer.operation);
        request_release(taken);
    }
    return any_left;
}

static bool tidy(void)
{
    return count > 0 && reap(NULL, NULL);
}

__attribute__((constructor)) static void add_tidier(void)
{
    progress_add_tidier(tidy);
}

void request_orphan(Request *request)
{
    lock_acquire(&lock, LOCK_LEAF);
    request->next = orphans;
    orphans = request;
    const bool due = ++count > 2 * count_after_reaping;
    lock_release(&lock);
    if (due)
        tidy();
}

void requests_drain_where(RequestFilter *wanted, const void *argument)
{
    reap(wanted, argument);
}

bool request_is_no_receive(const Request *request, UNUSED const void *argument)
{
    return !request->type->plain_transfer || request->transfer.sending;
}

void requests_drain(void)
{
    reap(request_is_no_receive, NULL);
    tidy();
}
