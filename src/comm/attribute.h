/* Attributes of communicators, datatypes and windows. keyval.c has the entry points that make and free
 * keys of all three kinds. Any thread may call these, with no lock held: they run the user's callbacks.
 *
 * `kind` is OBJECT_COMM, OBJECT_DATATYPE or OBJECT_WIN, and `handle` is the owner's, for the callbacks. */
#pragma once

#include "endpoints/base/list.h"
#include "endpoints/base/map.h"
#include "locks/lock.h"
#include "src/core/api.h"
#include "src/core/callback.h"

/* Zeroed: empty. */
typedef struct {
    Lock lock;
    List newest_first;
    Map by_keyval; /* the newest of each key */
} AttributeList;

/* These check the user's arguments and return MPI error codes. A predefined key (MPI_TAG_UB, MPI_WIN_BASE)
 * is MPI_ERR_KEYVAL here, so an owner answers for its own before it calls attribute_get. That
 * stores a pointer in `value`, or an MPI_Aint if that is `wanted`. */
int attribute_set(AttributeList *list, ObjectKind kind, void *handle, int keyval, AttributeValue value);
int attribute_get(AttributeList *list, ObjectKind kind, int keyval, AttributeKind wanted, void *value,
                  int *flag);
int attribute_delete(AttributeList *list, ObjectKind kind, void *handle, int keyval);

/* Runs the copy callbacks of `from`, whose owner is `handle`. After an error `to` holds what was copied. */
int attributes_copy(AttributeList *from, void *handle, AttributeList *to);

/* Runs the delete callbacks, newest first. If one fails, it and the older ones stay. */
int attributes_delete_all(AttributeList *list, void *handle);

/* Frees what is left, with no callback. */
void attributes_discard(AttributeList *list);
