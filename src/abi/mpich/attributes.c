/* Keys and attributes, for C and for MPICH's libraries for C++ and Fortran. Any thread may enter.
 *
 * Those libraries make a key as C does, and then give it proxies that call its functions in their language.
 */
#include "translation.h"

/* How an attribute was set, or is asked for. Integers travel in the place of the address. */
typedef enum { MPICH_ADDRESS = 0, MPICH_AINT = 1, MPICH_INT = 3 } MpichAttributeKind;

/* Communicators, datatypes and windows are all integers, so their callbacks have one type. */
typedef int CopyCaller(MpichCopy_function *function, int handle, int keyval, void *extra_state,
                       MpichAttributeKind kind, void *value, void **copy, int *flag);
typedef int DeleteCaller(MpichDelete_function *function, int handle, int keyval, MpichAttributeKind kind,
                         void *value, void *extra_state);

typedef struct {
    MpichCopy_function *copy;
    MpichDelete_function *delete;
    void *extra_state;
    CopyCaller *copy_caller; /* both NULL for a key of C */
    DeleteCaller *delete_caller;
} Key;

static AttributeValue value_in(MpichAttributeKind kind, void *value)
{
    if (kind == MPICH_INT)
        return (AttributeValue){ATTRIBUTE_INT, .integer = (int)(intptr_t)value};
    return (AttributeValue){kind == MPICH_AINT ? ATTRIBUTE_AINT : ATTRIBUTE_ADDRESS, .address = value};
}

static void *value_out(const AttributeValue *value)
{
    return (void *)attribute_for_fortran(value);
}

static MpichAttributeKind kind_out(const AttributeValue *value)
{
    return value->kind == ATTRIBUTE_INT    ? MPICH_INT
           : value->kind == ATTRIBUTE_AINT ? MPICH_AINT
                                           : MPICH_ADDRESS;
}

static int copy_attribute(void *state, void *our_handle, int our_keyval, AttributeValue *value, bool *kept)
{
    const Key *key = state;
    if (!key->copy)
        return MPI_SUCCESS;
    const int handle = handle_out(our_handle), keyval = keyval_out(our_keyval);
    void *copy = NULL;
    int flag = 0, code;
    if (key->copy_caller) {
        code = key->copy_caller(key->copy, handle, keyval, key->extra_state, kind_out(value),
                                value_out(value), &copy, &flag);
        *value = value_in(kind_out(value), copy);
    } else {
        code = key->copy(handle, keyval, key->extra_state, attribute_for_c(value), &copy, &flag);
        attribute_set_from_c(value, copy);
    }
    *kept = flag;
    return error_in(code);
}

static int delete_attribute(void *state, void *our_handle, int our_keyval, AttributeValue *value)
{
    const Key *key = state;
    if (!key->delete)
        return MPI_SUCCESS;
    const int handle = handle_out(our_handle), keyval = keyval_out(our_keyval);
    if (key->delete_caller)
        return error_in(key->delete_caller(key->delete, handle, keyval, kind_out(value), value_out(value),
                                           key->extra_state));
    return error_in(key->delete (handle, keyval, attribute_for_c(value), key->extra_state));
}

static int create_key(ObjectKind kind, MpichCopy_function *copy, MpichDelete_function *delete, int *keyval,
                      void *extra_state, const char *function)
{
    Key key = {.copy = copy, .delete = delete, .extra_state = extra_state};
    const int error =
        strand_keyval_create(kind, copy_attribute, delete_attribute, PROXY_STATE(key), keyval, function);
    if (!error)
        *keyval = keyval_out(*keyval);
    return result_out(error);
}

int mpich_Comm_create_keyval(MpichCopy_function *copy, MpichDelete_function *delete, int *keyval,
                             void *extra_state)
{
    return create_key(OBJECT_COMM, copy, delete, keyval, extra_state, "PMPI_Comm_create_keyval");
}

int mpich_Type_create_keyval(MpichCopy_function *copy, MpichDelete_function *delete, int *keyval,
                             void *extra_state)
{
    return create_key(OBJECT_DATATYPE, copy, delete, keyval, extra_state, "PMPI_Type_create_keyval");
}

int mpich_Win_create_keyval(MpichCopy_function *copy, MpichDelete_function *delete, int *keyval,
                            void *extra_state)
{
    return create_key(OBJECT_WIN, copy, delete, keyval, extra_state, "PMPI_Win_create_keyval");
}

void MPII_Keyval_set_proxy(int keyval, CopyCaller *copy_caller, DeleteCaller *delete_caller)
{
    Key *key = strand_keyval_state(keyval_in(keyval));
    if (key) {
        key->copy_caller = copy_caller;
        key->delete_caller = delete_caller;
    }
}

