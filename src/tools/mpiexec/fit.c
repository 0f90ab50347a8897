/* Judges programs and ranks by their ABI, and words the remedy. */
#include "src/tools/mpiexec/fit.h"

#include "src/tools/mpiexec/needs.h"
#include "src/tools/mpiexec/options.h"
#include "src/tools/mpiexec/output.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COMMAND_MAX = 300 };

static void print_quoted(FILE *stream, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_";
    if (*word && !word[strspn(word, plain)]) {
        fputs(word, stream);
        return;
    }
    fputc('\'', stream);
    for (; *word; word++)
        *word == '\'' ? fputs("'\\''", stream) : fputc(*word, stream);
    fputc('\'', stream);
}

/* The user's command with that --abi, ready for a shell. The rest is left out if it would spoil the line. */
static char *command_for(Abi abi)
{
    char *command = NULL;
    size_t length;
    FILE *stream = must_have(open_memstream(&command, &length));
    print_quoted(stream, options.command.items[0]);
    fprintf(stream, " --abi %s", abi_name(abi));
    for (size_t i = 1; i < options.command.count; i++) {
        fputc(' ', stream);
        print_quoted(stream, options.command.items[i]);
    }
    fclose(stream);
    if (length <= COMMAND_MAX && !strpbrk(must_have(command), "\n\r"))
        return command;
    free(command);
    return text_format("mpiexec --abi %s ...", abi_name(abi));
}

/* What follows the program's name. `mixed` if other processes of the job are known to fit. */
static char *explain(Abi built, bool mixed)
{
    const char *title = abi_title(built);
    if (built == ABI_OPEN_MPI)
        return text_format("is built for %s; " ABI_OPEN_MPI_REMEDY, title);
    if (mixed && (options.abi != ABI_NONE || built != ABI_STANDARD || options.serve))
        return text_format("is built for %s, but the rest of the job is not on the same library; rebuild "
                           "all its programs with Strand's mpicc, and run them without --abi",
                           title);
    char *command = command_for(built);
    char *text = options.abi != ABI_NONE
                     ? text_format("is built for %s, but was started with --abi %s; run: %s", title,
                                   abi_name(options.abi), command)
                     : text_format("is built for %s, but has another library than the job needs; run: %s",
                                   title, command);
    free(command);
    return text;
}

/* Without --abi, which library a program finds is up to the loader. */
static bool can_fit(AbiSet needed)
{
    if (options.abi != ABI_NONE)
        return !needed || abi_set_has(needed, options.abi);
    return abi_set_first(needed) != ABI_OPEN_MPI;
}

static bool some_program_fits(const Plan *plan)
{
    for (int i = 0; i < plan->count; i++) {
        const AbiSet needed = needs_of_file(plan->programs[i].file);
        if (needed && can_fit(needed))
            return true;
    }
    return false;
}

int fit_check_plan(const Plan *plan, bool spawned, char **why)
{
    for (int i = 0; i < plan->count; i++) {
        const AbiSet needed = needs_of_file(plan->programs[i].file);
        if (can_fit(needed))
            continue;
        char *text = explain(abi_set_first(needed), spawned || some_program_fits(plan));
        *why = text_format("%s %s", plan->programs[i].arguments.items[0], text);
        free(text);
        return STATUS_CANNOT_RUN;
    }
    return 0;
}

static char *notice_for(const Program *program, Abi built)
{
    if (built == options.abi)
        return text_format("%s is not running on Strand, but on another library of %s, in spite of --abi; "
                           "LD_PRELOAD has to reach it, and cannot hold a path with a space or a colon",
                           program->arguments.items[0], abi_title(built));
    char *command = command_for(built);
    char *text = text_format("%s is not running on Strand, but on another library of %s; for Strand, run: %s",
                             program->arguments.items[0], abi_title(built), command);
    free(command);
    return text;
}

/* Whether the user leads the loader to Strand's libmpi.so.12 without --abi. */
static bool is_led_to_strand(const Program *program, const char *variable)
{
    const char *value = words_value(&program->environment, variable);
    value = value ? value : words_value(&options.environment, variable);
    value = value ? value : getenv(variable);
    return value && strstr(value, "strand/mpich-abi");
}

void fit_check_handed_over(const Plan *plan)
{
    for (int i = 0; i < plan->count && options.abi == ABI_NONE; i++) {
        const Program *program = &plan->programs[i];
        const char *name = program->arguments.items[0];
        char *file = find_in_folders(strchr(name, '/') ? "" : getenv("PATH"), name);
        const Abi built = file ? abi_set_first(needs_of_file(file)) : ABI_NONE;
        free(file);
        if (built == ABI_MPICH && !is_led_to_strand(program, "LD_PRELOAD") &&
            !is_led_to_strand(program, "LD_LIBRARY_PATH")) {
            char *text = notice_for(program, built);
            fprintf(stderr, "mpiexec: %s\n", text);
            free(text);
            return;
        }
    }
}

static void refuse(Rank *rank, Abi built, bool mixed)
{
    char *text = explain(built, mixed);
    rank_fail(rank, STATUS_CANNOT_RUN, "%s", text);
    free(text);
}

void fit_refuse(Rank *rank, Abi built)
{
    const Job *job = rank->job;
    refuse(rank, built, job->number > 0 || (options.abi != ABI_NONE && some_program_fits(&job->plan)));
}

void fit_greeted(Rank *rank, bool strand)
{
    Job *job = rank->job;
    if (job->plan.count == 0 || job->fit_told)
        return;
    const Abi abi = strand ? ABI_NONE : needs_of_process(rank->client, &strand);
    job->on_strand |= strand || job->number > 0; /* only Strand spawns through this server */
    if (!strand && abi != ABI_NONE && !job->stranger) {
        job->stranger = rank;
        job->stranger_abi = abi;
    }
    if (!job->stranger)
        return;
    if (job->on_strand) {
        job->fit_told = true;
        refuse(job->stranger, job->stranger_abi, true);
    } else if (job->plan.count == 1 || job->initialised + 1 == job->size) {
        /* With several programs, only the last rank shows that the job can run. */
        job->fit_told = true;
        char *text = notice_for(&job->plan.programs[job->stranger->appnum], job->stranger_abi);
        output_interject(text);
        free(text);
    }
}

char *fit_advice_on_loading(const Rank *rank)
{
    const Abi built = abi_set_first(needs_of_file(rank->job->plan.programs[rank->appnum].file));
    if (built == ABI_NONE || options.abi != ABI_NONE || rank->job->number > 0)
        return NULL;
    char *command = command_for(built);
    char *text = text_format("it is built for %s: if its MPI library was not found, run: %s",
                             abi_title(built), command);
    free(command);
    return text;
}
