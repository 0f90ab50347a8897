#include "src/launcher/installation.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

bool installed_path(const char *name, char path[INSTALLED_PATH_BYTES])
{
    static const char within;
    Dl_info library;
    if (!dladdr(&within, &library) || !realpath(library.dli_fname, path))
        return false;
    stpcpy(stpcpy(strrchr(path, '/'), "/../"), name);
    return true;
}