/* Fortran's number for a predefined key is C's plus one. */
static int either_keyval_in(int keyval)
{
    const int in_c = keyval_in((int)((unsigned)keyval - 1));
    const bool predefined =
        keyval > PREDEFINED_HANDLES && in_c > MPI_KEYVAL_INVALID && in_c < PREDEFINED_HANDLES;
    return predefined ? in_c : keyval_in(keyval);
}

/* The predefined attributes whose values differ between the ABIs. */
static const struct {
    int keyval;
    int (*convert)(int value);
} converted[] = {{MPI_HOST, rank_out},
                 {MPI_IO, rank_out},
                 {MPI_LASTUSEDCODE, error_out},
                 {MPI_WIN_CREATE_FLAVOR, flavor_out},
                 {MPI_WIN_MODEL, model_out}};

/* C gets the address of the number, so that is translated into a place kept for the key. Windows differ in
 * their values, which are consecutive, so each value has a place of its own. */
static void *place_for(size_t row, int value)
{
    static atomic_int places[COUNT_OF(converted)][4];
    atomic_int *place = &places[row][(unsigned)value % COUNT_OF(places[row])];
    for (int held = *place; held != value && !atomic_compare_exchange_weak(place, &held, value);)
        ;
    return place;
}

static int get_address(ObjectKind owner, void *handle, int keyval, void **value, int *flag)
{
    const int error = owner == OBJECT_COMM  ? native.Comm_get_attr(handle, keyval, value, flag)
                      : owner == OBJECT_WIN ? native.Win_get_attr(handle, keyval, value, flag)
                                            : native.Type_get_attr(handle, keyval, value, flag);
    for (size_t row = 0; !error && *flag && row < COUNT_OF(converted); row++)
        if (converted[row].keyval == keyval)
            *value = place_for(row, converted[row].convert(*(int *)*value));
    return error;
}

static int get_integer(ObjectKind owner, void *handle, int keyval, MPI_Aint *value, int *flag,
                       const char *function)
{
    const int error = strand_attribute_get_integer(owner, handle, keyval, value, flag, function);
    for (size_t row = 0; !error && *flag && row < COUNT_OF(converted); row++)
        if (converted[row].keyval == keyval)
            *value = converted[row].convert((int)*value);
    return error;
}

/* `value` has room for an address, whatever the kind. */
static int get(ObjectKind owner, int handle, int keyval, void *value, int *flag, MpichAttributeKind kind,
               const char *function)
{
    void *ours = handle_in(handle);
    const int our_keyval = either_keyval_in(keyval);
    return result_out(kind == MPICH_ADDRESS ? get_address(owner, ours, our_keyval, value, flag)
                                            : get_integer(owner, ours, our_keyval, value, flag, function));
}

static int set(ObjectKind owner, int handle, int keyval, AttributeValue value, const char *function)
{
    return result_out(
        strand_attribute_set(owner, handle_in(handle), either_keyval_in(keyval), value, function));
}

int MPII_Comm_get_attr(int comm, int keyval, void *value, int *flag, MpichAttributeKind kind)
{
    return get(OBJECT_COMM, comm, keyval, value, flag, kind, "PMPI_Comm_get_attr");
}

int MPII_Type_get_attr(int datatype, int keyval, void *value, int *flag, MpichAttributeKind kind)
{
    return get(OBJECT_DATATYPE, datatype, keyval, value, flag, kind, "PMPI_Type_get_attr");
}

int MPII_Win_get_attr(int win, int keyval, void *value, int *flag, MpichAttributeKind kind)
{
    return get(OBJECT_WIN, win, keyval, value, flag, kind, "PMPI_Win_get_attr");
}

int MPII_Comm_set_attr(int comm, int keyval, void *value, MpichAttributeKind kind)
{
    return set(OBJECT_COMM, comm, keyval, value_in(kind, value), "PMPI_Comm_set_attr");
}

int MPII_Type_set_attr(int datatype, int keyval, void *value, MpichAttributeKind kind)
{
    return set(OBJECT_DATATYPE, datatype, keyval, value_in(kind, value), "PMPI_Type_set_attr");
}

int MPII_Win_set_attr(int win, int keyval, void *value, MpichAttributeKind kind)
{
    return set(OBJECT_WIN, win, keyval, value_in(kind, value), "PMPI_Win_set_attr");
}

int mpich_Comm_get_attr(int comm, int keyval, void *value, int *flag)
{
    return MPII_Comm_get_attr(comm, keyval, value, flag, MPICH_ADDRESS);
}

int mpich_Win_get_attr(int win, int keyval, void *value, int *flag)
{
    return MPII_Win_get_attr(win, keyval, value, flag, MPICH_ADDRESS);
}
