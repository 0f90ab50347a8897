/* File systems are told apart by the type that fstatfs gives, or by a prefix of the file's name. */
#include "src/io/file_system.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { PAGE = 4096, TYPE_NFS = 0x6969, TYPE_LUSTRE = 0x0BD00BD0 };

/* How far a lock reaches. Where that is only its own node, fcntl succeeds all the same. */
typedef enum { LOCKS_GLOBAL, LOCKS_BY_MOUNT, LOCKS_UNKNOWN } LockReach;

typedef struct {
    uint32_t type;
    const char *prefix;
    bool networked;
    LockReach locks;
} Kind;

/* The first stands for all that are not listed. */
static const Kind kinds[] = {
    {0, "ufs:", false, LOCKS_GLOBAL},
    {TYPE_NFS, "nfs:", true, LOCKS_BY_MOUNT},
    {TYPE_LUSTRE, "lustre:", true, LOCKS_BY_MOUNT},
    {0x47504653, "gpfs:", true, LOCKS_GLOBAL},
    {0x00C36400, NULL, true, LOCKS_GLOBAL},   /* CephFS */
    {0x19830326, NULL, true, LOCKS_UNKNOWN},  /* BeeGFS */
    {0xAAD7AAEA, NULL, true, LOCKS_UNKNOWN},  /* PanFS */
    {0x20030528, NULL, true, LOCKS_UNKNOWN},  /* OrangeFS */
    {0x18031977, NULL, true, LOCKS_UNKNOWN},  /* WekaFS */
    {0xFF534D42, NULL, true, LOCKS_UNKNOWN},  /* CIFS */
    {0xFE534D42, NULL, true, LOCKS_UNKNOWN},  /* SMB 2 */
    {0x5346414F, NULL, true, LOCKS_UNKNOWN},  /* AFS */
    {0x65735546, NULL, false, LOCKS_UNKNOWN}, /* FUSE, which may be anything */
};

/* NULL without a prefix. */
static const Kind *kind_by_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i].prefix && strncasecmp(name, kinds[i].prefix, strlen(kinds[i].prefix)) == 0)
            return &kinds[i];
    return NULL;
}

static const Kind *kind_by_descriptor(int descriptor, struct statfs *about)
{
    if (TEMP_FAILURE_RETRY(fstatfs(descriptor, about)) != 0)
        *about = (struct statfs){0};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i].type == (uint32_t)about->f_type)
            return &kinds[i];
    return &kinds[0];
}

const char *file_system_path(const char *name)
{
    const Kind *named = kind_by_name(name);
    return named ? name + strlen(named->prefix) : name;
}

static bool is_nfs(const Kind *kind)
{
    return kind && kind->type == TYPE_NFS;
}

bool file_system_is_nfs(const char *name, int descriptor)
{
    struct statfs about;
    return is_nfs(kind_by_name(name)) || is_nfs(kind_by_descriptor(descriptor, &about));
}

FileSystem file_system_examine(const char *name, int descriptor, Striping hinted, bool apply)
{
    struct statfs system;
    struct stat file;
    const Kind *found = kind_by_descriptor(descriptor, &system), *named = kind_by_name(name);
    const Kind *kind = found->networked || !named ? found : named;
    FileSystem result = {is_nfs(named) || is_nfs(found), kind->networked || hinted.unit > 0, hinted};
    if (fstat(descriptor, &file) != 0 || !S_ISREG(file.st_mode))
        return result;
    if (kind->type == TYPE_LUSTRE) {
        if (apply)
            lustre_set_striping(descriptor, hinted);
        lustre_get_striping(descriptor, &result.striping);
    }
    const int64_t block = (int64_t)size_max(file.st_blksize, system.f_bsize);
    if (result.striping.unit == 0)
        result.striping = (Striping){block > PAGE || result.contended ? block : 0, 0};
    return result;
}

/* The first line of a file that starts with `start`, to be freed; or NULL. */
static char *find_line(const char *path, const char *start)
{
    FILE *lines = fopen(path, "re");
    if (!lines)
        return NULL;
    char *line = NULL;
    size_t room = 0;
    bool found = false;
    while (!found && getline(&line, &room, lines) > 0)
        found = strncmp(line, start, strlen(start)) == 0;
    fclose(lines);
    if (found)
        return line;
    free(line);
    return NULL;
}

/* The line of /proc/self/mountinfo that a descriptor belongs to, to be freed; or NULL. */
static char *find_mount(int descriptor)
{
    static const char key[] = "mnt_id:";
    char text[64];
    snprintf(text, sizeof text, "/proc/self/fdinfo/%d", descriptor);
    char *line = find_line(text, key);
    if (!line)
        return NULL;
    snprintf(text, sizeof text, "%ld ", strtol(line + strlen(key), NULL, 10));
    free(line);
    return find_line("/proc/self/mountinfo", text);
}

static bool mount_has_global_locks(int descriptor)
{
    static const char *const local[] = {"nolock", "local_lock=all", "local_lock=posix", "localflock",
                                        "noflock"};
    char *line = find_mount(descriptor), *rest = line ? strrchr(line, ' ') : NULL;
    bool global = rest;
    while (rest) {
        const char *option = strsep(&rest, " ,\n");
        for (size_t i = 0; i < COUNT_OF(local); i++)
            global &= strcmp(option, local[i]) != 0;
    }
    free(line);
    return global;
}

bool file_system_has_locks(int descriptor)
{
    struct statfs system;
    struct stat file;
    if (fstat(descriptor, &file) != 0 || !S_ISREG(file.st_mode))
        return false;
    const LockReach reach = kind_by_descriptor(descriptor, &system)->locks;
    return reach == LOCKS_GLOBAL || (reach == LOCKS_BY_MOUNT && mount_has_global_locks(descriptor));
}
