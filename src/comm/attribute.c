/* Lists of attributes. Callbacks run with no lock held and may work on the same list, so an attribute stays
 * in it while its delete callback runs, marked as that caller's to remove. */
#include "src/comm/attribute.h"

#include "endpoints/base/memory.h"
#include "src/comm/keyval.h"

enum { ANY_KEY = -1 };

typedef struct Attribute {
    struct Attribute *older;
    Keyval *key;
    void *value;
    bool leaving;
} Attribute;

static void attribute_free(Attribute *attribute)
{
    keyval_release(attribute->key);
    free(attribute);
}

static void free_chain(Attribute *attribute)
{
    while (attribute) {
        Attribute *older = attribute->older;
        attribute_free(attribute);
        attribute = older;
    }
}

static void push_locked(AttributeList *list, Attribute *attribute)
{
    attribute->older = list->newest;
    list->newest = attribute;
}

/* Marks the newest attribute of that key that nobody is removing. If there is none, adds `otherwise`. */
static Attribute *claim(AttributeList *list, int keyval, Attribute *otherwise)
{
    lock_acquire(&list->lock, LOCK_LEAF);
    Attribute *found = list->newest;
    while (found && (found->leaving || (keyval != ANY_KEY && found->key->number != keyval)))
        found = found->older;
    if (found)
        found->leaving = true;
    else if (otherwise)
        push_locked(list, otherwise);
    lock_release(&list->lock);
    return found;
}

static int remove_claimed(AttributeList *list, void *handle, Attribute *attribute)
{
    const int error = keyval_delete(attribute->key, handle, attribute->value);
    lock_acquire(&list->lock, LOCK_LEAF);
    attribute->leaving = false;
    for (Attribute **link = &list->newest; !error && *link; link = &(*link)->older) {
        if (*link == attribute) {
            *link = attribute->older;
            break;
        }
    }
    lock_release(&list->lock);
    if (!error)
        attribute_free(attribute);
    return error;
}

int attribute_set(AttributeList *list, ObjectKind kind, void *handle, int keyval, void *value)
{
    Keyval *key;
    int error = keyval_acquire(keyval, kind, &key);
    if (error)
        return error;
    Attribute *added = memory_alloc(sizeof *added);
    if (!added) {
        keyval_release(key);
        return error_no_memory();
    }
    *added = (Attribute){.key = key, .value = value};
    for (Attribute *old; !error && (old = claim(list, keyval, added));)
        error = remove_claimed(list, handle, old);
    if (error)
        attribute_free(added);
    return error;
}

static int check_key(int keyval, ObjectKind kind)
{
    Keyval *key;
    const int error = keyval_acquire(keyval, kind, &key);
    if (!error)
        keyval_release(key);
    return error;
}

int attribute_get(AttributeList *list, ObjectKind kind, int keyval, void *value, int *flag)
{
    if (!value || !flag)
        return error_null(value ? "flag" : "attribute_val");
    lock_acquire(&list->lock, LOCK_LEAF);
    const Attribute *found = list->newest;
    while (found && found->key->number != keyval)
        found = found->older;
    if (found)
        *(void **)value = found->value;
    lock_release(&list->lock);
    *flag = found != NULL;
    return found ? MPI_SUCCESS : check_key(keyval, kind);
}

int attribute_delete(AttributeList *list, ObjectKind kind, void *handle, int keyval)
{
    const int error = check_key(keyval, kind);
    Attribute *found = error ? NULL : claim(list, keyval, NULL);
    return found ? remove_claimed(list, handle, found) : error;
}

/* A copy of the list in the opposite order, oldest first. On failure it holds a part. */
static int snapshot(AttributeList *list, Attribute **chain)
{
    lock_acquire(&list->lock, LOCK_LEAF);
    const Attribute *next = list->newest;
    for (Attribute *copy; next && (copy = memory_alloc(sizeof *copy)); next = next->older) {
        *copy = (Attribute){.older = *chain, .key = next->key, .value = next->value};
        keyval_retain(copy->key);
        *chain = copy;
    }
    lock_release(&list->lock);
    return next ? error_no_memory() : MPI_SUCCESS;
}

int attributes_copy(AttributeList *from, void *handle, AttributeList *to)
{
    Attribute *chain = NULL;
    int error = snapshot(from, &chain);
    while (!error && chain) {
        Attribute *attribute = chain;
        chain = attribute->older;
        bool kept;
        error = keyval_copy(attribute->key, handle, &attribute->value, &kept);
        if (kept)
            push_locked(to, attribute); /* no other thread knows `to` yet */
        else
            attribute_free(attribute);
    }
    free_chain(chain);
    return error;
}

int attributes_delete_all(AttributeList *list, void *handle)
{
    int error = MPI_SUCCESS;
    for (Attribute *newest; !error && (newest = claim(list, ANY_KEY, NULL));)
        error = remove_claimed(list, handle, newest);
    return error;
}

void attributes_discard(AttributeList *list)
{
    free_chain(list->newest);
    list->newest = NULL;
}
