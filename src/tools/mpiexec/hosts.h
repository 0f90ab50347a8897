/* Lists of hosts, from the command line, from files and from schedulers. Mistakes in them end mpiexec, with a
 * message that starts with `where`. */
#pragma once

#include "src/tools/mpiexec/common.h"

enum { SLOTS_MAX = 1 << 20, HOSTS_MAX = 1 << 20 };

typedef struct {
    char *name;  /* as it was first spelled */
    char *user;  /* to log in as, or NULL */
    int slots;   /* of all its mentions; one that gives no number counts 1 */
    int most;    /* max_slots, or 0 */
    bool stated; /* its slots were given, by a number or by repeating its name */
    bool local;  /* it is this host */
} Host;

typedef struct {
    int host; /* an index of the items */
    int slots, times;
} Mention;

/* Each host is there once, whatever the letter case, and so is this host under all its names. */
typedef struct {
    Host *items;
    int count;
    Mention *mentions; /* in the order of the list; neighbouring ones of a host are joined */
    int mention_count;
    bool filed; /* it is from a file */
    void *by_name;
} Hosts;

/* Of `host`, it takes the name, the user, `most`, and the slots, where 0 stands for no number. */
void hosts_add(Hosts *hosts, const Host *host, const char *where);

/* The index of the host with that name, or -1. */
int hosts_find(const Hosts *hosts, const char *name);

void hosts_free(Hosts *hosts);

/* Whether the list names no host but this one. */
bool hosts_all_local(const Hosts *hosts);

/* hostfile.c has the rest. A text is like one line of a file. */
void hosts_add_text(Hosts *hosts, const char *text, const char *where);
void hosts_add_list(Hosts *hosts, const char *list);
void hosts_add_file(Hosts *hosts, const char *path);
