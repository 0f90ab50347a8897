/* The ranks' standard input, output and error. Only the main thread enters. */
#pragma once

#include <stdbool.h>

enum { INPUT_NONE = -1, INPUT_ALL = -2 };

/* What the command line asks for; a zeroed one is the default. In a pattern, %r is the rank, %h its host, %g
 * its job, %t the time in seconds, %j the job counted from 1, %p its host's number, %s "stdout" or "stderr",
 * and %% a percent sign. */
typedef struct {
    int input_rank;  /* or INPUT_NONE or INPUT_ALL */
    char *label;     /* a pattern that starts each line, or NULL */
    char *files[2];  /* patterns for the files of output and error, or NULL; their folders are made */
    bool files_only; /* what goes to a file is not also shown */
    bool merged;     /* standard error goes where standard output does */
    bool timestamps; /* each line starts with the time */
    bool raw;        /* output is forwarded as it comes, and not by lines */
} Streams;

/* What the patterns say of a rank. In a spawned job, %r is JOB.RANK unless the pattern also has %g. */
typedef struct {
    int rank, job, host_number;
    const char *host; /* NULL for this host's name */
    bool alone;       /* each rank's streams have a process of their own, so a shared file is not emptied */
} StreamsOwner;

/* The file of that pattern, whose folders are made. The caller frees it. */
char *streams_path(const char *pattern, const StreamsOwner *owner, int target);

/* Opens a rank's standard input, output and error, after output_start. They close on exec, and the caller
 * closes all three, also after a failure. With INPUT_ALL, call input_start when all ranks have theirs.
 * Returns NULL, or the cause of a failure, which the caller frees. */
char *streams_open(const Streams *streams, const StreamsOwner *owner, int ends[3]);
