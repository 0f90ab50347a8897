/* Lists of hosts, from the command line and from files. Mistakes in them end mpiexec. */
#pragma once

#include "src/tools/mpiexec/common.h"

typedef struct {
    char *name;
    int slots;
} Host;

/* Each host is there once, with the slots of all its mentions. */
typedef struct {
    Host *items;
    int count;
} Hosts;

void hosts_add_list(Hosts *hosts, const char *list);
void hosts_add_file(Hosts *hosts, const char *path);

/* Whether the list names no host but this one. */
bool hosts_all_local(const Hosts *hosts);
