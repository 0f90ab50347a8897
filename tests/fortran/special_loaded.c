/* Fortran libraries that are loaded apart, as Python loads its extensions, share the special addresses.
 * usage: special_loaded LIBRARY... */
#include "tests/support/test.h"

#include <dlfcn.h>

int main(int argc, char **argv)
{
    test_start(MPI_THREAD_SINGLE);
    CHECK(argc > 2 && !MPI_F_STATUS_IGNORE);
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
        CHECK(library);
        ((void (*)(void))dlsym(library, "use_special_addresses"))();
        if (i == 2) /* those that come later must not depend on it */
            CHECK_EQUAL(dlclose(library), 0);
    }
    return test_finish();
}
