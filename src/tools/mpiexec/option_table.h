/* The one table of options, from which the parser, --help and the advice on a mistake all come. */
#pragma once

#include "src/tools/mpiexec/common.h"

typedef enum {
    OPTION_WORKS,
    OPTION_NEEDLESS, /* it asks for what mpiexec does anyway */
    OPTION_IGNORED,  /* it only tunes another library */
    OPTION_REFUSED,  /* `help` is the nearest equivalent */
    OPTION_HEADING   /* no option, but a line of --help */
} OptionKind;

/* An option that works does so by one of `apply`, `flag` and `means`. */
typedef struct {
    const char *names; /* with spaces between them; the first is the usual one */
    const char *value; /* NULL, one word, two words, or ASSIGNMENT */
    const char *help;  /* NULL for one that is hidden, or that `means` explains */
    void (*apply)(const char *option, const char *value); /* two words come with '=' between them */
    bool *flag;
    const char *means; /* other options, each with a value; a '*' at the end stands for this one's */
    OptionKind kind;
} Option;

#define ASSIGNMENT "NAME=VALUE" /* as one word or as two */

/* `name` has no dashes before it. Letter case matters only in a name of one letter. NULL if there is none. */
const Option *option_named(const char *name);

/* The name, with its dashes, that `name` most likely stands for, or NULL. The caller frees it. */
char *option_nearest(const char *name);

/* `means` with the value put in. The caller frees it. */
char *option_meaning(const Option *option, const char *value);
