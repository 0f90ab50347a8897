/* Open MPI's rank file, which options.policy names. It is read at the first call. */
#pragma once

typedef struct {
    char *host;  /* a name, or "+nN" for the host of that index */
    char *cores; /* for topology_cores_listed */
} RankLine;

int rankfile_size(void);

/* Gives up if the file has no line for the rank. */
const RankLine *rankfile_line(int rank);
