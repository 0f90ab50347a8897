/* The keys of attributes. A key lasts while the user's handle or an attribute refers to it. */
#pragma once

#include "src/core/api.h"
#include "src/core/callback.h"

typedef struct {
    int number;
    ObjectKind kind;
    CopyProxy *copy;
    DeleteProxy *delete;
    ProxyState state;
    _Atomic int references;
    _Atomic bool freed; /* the handle's reference is gone */
} Keyval;

/* Returns an MPI error code. */
int keyval_create(ObjectKind kind, CopyProxy *copy, DeleteProxy *delete, ProxyState state, int *number);

/* The state of a key's proxies, or NULL. */
void *keyval_state(int number);

/* Gives a reference, or MPI_ERR_KEYVAL. */
int keyval_acquire(int number, ObjectKind kind, Keyval **key);

/* A further reference, for one who has one. It takes no lock. */
void keyval_retain(Keyval *key);
void keyval_release(Keyval *key);

/* These run the callbacks, and return MPI error codes. *kept says whether the copy gets the attribute. */
int keyval_copy(const Keyval *key, void *handle, AttributeValue *value, bool *kept);
int keyval_delete(const Keyval *key, void *handle, AttributeValue *value);
