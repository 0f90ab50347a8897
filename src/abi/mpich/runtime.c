/* Finds Strand's own functions when the library is loaded, and holds the slow halves of runtime.h. */
#include "translation.h"

#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <string.h>

/* MPICH promises that the codes which a program adds lie above its MPI_ERR_LASTCODE, the number before this.
 */
enum { ADDED_CODE = 1 << 30 };

enum { MPIX_C_FLOAT16 = 0x4c000246 };

Native native;
void *_Atomic handle_slots[HANDLE_SLOTS];

/* This library exports the same names, so those of libmpi_abi have to be asked for through its handle. */
__attribute__((constructor)) static void find_native_functions(void)
{
    void *library = dlopen("libmpi_abi.so.1", RTLD_NOW | RTLD_NOLOAD);
    char *member = (char *)&native;
    for (const char *name = native_names; *name; name += strlen(name) + 1, member += sizeof(void *)) {
        void *function = library ? dlsym(library, name) : NULL;
        if (!function)
            errx(127, "Strand's libmpi.so.12 cannot find %s: %s", name, dlerror());
        memcpy(member, &function, sizeof function);
    }
}

/* MPICH has one number for the null request and the null message. The request is later, and gets the slot. */
__attribute__((constructor)) static void fill_predefined_slots(void)
{
    for (uintptr_t ours = 0; ours < PREDEFINED_HANDLES; ours++)
        if (predefined_out[ours])
            handle_slots[slot_of(predefined_out[ours])] = (void *)ours;
    handle_slots[slot_of(MPIX_C_FLOAT16)] = MPI_REAL2; /* the same format; mpi4py uses it for numpy.float16 */
}

/* Strand numbers the objects of all kinds together, so the function for requests serves for every kind. */
int handle_out_first(void *object)
{
    const unsigned slot = PREDEFINED_SLOTS + (unsigned)native.Request_toint(object);
    if (slot >= HANDLE_SLOTS) {
        warnx("Strand's libmpi.so.12: a process may hold at most 15 million handles");
        native.Abort(MPI_COMM_WORLD, 1);
    }
    atomic_store_explicit(&handle_slots[slot], object, memory_order_relaxed);
    return handle_of(slot);
}

static bool is_added_code(int code)
{
    const int low = code & ~ADDED_CODE;
    return low > MPI_ERR_LASTCODE && low != ADDED_CODE - 1;
}

int error_in(int code)
{
    return is_added_code(code) ? code ^ ADDED_CODE : error_class_in(code);
}

int error_out(int code)
{
    return is_added_code(code) ? code ^ ADDED_CODE : error_class_out(code);
}

int refuse(int error_class, const char *cause)
{
    int initialized, finalized;
    warnx("Strand's libmpi.so.12: %s", cause);
    native.Initialized(&initialized);
    native.Finalized(&finalized);
    if (initialized && !finalized)
        native.Comm_call_errhandler(MPI_COMM_SELF, error_class);
    return error_out(error_class);
}

int refuse_memory(void)
{
    return refuse(MPI_ERR_NO_MEM, "out of memory for translating an array");
}

int refuse_callback(void)
{
    _Static_assert(CALLBACK_SLOTS == 128, "the message and the manual give this number");
    return refuse(MPI_ERR_OTHER,
                  "a program may use at most 128 different functions for each kind of callback");
}

int refuse_extension(const char *name)
{
    char cause[256];
    snprintf(
        cause, sizeof cause, "%s is MPICH's own and not part of MPI%s", name,
        strstr(name, "MPII_") || strstr(name, "_x")
            ? "; its C++ and Fortran bindings use it for attributes and callbacks, which work only from C"
            : "");
    return refuse(MPI_ERR_UNSUPPORTED_OPERATION, cause);
}

int callback_slot(AnyFunction *_Atomic slots[CALLBACK_SLOTS], AnyFunction *function)
{
    for (int slot = 0; function && slot < CALLBACK_SLOTS; slot++) {
        AnyFunction *held = slots[slot];
        if ((!held && atomic_compare_exchange_strong(&slots[slot], &held, function)) || held == function)
            return slot;
    }
    return -1;
}
