/* Loads libraries, and lends them the environment. */
#include "endpoints/transport/net/library.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

enum { CHANGES_MAX = 16 };

static struct {
    const char *name;
    const char *before; /* the C library never frees a variable's old text */
} changes[CHANGES_MAX];
static unsigned change_count;

Result library_load(const char *file, const LibrarySymbol *symbols, size_t count)
{
    /* A library that Debian's libfabric links takes a thousand short sleeps as it loads. */
    const int slack = prctl(PR_GET_TIMERSLACK);
    prctl(PR_SET_TIMERSLACK, 1);
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    prctl(PR_SET_TIMERSLACK, slack);
    if (!library)
        return result_fail("the network's library cannot be loaded: %s", dlerror());
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function)
            return result_fail("%s is too old: it lacks %s", file, symbols[i].name);
        memcpy(symbols[i].slot, &function, sizeof function);
    }
    return RESULT_OK;
}

void library_set(const char *name, const char *value)
{
    if (!value || change_count == CHANGES_MAX)
        return;
    changes[change_count].name = name;
    changes[change_count++].before = getenv(name);
    setenv(name, value, 1);
}

void library_default(const char *name, const char *value)
{
    if (!getenv(name))
        library_set(name, value);
}

void library_restore(void)
{
    for (; change_count; change_count--) {
        if (changes[change_count - 1].before)
            setenv(changes[change_count - 1].name, changes[change_count - 1].before, 1);
        else
            unsetenv(changes[change_count - 1].name);
    }
}
