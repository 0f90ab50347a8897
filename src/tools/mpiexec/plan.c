/* Lists of programs, and the search for their files. */
#include "src/tools/mpiexec/plan.h"

#include "src/launcher/wire.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

Program *plan_add(Plan *plan)
{
    plan->programs = must_have(reallocarray(plan->programs, plan->count + 1, sizeof *plan->programs));
    plan->programs[plan->count] = (Program){0};
    return &plan->programs[plan->count++];
}

long long plan_size(const Plan *plan)
{
    long long size = 0;
    for (int i = 0; i < plan->count; i++)
        size += plan->programs[i].count;
    return size;
}

void plan_free(Plan *plan)
{
    for (int i = 0; i < plan->count; i++) {
        Program *program = &plan->programs[i];
        words_free(&program->arguments);
        words_free(&program->environment);
        words_free(&program->inheritance.passed);
        words_free(&program->inheritance.withheld);
        free(program->directory);
        free(program->search_path);
        free(program->file);
    }
    free(plan->programs);
    *plan = (Plan){0};
}

static const char *take_word(char **words)
{
    char *word = strsep(words, ",");
    return word && pmi_unescape(word) ? word : NULL;
}

static bool take_optional(char **words, char **text)
{
    const char *word = take_word(words);
    if (word && *word)
        *text = must_have(strdup(word));
    return word;
}

bool words_decode(char **words, int least, Words *list)
{
    int count;
    if (!pmi_number(take_word(words), least, INT_MAX, &count))
        return false;
    for (const char *word; count > 0 && (word = take_word(words)); count--)
        words_add(list, word);
    return count == 0;
}

bool plan_decode(Plan *plan, char *words)
{
    while (words && plan->count < RANKS_MAX) {
        Program *program = plan_add(plan);
        if (!pmi_number(take_word(&words), 0, INT_MAX, &program->count) ||
            !take_optional(&words, &program->directory) || !take_optional(&words, &program->search_path) ||
            !words_decode(&words, 0, &program->environment) || !words_decode(&words, 1, &program->arguments))
            return false;
    }
    return !words && plan_size(plan) > 0;
}

/* An absolute path, since the rank changes its directory before exec. Links are kept: a program may act on
 * its own name. Sets *denied if the file is there but cannot be run. */
static char *executable(const char *folder, const char *name, bool *denied)
{
    char here[PATH_MAX] = "";
    if (*name != '/' && *folder != '/' && !getcwd(here, sizeof here))
        return NULL;
    char *path = *name == '/'     ? text_format("%s", name)
                 : *folder == '/' ? text_format("%s/%s", folder, name)
                 : *folder        ? text_format("%s/%s/%s", here, folder, name)
                                  : text_format("%s/%s", here, name);
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    if (exists && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
        return path;
    *denied |= exists || errno == EACCES;
    free(path);
    return NULL;
}

char *find_in_folders(const char *folders, const char *name)
{
    if (!folders)
        return NULL;
    char *copy = must_have(strdup(folders)), *rest = copy, *found = NULL;
    bool denied = false;
    while (rest && !found)
        found = executable(strsep(&rest, ":"), name, &denied);
    free(copy);
    return found;
}

int program_resolve(Program *program, char **why)
{
    const char *name = program->arguments.items[0];
    if (program->directory) {
        char *inside = text_format("%s/.", program->directory);
        const int error = access(inside, X_OK) == 0 ? 0 : errno;
        free(inside);
        if (error) {
            *why = text_format("cannot work in '%s': %s", program->directory, strerror(error));
            return STATUS_USAGE;
        }
    }

    const bool bare = !strchr(name, '/');
    const char *own_path = words_value(&program->environment, "PATH");
    bool denied = false;
    program->file = find_in_folders(program->search_path, name);
    if (!program->file && bare)
        program->file = find_in_folders(own_path ? own_path : getenv("PATH"), name);
    if (!program->file && program->directory)
        program->file = executable(program->directory, name, &denied);
    if (!program->file)
        program->file = executable("", name, &denied);
    if (program->file)
        return 0;
    *why = text_format("cannot run '%s': %s", name,
                       denied ? "it is not an executable file"
                       : bare ? "no such program on PATH or in the working directory"
                              : "no such file");
    return denied ? STATUS_CANNOT_RUN : STATUS_NOT_FOUND;
}

int plan_resolve(Plan *plan, char **why)
{
    if (plan_size(plan) > RANKS_MAX) {
        *why =
            text_format("%lld ranks are more than the %d that one host may run", plan_size(plan), RANKS_MAX);
        return STATUS_USAGE;
    }
    int status = 0;
    for (int i = 0; i < plan->count && status == 0; i++)
        status = program_resolve(&plan->programs[i], why);
    return status;
}
