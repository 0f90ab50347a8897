/* What the command line asks for the ranks' standard input, output and error. A zeroed one is the default. */
#pragma once

#include <stdbool.h>

enum { INPUT_NONE = -1, INPUT_ALL = -2 };

/* In a pattern, %r is the rank, %h its host, %g its job, %p its host's number and %% a percent sign. */
typedef struct {
    int input_rank;       /* or INPUT_NONE or INPUT_ALL */
    const char *label;    /* a pattern that starts each line, or NULL */
    const char *files[2]; /* patterns for the files of output and error, or NULL; their folders are made */
    bool files_only;      /* what goes to a file is not also shown */
    bool merged;          /* standard error goes where standard output does */
    bool timestamps;      /* each line starts with the time */
    bool raw;             /* output is forwarded as it comes, and not by lines */
} Streams;
