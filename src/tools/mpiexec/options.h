/* The command line. */
#pragma once

#include "src/launcher/abi.h"
#include "src/tools/mpiexec/binding.h"
#include "src/tools/mpiexec/hosts.h"
#include "src/tools/mpiexec/plan.h"
#include "src/tools/mpiexec/streams.h"

typedef struct {
    Plan plan;
    Words environment; /* for every program; a program's own comes after it */
    Words command;     /* as it was typed, but without --abi */
    Abi abi;           /* ABI_NONE leaves a program to find its library */
    Hosts hosts;
    const char *via; /* the launcher for other hosts, or NULL for the first that is installed */
    const Binding *binding;
    Streams streams;
    int timeout, universe_size, per_host; /* 0 if not given */
    bool show_bindings, dry_run;
    bool as_root; /* prterun wants to be told; mpiexec does not */
    bool serve;   /* no program: spawn for the process at the other end of standard input */
} Options;

extern Options options;

/* Takes all of argv. Gives up on a mistake, and exits after --help and --version. */
void options_parse(char **arguments);

/* Becomes a launcher that can reach other hosts. */
_Noreturn void hand_over(void);
