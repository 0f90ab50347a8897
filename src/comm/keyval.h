/* The keys of attributes. A key lasts while the user's handle or an attribute refers to it. */
#pragma once

#include "src/core/api.h"

typedef union {
    MPI_Comm_copy_attr_function *comm;
    MPI_Type_copy_attr_function *type;
    MPI_Win_copy_attr_function *win;
} CopyFunction;

typedef union {
    MPI_Comm_delete_attr_function *comm;
    MPI_Type_delete_attr_function *type;
    MPI_Win_delete_attr_function *win;
} DeleteFunction;

typedef struct {
    int number;
    ObjectKind kind;
    CopyFunction copy;
    DeleteFunction delete;
    void *extra_state;
    _Atomic int references;
    _Atomic bool freed; /* the handle's reference is gone */
} Keyval;

/* Gives a reference, or MPI_ERR_KEYVAL. */
int keyval_acquire(int number, ObjectKind kind, Keyval **key);

/* A further reference, for one who has one. It takes no lock. */
void keyval_retain(Keyval *key);
void keyval_release(Keyval *key);

/* These run the callbacks, and return MPI error codes. *kept says whether the copy gets the attribute. */
int keyval_copy(const Keyval *key, void *handle, void **value, bool *kept);
int keyval_delete(const Keyval *key, void *handle, void *value);
