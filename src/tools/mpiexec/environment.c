#include "src/tools/mpiexec/environment.h"

#include "src/tools/mpiexec/options.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_the_launchers(const char *variable)
{
    return strncmp(variable, "PMI_", 4) == 0 || strncmp(variable, "PMIX_", 5) == 0;
}

Words environment_of_rank(const Program *program, UNUSED const Place *place, UNUSED const Seat *seat)
{
    Words environment = {0};
    for (char **variable = environ; *variable; variable++)
        if (!is_the_launchers(*variable))
            words_add(&environment, *variable);
    char *directory = program->directory ? realpath(program->directory, NULL) : NULL;
    if (directory)
        words_set(&environment, "PWD", "%s", directory);
    free(directory);
    for (size_t i = 0; i < options.environment.count; i++)
        words_assign(&environment, options.environment.items[i]);
    for (size_t i = 0; i < program->environment.count; i++)
        words_assign(&environment, program->environment.items[i]);
    return environment;
}

void environment_keep_launcher(Words *environment)
{
    for (char **variable = environ; *variable; variable++)
        if (is_the_launchers(*variable))
            words_assign(environment, *variable);
}
