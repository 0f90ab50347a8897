/* A group is also bound by those above it, so each query walks up to the root. That also serves a container
 * that has its own group mounted as the root, and so lacks the folders that /proc names. */
#include "endpoints/base/cgroup.h"

#include "endpoints/base/text.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#define MOUNTS "/sys/fs/cgroup"

enum { FOLDER_MAX = 1024, TEXT_MAX = 4096 };

typedef struct {
    char folder[FOLDER_MAX];
    size_t root; /* the length of the hierarchy's mount point */
    bool unified;
} Group;

static bool list_has(char *list, const char *word)
{
    for (const char *item; (item = strsep(&list, ","));)
        if (strcmp(item, word) == 0)
            return true;
    return false;
}

/* Lines are "NUMBER:CONTROLLERS:PATH". The unified hierarchy lists none, and has those that no other has. */
static bool group_find(Group *group, int pid, const char *controller)
{
    char name[32] = "/proc/self/cgroup", text[TEXT_MAX] = "";
    if (pid != CGROUP_SELF)
        snprintf(name, sizeof name, "/proc/%d/cgroup", pid);
    text_read_file(name, text, sizeof text);
    const char *path = NULL;
    group->unified = true;
    for (char *rest = text, *line; group->unified && (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (line && (!*controllers || list_has(controllers, controller))) {
            group->unified = !*controllers;
            path = line;
        }
    }
    if (!path)
        return false;
    group->root = (size_t)snprintf(group->folder, FOLDER_MAX, MOUNTS "%s%s", group->unified ? "" : "/",
                                   group->unified ? "" : controller);
    snprintf(group->folder + group->root, FOLDER_MAX - group->root, "%s", path[0] && path[1] ? path : "");
    return true;
}

static bool group_go_up(Group *group)
{
    char *slash = strrchr(group->folder + group->root, '/');
    if (slash)
        *slash = '\0';
    return slash;
}

/* The number that follows `label` in a file of the group. SIZE_MAX for "max", -1 and what is missing. */
static size_t group_read(const Group *group, const char *file, const char *label)
{
    char path[FOLDER_MAX + 32], text[TEXT_MAX] = "\n";
    snprintf(path, sizeof path, "%s/%s", group->folder, file);
    text_read_file(path, text + 1, sizeof text - 1);
    const char *found = strstr(text, label);
    if (!found)
        return SIZE_MAX;
    char *end;
    const size_t number = strtoull(found + strlen(label), &end, 10);
    return end == found + strlen(label) ? SIZE_MAX : number;
}

static size_t processors_of(const Group *group)
{
    const size_t quota = group_read(group, group->unified ? "cpu.max" : "cpu.cfs_quota_us", "\n");
    if (quota == SIZE_MAX)
        return SIZE_MAX;
    const size_t period =
        group->unified ? group_read(group, "cpu.max", " ") : group_read(group, "cpu.cfs_period_us", "\n");
    return quota && period && period != SIZE_MAX ? (quota - 1) / period + 1 : SIZE_MAX;
}

int cgroup_processors(int pid)
{
    Group group;
    size_t least = INT_MAX;
    for (bool more = group_find(&group, pid, "cpu"); more; more = group_go_up(&group))
        least = size_min(least, processors_of(&group));
    return (int)least;
}

static size_t statistic(const Group *group, const char *label)
{
    const size_t bytes = group_read(group, "memory.stat", label);
    return bytes == SIZE_MAX ? 0 : bytes;
}

/* Cached files do not count as used, since the kernel drops them first. */
static size_t memory_room_of(const Group *group, size_t *swap)
{
    const size_t limit = group_read(group, group->unified ? "memory.max" : "memory.limit_in_bytes", "\n");
    if (limit > SIZE_MAX / 4) /* the first version says "none" with a number near 2^63 */
        return SIZE_MAX;
    *swap = size_min(*swap, group->unified ? group_read(group, "memory.swap.max", "\n")
                                           : group_read(group, "memory.memsw.limit_in_bytes", "\n") - limit);
    const size_t used = group->unified
                            ? statistic(group, "\nanon ") + statistic(group, "\nshmem ")
                            : statistic(group, "\ntotal_rss ") + statistic(group, "\ntotal_shmem ");
    return limit - size_min(limit, used);
}

size_t cgroup_memory_room(size_t free_swap)
{
    Group group;
    size_t least = SIZE_MAX;
    for (bool more = group_find(&group, CGROUP_SELF, "memory"); more; more = group_go_up(&group))
        least = size_min(least, memory_room_of(&group, &free_swap));
    return least == SIZE_MAX ? least : least + free_swap;
}
