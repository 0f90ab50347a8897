/* The launchers that reach other hosts. Each is told only where the ranks go and who reads the input. */
#pragma once

#include "src/tools/mpiexec/hosts.h"
#include "src/tools/mpiexec/layout.h"

typedef struct {
    Layout layout;
    Host *hosts; /* in the layout's order, with their ranks for slots */
    int host_count;
} Spread;

typedef struct {
    const char *program; /* as it is looked for on PATH */
    const char *mark;    /* what its file's name has in it */
    const char *rank_variable;

    /* `command` has the launcher's file. This also changes the environment, for the launcher to inherit. */
    void (*add_options)(Words *command, const Spread *spread);
} Launcher;

extern const Launcher srun, hydra, prterun;
