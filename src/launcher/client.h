/* What each way of being launched provides. The members are as the functions of launcher.h. */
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
    Result (*put)(const char *key, const char *value);
    Result (*fence)(bool (*idle)(void));
    Result (*get)(int rank, const char *key, char value[LAUNCHER_VALUE_MAX]);
    int (*node_of)(int rank); /* only asked in a job on several hosts */
    Result (*name)(NameAction action, NameRequest *request);
    void (*abort)(int status);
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
