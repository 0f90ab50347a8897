/* What to start: the programs of one MPI_COMM_WORLD, from the command line or from MPI_Comm_spawn. */
#pragma once

#include "src/tools/mpiexec/common.h"

enum { RANKS_MAX = 4096 }; /* of one job on this host */

/* Which of mpiexec's own variables ranks get. The lists are for variable_matches. */
typedef struct {
    enum { INHERIT_UNSAID, INHERIT_ALL, INHERIT_LISTED } kind;
    Words passed, withheld;
} Inheritance;

typedef struct {
    int count; /* 0 until it is given */
    Words arguments, environment;
    Inheritance inheritance;
    char *directory, *search_path; /* or NULL */
    char *file;                    /* set by plan_resolve */
} Program;

typedef struct {
    Program *programs;
    int count;
} Plan;

Program *plan_add(Plan *plan);
long long plan_size(const Plan *plan);
void plan_free(Plan *plan);

/* From a request to spawn: escaped words with commas between them. For each program they are its count,
 * directory and search path, then its environment and its arguments, each list after its length. */
bool plan_decode(Plan *plan, char *words);

/* Takes one such list, of at least `least` words. */
bool words_decode(char **words, int least, Words *list);

/* Finds each program's file. Returns 0, or an exit status with *why set to text that the caller frees. */
int plan_resolve(Plan *plan, char **why);
int program_resolve(Program *program, char **why);

/* The executable file of that name in folders separated by colons, or NULL. The caller frees it. */
char *find_in_folders(const char *folders, const char *name);
