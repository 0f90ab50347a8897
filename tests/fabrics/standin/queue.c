/* Completion queues, their wait descriptors, and counters. Reading either moves the endpoints bound to it. */
#include "tests/fabrics/standin/objects.h"

#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

static void progress_users(const Object *target)
{
    for (Endpoint *user = LIST_FIRST(&target->domain->endpoints); user; user = LIST_NEXT(user, link)) {
        if (user->enabled && object_uses(&user->object, target))
            base_progress(user);
    }
}

void queue_push(Queue *queue, const struct fi_cq_err_entry *entry)
{
    Completion *completion = allocate(sizeof *completion);
    completion->entry = *entry;
    STAILQ_INSERT_TAIL(&queue->completions, completion, link);
}

/* Every format of entry is a prefix of the one for errors. */
static bool queue_pop(Queue *queue, bool error, void *entry, size_t size)
{
    Completion *first = STAILQ_FIRST(&queue->completions);
    if (!first || (first->entry.err != 0) != error)
        return false;
    memcpy(entry, &first->entry, size);
    STAILQ_REMOVE_HEAD(&queue->completions, link);
    free(first);
    return true;
}

static ssize_t queue_read(struct fid_cq *fid, void *entries, size_t room)
{
    Queue *queue = (Queue *)fid;
    Visit visit;
    visit_begin(&visit, &queue->object);
    progress_users(&queue->object);
    size_t count = 0;
    while (count < room &&
           queue_pop(queue, false, (char *)entries + count * queue->entry_size, queue->entry_size))
        count++;
    const Completion *next = STAILQ_FIRST(&queue->completions);
    const ssize_t otherwise = next && next->entry.err ? -FI_EAVAIL : -FI_EAGAIN;
    visit_end(&visit);
    return count ? (ssize_t)count : otherwise;
}

static ssize_t queue_read_error(struct fid_cq *fid, struct fi_cq_err_entry *entry, uint64_t flags)
{
    (void)flags;
    Visit visit;
    visit_begin(&visit, (Object *)fid);
    const bool found = queue_pop((Queue *)fid, true, entry, offsetof(struct fi_cq_err_entry, err_data));
    entry->err_data_size = 0;
    visit_end(&visit);
    return found ? 1 : -FI_EAGAIN;
}

static const char *queue_describe(struct fid_cq *fid, int error, const void *data, char *buffer, size_t size)
{
    (void)fid, (void)data;
    const char *text = error == INJECTED_ERROR ? STANDIN_FAILURE_TEXT : real.strerror(abs(error));
    if (buffer)
        snprintf(buffer, size, "%s", text);
    return text;
}

void queue_watch(Queue *queue, const Endpoint *endpoint)
{
    if (queue->descriptor < 0 || profile->wait != WAIT_WORKS)
        return;
    int descriptor;
    base_check(fi_control(&endpoint->base_queue->fid, FI_GETWAIT, &descriptor), "FI_GETWAIT");
    epoll_ctl(queue->descriptor, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){.events = EPOLLIN});
}

static int try_wait(const Queue *queue)
{
    const Domain *domain = queue->object.domain;
    if (queue->descriptor < 0)
        return -FI_EINVAL;
    if (profile->wait != WAIT_WORKS)
        return 0;
    for (Endpoint *user = LIST_FIRST(&domain->endpoints); user; user = LIST_NEXT(user, link)) {
        if (!user->enabled || !object_uses(&user->object, &queue->object))
            continue;
        base_start(user);
        if (fi_trywait(domain->base_fabric, &(struct fid *){&user->base_queue->fid}, 1) != 0)
            return -FI_EAGAIN;
    }
    return STAILQ_EMPTY(&queue->completions) ? 0 : -FI_EAGAIN;
}

int queue_try_wait(struct fid_fabric *fabric, struct fid **fids, int count)
{
    int code = 0;
    for (int i = 0; i < count && !code; i++) {
        const Object *object = (Object *)fids[i];
        require(object_uses(&object->domain->object, (Object *)fabric), "fi_trywait is given another fabric");
        Visit visit;
        visit_begin(&visit, object);
        code = fids[i]->fclass == FI_CLASS_CQ ? try_wait((Queue *)object) : -FI_EINVAL;
        visit_end(&visit);
    }
    return code;
}

