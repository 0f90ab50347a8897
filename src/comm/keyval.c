/* The table of attribute keys, for all three kinds of owner. Any thread may enter. */
#include "src/comm/keyval.h"

#include "endpoints/base/checker.h"
#include "endpoints/base/map.h"
#include "endpoints/base/memory.h"
#include "locks/lock.h"
#include "src/core/call.h"
#include "src/core/error_codes.h"
#include "src/core/runtime.h"

#include <limits.h>

enum { FIRST_KEYVAL = PREDEFINED_HANDLES };

static Lock table_lock;
static Map table;
static int last_number = FIRST_KEYVAL - 1;

static const char *kind_name(ObjectKind kind)
{
    return kind == OBJECT_COMM ? "communicators" : kind == OBJECT_WIN ? "windows" : "datatypes";
}

static int describe_bad(int number, ObjectKind wanted, ObjectKind found)
{
    if (found != OBJECT_NONE)
        return error_new(MPI_ERR_KEYVAL, "keyval %d was made for %s, not for %s", number, kind_name(found),
                         kind_name(wanted));
    if (number == MPI_KEYVAL_INVALID)
        return error_new(MPI_ERR_KEYVAL, "keyval is MPI_KEYVAL_INVALID");
    if ((number >= MPI_TAG_UB && number <= MPI_UNIVERSE_SIZE) ||
        (number >= MPI_WIN_BASE && number <= MPI_WIN_MODEL))
        return error_new(MPI_ERR_KEYVAL, "keyval is %d, a predefined key, which can only be read from %s",
                         number, kind_name(number < MPI_WIN_BASE ? OBJECT_COMM : OBJECT_WIN));
    return error_new(MPI_ERR_KEYVAL, "keyval is %d, which is not a key", number);
}

int keyval_acquire(int number, ObjectKind kind, Keyval **key)
{
    lock_acquire(&table_lock, LOCK_LEAF);
    *key = map_find(&table, (uint64_t)number);
    const ObjectKind found = *key ? (*key)->kind : OBJECT_NONE;
    const bool valid = *key && found == kind;
    if (valid)
        keyval_retain(*key);
    lock_release(&table_lock);
    return valid ? MPI_SUCCESS : error_nonzero(describe_bad(number, kind, found));
}

void keyval_retain(Keyval *key)
{
    key->references++;
}

void keyval_release(Keyval *key)
{
    lock_acquire(&table_lock, LOCK_LEAF);
    const bool last = --key->references == 0;
    if (last)
        map_remove(&table, (uint64_t)key->number);
    lock_release(&table_lock);
    if (last) {
        proxy_state_release(&key->state);
        free(key);
        heap_note_freed(sizeof *key);
    }
}

void *keyval_state(int number)
{
    lock_acquire(&table_lock, LOCK_LEAF);
    const Keyval *key = map_find(&table, (uint64_t)number);
    void *state = key ? key->state.bytes : NULL;
    lock_release(&table_lock);
    return state;
}

int keyval_copy(const Keyval *key, void *handle, AttributeValue *value, bool *kept)
{
    *kept = false;
    const Call outer = current_call;
    const bool hidden = checker_enter_callback();
    const int code = key->copy(key->state.bytes, handle, key->number, value, kept);
    checker_leave_callback(hidden);
    call_resume(&outer);
    *kept &= code == MPI_SUCCESS;
    return error_from_callback(code, "copy callback of an attribute");
}

int keyval_delete(const Keyval *key, void *handle, AttributeValue *value)
{
    const Call outer = current_call;
    const bool hidden = checker_enter_callback();
    const int code = key->delete (key->state.bytes, handle, key->number, value);
    checker_leave_callback(hidden);
    call_resume(&outer);
    return error_from_callback(code, "delete callback of an attribute");
}

int keyval_create(ObjectKind kind, CopyProxy *copy, DeleteProxy *delete, ProxyState state, int *number)
{
    const int error = number ? runtime_check() : error_null("keyval");
    if (error)
        return error;
    Keyval *key = proxy_owner_new(sizeof *key, &state);
    if (!key)
        return error_no_memory();
    lock_acquire(&table_lock, LOCK_LEAF);
    do
        last_number = last_number == INT_MAX ? FIRST_KEYVAL : last_number + 1;
    while (map_find(&table, (uint64_t)last_number));
    *key = (Keyval){last_number, kind, copy, delete, state, 1, false};
    const bool stored = map_put(&table, (uint64_t)last_number, key);
    lock_release(&table_lock);
    if (!stored) {
        free(key);
        return error_no_memory();
    }
    heap_note_taken(sizeof *key);
    *number = key->number;
    return MPI_SUCCESS;
}

static int keyval_free(ObjectKind kind, int *number)
{
    Keyval *key;
    const int error = number ? keyval_acquire(*number, kind, &key) : error_null("keyval");
    if (error)
        return error;
    if (!atomic_exchange(&key->freed, true))
        key->references--;
    keyval_release(key);
    *number = MPI_KEYVAL_INVALID;
    return MPI_SUCCESS;
}

