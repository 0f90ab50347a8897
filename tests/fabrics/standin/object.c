/* The rules that hold for all objects: in which order they may be closed, and which threads may be in them.
 */
#include "tests/fabrics/standin/objects.h"

static const char *const class_names[] = {
    [FI_CLASS_FABRIC] = "a fabric",       [FI_CLASS_DOMAIN] = "a domain",
    [FI_CLASS_EP] = "an endpoint",        [FI_CLASS_SEP] = "a scalable endpoint",
    [FI_CLASS_AV] = "an address vector",  [FI_CLASS_MR] = "a region",
    [FI_CLASS_CQ] = "a completion queue", [FI_CLASS_CNTR] = "a counter",
};

void object_init(Object *object, Domain *domain, size_t class, struct fi_ops *ops, void *context)
{
    object->as.fid = (struct fid){class, context, ops};
    object->domain = domain;
    if (domain && object != &domain->object)
        object_use(object, &domain->object);
}

bool object_uses(const Object *object, const Object *used)
{
    for (unsigned i = 0; i < USES_MAX; i++) {
        if (object->uses[i] == used)
            return true;
    }
    return false;
}

void object_use(Object *object, Object *used)
{
    require(!used->domain || used->domain == object->domain, "%s is bound to %s of another domain",
            class_names[object->as.fid.fclass], class_names[used->as.fid.fclass]);
    if (object_uses(object, used))
        return;
    unsigned slot = 0;
    while (slot < USES_MAX && object->uses[slot])
        slot++;
    if (slot == USES_MAX)
        give_up("an object is bound to more than %d others", USES_MAX);
    object->uses[slot] = used;
    used->users++;
}

void object_release(Object *object)
{
    require(!object->users, "%s is closed while %u objects depend on it", class_names[object->as.fid.fclass],
            object->users);
    for (unsigned i = 0; i < USES_MAX && object->uses[i]; i++) {
        object->uses[i]->users--;
        object->uses[i] = NULL;
    }
}

static bool takes_completions(const Object *object)
{
    return object && (object->as.fid.fclass == FI_CLASS_CQ || object->as.fid.fclass == FI_CLASS_CNTR);
}

static bool share_completions(const Visit *one, const Visit *other)
{
    for (unsigned i = 0; i < one->target_count; i++) {
        for (unsigned j = 0; j < other->target_count; j++) {
            if (one->targets[i] == other->targets[j])
                return true;
        }
    }
    return false;
}

void visit_begin(Visit *visit, const Object *object)
{
    Domain *domain = object->domain;
    *visit = (Visit){.domain = domain};
    if (takes_completions(object))
        visit->targets[visit->target_count++] = object;
    for (unsigned i = 0; object->as.fid.fclass == FI_CLASS_EP && i < USES_MAX; i++) {
        if (takes_completions(object->uses[i]))
            visit->targets[visit->target_count++] = object->uses[i];
    }
    const enum fi_threading model = domain->info->domain_attr->threading;
    pthread_mutex_lock(&domain->visits_lock);
    for (const Visit *other = LIST_FIRST(&domain->visits); other; other = LIST_NEXT(other, link)) {
        require(model != FI_THREAD_DOMAIN, "two threads are in one domain under FI_THREAD_DOMAIN");
        require(model != FI_THREAD_COMPLETION || !share_completions(visit, other),
                "two threads are in the objects of one queue or counter under FI_THREAD_COMPLETION");
    }
    LIST_INSERT_HEAD(&domain->visits, visit, link);
    pthread_mutex_unlock(&domain->visits_lock);
    pthread_mutex_lock(&domain->lock);
}

void visit_end(Visit *visit)
{
    Domain *domain = visit->domain;
    pthread_mutex_unlock(&domain->lock);
    pthread_mutex_lock(&domain->visits_lock);
    LIST_REMOVE(visit, link);
    pthread_mutex_unlock(&domain->visits_lock);
}

int object_close(struct fid *fid)
{
    Visit visit;
    visit_begin(&visit, (Object *)fid);
    object_release((Object *)fid);
    visit_end(&visit);
    free(fid);
    return 0;
}
