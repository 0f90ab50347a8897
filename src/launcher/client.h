/* What each way of being launched provides. The members are as the functions of launcher.h. A world of one
 * needs only `start` and `name`. */
#pragma once

#include "src/launcher/launcher.h"
#include "src/launcher/link.h"

enum { LAUNCHER_SERVICE_MAX = 256 };

typedef enum { NAME_PUBLISH, NAME_LOOKUP, NAME_UNPUBLISH } NameAction;

typedef struct {
    const char *service;
    char port[LAUNCHER_PORT_MAX]; /* given to publish, set by a look-up */
    bool refused;                 /* the name is taken, or is not known */
} NameRequest;

typedef struct {
    Result (*start)(LauncherJob *job);
    Result (*announce)(const char *card, bool needs_all);
    Result (*card)(int rank, char card[LAUNCHER_VALUE_MAX]);

    /* Until the first barrier has ended: RESULT_RETRY unless that rank, or every rank, is known to have
     * announced itself. One thread calls the second, which also enters that barrier if need be. It may be
     * NULL. */
    Result (*has_announced)(int rank);
    Result (*have_all_announced)(void);

    /* For a rank that has used only sessions: whether it has to go through the barriers before it exits. May
     * be NULL. */
    bool (*is_awaited)(void);

    /* One barrier at a time. The test gives RESULT_RETRY until its end, which makes the descriptor readable,
     * unless another thread gets there first. */
    Result (*fence_enter)(void);
    Result (*fence_test)(void);
    int (*descriptor)(void);

    int (*node_of)(int rank); /* only asked in a job on several hosts */
    Result (*name)(NameAction action, NameRequest *request);
    void (*abort)(int status);
    void (*rest)(bool resting); /* only after launcher_fence; may be NULL */
    void (*finish)(void);
} LauncherClient;

extern const LauncherClient launcher_alone, launcher_pmi, launcher_pmix;

/* The launcher's name service. Any thread may call it. */
Result launcher_name(NameAction action, NameRequest *request);
Result pmi_name(PmiLink *link, NameAction action, NameRequest *request);

/* The connection to the launcher if that is our mpiexec, else NULL. */
PmiLink *pmi_own_mpiexec(void);

/* A connection to an mpiexec of ours, which can spawn: the launcher, or else one that the first call starts
 * for this process. If a process that it spawned fails, it ends this one. Any thread may call this. */
Result manager_link(PmiLink **link);
bool manager_started(void);

/* Waits for an mpiexec that manager_link started, and so for what it spawned. */
void manager_finish(void);
