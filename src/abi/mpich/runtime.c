/* Finds Strand's own functions when the library is loaded, and holds the slow halves of runtime.h. */
#include "src/core/integer.h"
#include "src/core/unpublished.h"
#include "translation.h"

#include <dlfcn.h>
#include <err.h>
#include <string.h>

/* MPICH promises that the codes which a program adds lie above its MPI_ERR_LASTCODE, the number before this.
 */
enum { ADDED_CODE = 1 << 30 };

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
    static const struct {
        void *ours;
        unsigned theirs;
    } unpublished[] = {{MPIX_C_FLOAT16, 0x4c000246},
                       {MPIX_BFLOAT16, 0x4c00024c},
                       {MPI_LB, 0x4c000010},
                       {MPI_UB, 0x4c000011},
                       {MPIR_ERRORS_THROW_EXCEPTIONS, 0x54000002}};
    for (size_t i = 0; i < COUNT_OF(unpublished); i++)
        predefined_out[(uintptr_t)unpublished[i].ours] = unpublished[i].theirs;
    for (uintptr_t ours = 0; ours < PREDEFINED_HANDLES; ours++)
        if (predefined_out[ours])
            handle_slots[slot_of(predefined_out[ours])] = (void *)ours;
}

int handle_out_first(void *object)
{
    const unsigned slot = PREDEFINED_SLOTS + (unsigned)integer_of(object);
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
    if (code == ERROR_SILENCED)
        return MPI_SUCCESS;
    return is_added_code(code) ? code ^ ADDED_CODE : error_class_out(code);
}

int refuse(int error_class, const char *cause, const char *function)
{
    return result_out(strand_error_raise(OBJECT_NONE, NULL, strand_error_new(error_class, cause), function));
}

int refuse_memory(const char *function)
{
    return refuse(MPI_ERR_NO_MEM, "out of memory for translating the call from MPICH's ABI", function);
}
