/* Lists of attributes. Callbacks run with no lock held and may work on the same list, so an attribute stays
 * in it while its delete callback runs, marked as that caller's to remove. */
#include "src/comm/attribute.h"

#include "endpoints/base/memory.h"
#include "src/comm/keyval.h"

enum { ANY_KEY = -1 };

typedef struct Attribute {
    ListLink link;
    struct Attribute *replaced; /* an older one of the same key, whose delete callback is or was running */
    Keyval *key;
    AttributeValue value;
    bool leaving;
} Attribute;

static Attribute *attribute_at(ListLink *link)
{
    return link ? CONTAINER_OF(link, Attribute, link) : NULL;
}

/* Takes over a reference to the key, unless there is no memory. */
static Attribute *attribute_new(Keyval *key, AttributeValue value)
{
    Attribute *attribute = memory_alloc(sizeof *attribute);
    if (attribute) {
        *attribute = (Attribute){.key = key, .value = value};
        heap_note_taken(sizeof *attribute);
    }
    return attribute;
}

static void attribute_free(Attribute *attribute)
{
    keyval_release(attribute->key);
    free(attribute);
    heap_note_freed(sizeof *attribute);
}

static void free_from(ListLink *link)
{
    for (ListLink *next; link; link = next) {
        next = link->next;
        attribute_free(attribute_at(link));
    }
}

static Attribute *find_locked(const AttributeList *list, int keyval)
{
    return map_find(&list->by_keyval, (uint64_t)keyval);
}

/* A callback may have run for it, so there is no going back, and it waits for memory. */
static void push_locked(AttributeList *list, Attribute *attribute)
{
    attribute->replaced = find_locked(list, attribute->key->number);
    map_put_or_wait(&list->by_keyval, (uint64_t)attribute->key->number, attribute);
    list_push(&list->newest_first, &attribute->link);
}

static void unlink_locked(AttributeList *list, const Attribute *attribute)
{
    const int keyval = attribute->key->number;
    Attribute *newest = find_locked(list, keyval), **link = &newest;
    while (*link != attribute)
        link = &(*link)->replaced;
    *link = attribute->replaced;
    list_remove(&attribute->link);
    if (newest)
        map_put_or_wait(&list->by_keyval, (uint64_t)keyval, newest);
    else if (list->newest_first.first)
        map_remove(&list->by_keyval, (uint64_t)keyval);
    else
        map_clear(&list->by_keyval);
}

/* Marks the newest attribute of that key that nobody is removing. If there is none, adds `otherwise`. */
static Attribute *claim(AttributeList *list, int keyval, Attribute *otherwise)
{
    lock_acquire(&list->lock, LOCK_LEAF);
    Attribute *found = keyval == ANY_KEY ? attribute_at(list->newest_first.first) : find_locked(list, keyval);
    while (found && found->leaving)
        found = keyval == ANY_KEY ? attribute_at(found->link.next) : found->replaced;
    if (found)
        found->leaving = true;
    else if (otherwise)
        push_locked(list, otherwise);
    lock_release(&list->lock);
    return found;
}

static int remove_claimed(AttributeList *list, void *handle, Attribute *attribute)
{
    const int error = keyval_delete(attribute->key, handle, &attribute->value);
    lock_acquire(&list->lock, LOCK_LEAF);
    attribute->leaving = false;
    if (!error)
        unlink_locked(list, attribute);
    lock_release(&list->lock);
    if (!error)
        attribute_free(attribute);
    return error;
}

int attribute_set(AttributeList *list, ObjectKind kind, void *handle, int keyval, AttributeValue value)
{
    Keyval *key;
    int error = keyval_acquire(keyval, kind, &key);
    if (error)
        return error;
    Attribute *added = attribute_new(key, value);
    if (!added) {
        keyval_release(key);
        return error_no_memory();
    }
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

int attribute_get(AttributeList *list, ObjectKind kind, int keyval, AttributeKind wanted, void *value,
                  int *flag)
{
    if (!value || !flag)
        return error_null(value ? "flag" : "attribute_val");
    lock_acquire(&list->lock, LOCK_LEAF);
    Attribute *found = find_locked(list, keyval);
    if (found && wanted == ATTRIBUTE_ADDRESS)
        *(void **)value = attribute_for_c(&found->value);
    else if (found)
        *(MPI_Aint *)value = attribute_for_fortran(&found->value);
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
static int snapshot(AttributeList *list, List *copies)
{
    lock_acquire(&list->lock, LOCK_LEAF);
    const Attribute *next = attribute_at(list->newest_first.first);
    for (Attribute *copy; next && (copy = attribute_new(next->key, next->value));
         next = attribute_at(next->link.next)) {
        keyval_retain(copy->key);
        list_push(copies, &copy->link);
    }
    lock_release(&list->lock);
    return next ? error_no_memory() : MPI_SUCCESS;
}

int attributes_copy(AttributeList *from, void *handle, AttributeList *to)
{
    List copies = {0};
    int error = snapshot(from, &copies);
    ListLink *link = copies.first;
    while (!error && link) {
        Attribute *attribute = attribute_at(link);
        link = link->next;
        bool kept;
        error = keyval_copy(attribute->key, handle, &attribute->value, &kept);
        if (kept)
            push_locked(to, attribute); /* no other thread knows `to` yet */
        else
            attribute_free(attribute);
    }
    free_from(link);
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
    map_clear(&list->by_keyval);
    free_from(list->newest_first.first);
    list->newest_first = (List){0};
}
