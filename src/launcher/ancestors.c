#include "src/launcher/ancestors.h"

#include "endpoints/base/text.h"

#include <stdio.h>
#include <string.h>

enum { WANTED_MAX = 512, READ_BYTES = 4096 };

/* Returns the program's name, which a ')', the state and the parent follow. */
static const char *read_status(int pid, char text[256])
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    text_read_file(path, text, 256);
    const char *bracket = strchr(text, '(');
    return bracket ? bracket + 1 : "";
}

int ancestor_parent(int pid)
{
    const char *end_of_name = strrchr(read_status(pid, (char[256]){0}), ')');
    return end_of_name && strlen(end_of_name) > 3 ? (int)strtol(end_of_name + 3, NULL, 10) : 0;
}

bool ancestor_is_called(int pid, const char *start)
{
    return strncmp(read_status(pid, (char[256]){0}), start, strlen(start)) == 0;
}

/* The file counts as starting with a zero byte. */
static bool file_has(int pid, const char *file, const char *wanted, size_t size)
{
    char path[32], bytes[WANTED_MAX + READ_BYTES] = "";
    snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
    const int fd = size <= WANTED_MAX ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    bool found = false;
    for (ssize_t got; !found && (got = read(fd, bytes + size, READ_BYTES)) > 0;) {
        found = memmem(bytes, size + got, wanted, size);
        memmove(bytes, bytes + got, size);
    }
    close(fd);
    return found;
}

bool ancestor_shares_variable(int pid, const char *name)
{
    const char *value = getenv(name);
    char entry[WANTED_MAX];
    return value &&
           file_has(pid, "environ", entry, snprintf(entry, sizeof entry, "%c%s=%s", 0, name, value) + 1);
}

bool ancestor_maps(int pid, const char *text)
{
    return file_has(pid, "maps", text, strlen(text));
}