typedef struct {
    ObjectKind kind;
    union {
        MPI_Comm_copy_attr_function *comm;
        MPI_Type_copy_attr_function *type;
        MPI_Win_copy_attr_function *win;
    } copy;
    union {
        MPI_Comm_delete_attr_function *comm;
        MPI_Type_delete_attr_function *type;
        MPI_Win_delete_attr_function *win;
    } delete;
    void *extra_state;
} KeyInC;

static int copy_in_c(void *state, void *handle, int keyval, AttributeValue *value, bool *kept)
{
    const KeyInC *key = state;
    /* The predefined callbacks are the same two small numbers for every kind. */
    *kept = key->copy.comm == MPI_COMM_DUP_FN;
    if (*kept || key->copy.comm == MPI_COMM_NULL_COPY_FN)
        return MPI_SUCCESS;
    void *old = attribute_for_c(value), *copy = NULL;
    int flag = 0;
    const int code = key->kind == OBJECT_COMM
                         ? key->copy.comm(handle, keyval, key->extra_state, old, &copy, &flag)
                         : key->copy.type(handle, keyval, key->extra_state, old, &copy, &flag);
    attribute_set_from_c(value, copy);
    *kept = flag;
    return code;
}

static int delete_in_c(void *state, void *handle, int keyval, AttributeValue *value)
{
    const KeyInC *key = state;
    if (key->delete.comm == MPI_COMM_NULL_DELETE_FN)
        return MPI_SUCCESS;
    if (key->kind == OBJECT_COMM)
        return key->delete.comm(handle, keyval, attribute_for_c(value), key->extra_state);
    if (key->kind == OBJECT_WIN)
        return key->delete.win(handle, keyval, attribute_for_c(value), key->extra_state);
    return key->delete.type(handle, keyval, attribute_for_c(value), key->extra_state);
}

static int create_in_c(KeyInC key, int *number, const char *function)
{
    return error_raise(keyval_create(key.kind, copy_in_c, delete_in_c, PROXY_STATE(key), number), function);
}

int PMPI_Comm_create_keyval(MPI_Comm_copy_attr_function *comm_copy_attr_fn,
                            MPI_Comm_delete_attr_function *comm_delete_attr_fn, int *comm_keyval,
                            void *extra_state)
{
    return create_in_c(
        (KeyInC){OBJECT_COMM, {.comm = comm_copy_attr_fn}, {.comm = comm_delete_attr_fn}, extra_state},
        comm_keyval, __func__);
}
MPI_ALIAS(MPI_Comm_create_keyval);

int PMPI_Comm_free_keyval(int *comm_keyval)
{
    return error_raise(keyval_free(OBJECT_COMM, comm_keyval), __func__);
}
MPI_ALIAS(MPI_Comm_free_keyval);

int PMPI_Type_create_keyval(MPI_Type_copy_attr_function *type_copy_attr_fn,
                            MPI_Type_delete_attr_function *type_delete_attr_fn, int *type_keyval,
                            void *extra_state)
{
    return create_in_c(
        (KeyInC){OBJECT_DATATYPE, {.type = type_copy_attr_fn}, {.type = type_delete_attr_fn}, extra_state},
        type_keyval, __func__);
}
MPI_ALIAS(MPI_Type_create_keyval);

int PMPI_Type_free_keyval(int *type_keyval)
{
    return error_raise(keyval_free(OBJECT_DATATYPE, type_keyval), __func__);
}
MPI_ALIAS(MPI_Type_free_keyval);

int PMPI_Win_create_keyval(MPI_Win_copy_attr_function *win_copy_attr_fn,
                           MPI_Win_delete_attr_function *win_delete_attr_fn, int *win_keyval,
                           void *extra_state)
{
    return create_in_c(
        (KeyInC){OBJECT_WIN, {.win = win_copy_attr_fn}, {.win = win_delete_attr_fn}, extra_state}, win_keyval,
        __func__);
}
MPI_ALIAS(MPI_Win_create_keyval);

int PMPI_Win_free_keyval(int *win_keyval)
{
    return error_raise(keyval_free(OBJECT_WIN, win_keyval), __func__);
}
MPI_ALIAS(MPI_Win_free_keyval);

int PMPI_Keyval_create(MPI_Copy_function *copy_fn, MPI_Delete_function *delete_fn, int *keyval,
                       void *extra_state)
{
    return create_in_c((KeyInC){OBJECT_COMM, {.comm = copy_fn}, {.comm = delete_fn}, extra_state}, keyval,
                       __func__);
}
MPI_ALIAS(MPI_Keyval_create);

int PMPI_Keyval_free(int *keyval)
{
    return error_raise(keyval_free(OBJECT_COMM, keyval), __func__);
}
MPI_ALIAS(MPI_Keyval_free);
