/* What the mpiexec that hands a job over tells the mpiexec that starts each rank. It is the same for every
 * rank, and is passed as arguments in which no launcher or shell finds anything to act on. */
#pragma once

#include "src/tools/mpiexec/layout.h"

/* The first argument of a rank's mpiexec. The orders are the rest. */
#define ORDERS_OPTION "--as-rank"

typedef struct {
    const char *rank_variable; /* in which the launcher gives each process its rank */
    Layout layout;
    int universe_size;
    int *counts; /* of each program's ranks */
    int programs;
    Words files;   /* as lines_carried has them */
    Words command; /* for options_parse */
} Orders;

void orders_write(const Orders *orders, Words *arguments);

/* Gives up unless orders_write made them. */
Orders orders_read(char **arguments);