static int queue_control(struct fid *fid, int command, void *argument)
{
    const Queue *queue = (Queue *)fid;
    if (command != FI_GETWAIT || profile->wait == WAIT_REFUSED_AT_CONTROL)
        return -FI_ENOSYS;
    if (queue->descriptor < 0)
        return -FI_ENODATA;
    *(int *)argument = queue->descriptor;
    return 0;
}

static int queue_close(struct fid *fid)
{
    Queue *queue = (Queue *)fid;
    for (Completion *next = STAILQ_FIRST(&queue->completions), *left; (left = next);) {
        next = STAILQ_NEXT(left, link);
        free(left);
    }
    if (queue->descriptor >= 0)
        close(queue->descriptor);
    return object_close(fid);
}

static struct fi_ops queue_ops = {.size = sizeof queue_ops, .close = queue_close, .control = queue_control};
static struct fi_ops_cq queue_calls = {
    .size = sizeof queue_calls, .read = queue_read, .readerr = queue_read_error, .strerror = queue_describe};

int queue_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **opened, void *context)
{
    static const size_t entry_sizes[] = {
        [FI_CQ_FORMAT_UNSPEC] = sizeof(struct fi_cq_entry),
        [FI_CQ_FORMAT_CONTEXT] = sizeof(struct fi_cq_entry),
        [FI_CQ_FORMAT_MSG] = sizeof(struct fi_cq_msg_entry),
        [FI_CQ_FORMAT_DATA] = sizeof(struct fi_cq_data_entry),
        [FI_CQ_FORMAT_TAGGED] = sizeof(struct fi_cq_tagged_entry),
    };
    if (attr->wait_obj == FI_WAIT_FD && profile->wait == WAIT_REFUSED_AT_OPEN)
        return -FI_ENOSYS;
    const bool waits =
        attr->wait_obj != FI_WAIT_NONE && (profile->wait == WAIT_WORKS || profile->wait == WAIT_NEVER_FIRES);
    Visit visit;
    visit_begin(&visit, (Object *)fid);
    Queue *queue = allocate(sizeof *queue);
    object_init(&queue->object, (Domain *)fid, FI_CLASS_CQ, &queue_ops, context);
    queue->entry_size = entry_sizes[attr->format];
    queue->descriptor = waits ? epoll_create1(EPOLL_CLOEXEC) : -1;
    STAILQ_INIT(&queue->completions);
    *opened = &queue->object.as.cq;
    (*opened)->ops = &queue_calls;
    count_add(&counts.queues, 1);
    count_add(&counts.queues_with_wait_object, waits);
    visit_end(&visit);
    return 0;
}

static uint64_t counter_value(const Counter *counter, const uint64_t *field)
{
    Visit visit;
    visit_begin(&visit, &counter->object);
    progress_users(&counter->object);
    const uint64_t value = *field;
    visit_end(&visit);
    return value;
}

static uint64_t counter_read(struct fid_cntr *fid)
{
    return counter_value((Counter *)fid, &((Counter *)fid)->successes);
}

static uint64_t counter_read_errors(struct fid_cntr *fid)
{
    return counter_value((Counter *)fid, &((Counter *)fid)->errors);
}

static struct fi_ops counter_ops = {.size = sizeof counter_ops, .close = object_close};
static struct fi_ops_cntr counter_calls = {
    .size = sizeof counter_calls, .read = counter_read, .readerr = counter_read_errors};

int counter_open(struct fid_domain *fid, struct fi_cntr_attr *attr, struct fid_cntr **opened, void *context)
{
    (void)attr;
    Visit visit;
    visit_begin(&visit, (Object *)fid);
    Counter *counter = allocate(sizeof *counter);
    object_init(&counter->object, (Domain *)fid, FI_CLASS_CNTR, &counter_ops, context);
    *opened = &counter->object.as.cntr;
    (*opened)->ops = &counter_calls;
    visit_end(&visit);
    return 0;
}
