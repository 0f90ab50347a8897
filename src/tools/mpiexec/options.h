/* The command line. */
#pragma once

#include "src/launcher/abi.h"
#include "src/tools/mpiexec/hosts.h"
#include "src/tools/mpiexec/plan.h"
#include "src/tools/mpiexec/policy.h"
#include "src/tools/mpiexec/streams.h"

typedef struct {
    Plan plan;
    Words environment; /* for every program; a program's own comes after it */
    Words command;     /* as it was typed, but without --abi */
    Words implied;     /* the options that variables stood for (implied.h) */
    Abi abi;           /* ABI_NONE leaves a program to find its library */
    Inheritance inheritance;
    Hosts hosts;      /* of all programs */
    Hosts *own_hosts; /* for each program, those that it keeps to; or empty */
    char *via;        /* the launcher for other hosts, or NULL for the first that is installed */
    char *launcher, *launcher_file; /* for Hydra's -launcher, in its spelling, and -launcher-exec; or NULL */
    Policy policy;
    Streams streams;
    int timeout, universe_size; /* 0 if not given */
    bool show_bindings, show_map, dry_run, quiet;
    bool as_root; /* prterun wants to be told; mpiexec does not */
    bool serve;   /* no program: spawn for the process at the other end of standard input */
    bool as_rank; /* set before options_parse, which then reads no host file (handover.h) */

    /* Only while the command line is read. */
    char *app_file, *directory, *search_path;
    Hosts filed_hosts;
} Options;

extern Options options;

/* Takes all of argv. Gives up on a mistake, and exits after --help and --version. */
void options_parse(char **arguments);

/* One line for all the options that only tune another library, if there were any. */
void options_say_ignored(void);
