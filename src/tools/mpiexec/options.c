/* Reads the command line, and the file of programs if it names one, by the table in option_table.c. */
#include "src/tools/mpiexec/options.h"

#include "src/launcher/wire.h"
#include "src/tools/mpiexec/appfile.h"
#include "src/tools/mpiexec/environment.h"
#include "src/tools/mpiexec/implied.h"
#include "src/tools/mpiexec/keywords.h"
#include "src/tools/mpiexec/option_table.h"
#include "src/tools/mpiexec/option_values.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

Options options;

static char **unread;
static Words file_words; /* once it has any, `unread` is among them */
static Words ignored;

static bool at_line_end(void)
{
    return file_words.count > 0 && *unread && strcmp(*unread, LINE_END) == 0;
}

static bool at(const char *word)
{
    return *unread && strcmp(*unread, word) == 0;
}

static const char *take_word(const char *option, const char *what)
{
    if (!*unread || at_line_end())
        give_up(STATUS_USAGE, "%s needs %s", option, what);
    return *unread++;
}

/* `attached` is what followed '=', or NULL. The caller frees the value. */
static char *take_value(const Option *row, const char *option, const char *attached)
{
    if (!row->value && attached)
        give_up(STATUS_USAGE, "%s takes no value", option);
    if (!row->value)
        return NULL;
    const char *first = attached ? attached : take_word(option, row->value);
    if (strchr(row->value, ' ') || (strcmp(row->value, ASSIGNMENT) == 0 && !strchr(first, '=')))
        return text_format("%s=%s", first, take_word(option, "a value after the name"));
    return text_format("%s", first);
}

static void apply_meaning(const Option *row, const char *option, const char *value)
{
    char *meaning = option_meaning(row, value);
    for (char *rest = meaning; rest;) {
        const char *name = strsep(&rest, " ");
        option_named(name + strspn(name, "-"))->apply(option, row->value ? rest : strsep(&rest, " "));
        rest = row->value ? NULL : rest;
    }
    free(meaning);
}

static void note_ignored(const char *option, const char *value)
{
    char *text = text_format("%s%s%.*s", option, value ? " " : "", value ? (int)strcspn(value, "=\n") : 0,
                             value ? value : "");
    words_add(&ignored, text);
    free(text);
}

static void apply(const Option *row, const char *option, const char *attached)
{
    if (row->kind == OPTION_REFUSED)
        give_up(STATUS_USAGE, "%s is not supported; %s", option, row->help);
    char *value = take_value(row, option, attached);
    if (row->kind == OPTION_IGNORED)
        note_ignored(option, value);
    if (row->apply)
        row->apply(option, value);
    if (row->flag)
        *row->flag = true;
    if (row->means)
        apply_meaning(row, option, value);
    free(value);
}

static _Noreturn void refuse_unknown(const char *word, const char *name)
{
    const char *nearest = option_nearest(name);
    if (nearest)
        give_up(STATUS_USAGE, "unknown option '%s'; the nearest is %s, and mpiexec --help lists all", word,
                nearest);
    give_up(STATUS_USAGE, "unknown option '%s'; mpiexec --help lists the options", word);
}

/* Returns NULL for a count with no space before it, as in -n4. */
static const Option *take_option(void)
{
    const char *word = *unread++, *equals = strchr(word, '=');
    const size_t dashes = word[1] == '-' ? 2 : 1;
    if (word[1] == 'n' && pmi_number(word + 2 + (word[2] == 'p'), 1, INT_MAX,
                                     &options.plan.programs[options.plan.count - 1].count))
        return NULL;
    char *option = must_have(strndup(word, strcspn(word, "="))), *name = must_have(strdup(option + dashes));
    for (char *letter = name; (letter = strchr(letter, '_'));)
        *letter = '-';
    const Option *row = option_named(name);
    if (!row)
        refuse_unknown(word, name);
    apply(row, option, equals ? equals + 1 : NULL);
    free(name);
    free(option);
    return row;
}

static void note_command(char **from)
{
    for (; from < unread && file_words.count == 0; from++)
        words_add(&options.command, *from);
}

/* In a file, a line with no program holds options for what follows. */
static void take_options(void)
{
    for (;;) {
        char **from = unread;
        if (at_line_end()) {
            unread++;
        } else if (!*unread && options.app_file && file_words.count == 0) {
            file_words = appfile_words(options.app_file);
            unread = file_words.items;
        } else if (*unread && **unread == '-' && !at("--")) {
            const Option *row = take_option();
            if (!row || row->apply != take_abi)
                note_command(from);
        } else {
            return;
        }
    }
}

/* Returns whether another follows. */
static bool take_program(void)
{
    Program *program = plan_add(&options.plan);
    options.own_hosts =
        must_have(reallocarray(options.own_hosts, options.plan.count, sizeof *options.own_hosts));
    options.own_hosts[options.plan.count - 1] = (Hosts){0};
    take_options();
    char **from = unread;
    unread += at("--");
    while (*unread && !at(":") && !at_line_end())
        words_add(&program->arguments, *unread++);
    if (!options.serve && (program->arguments.count == 0 || !*program->arguments.items[0]))
        give_up(STATUS_USAGE, "no program to run%s; the usage is mpiexec -n N PROGRAM [ARGUMENT]...",
                file_words.count > 0     ? " at the end of the file"
                : options.plan.count > 1 ? " after ':'"
                                         : "");
    if (options.app_file && file_words.count == 0)
        give_up(STATUS_USAGE, "the programs are in '%s', so '%s' cannot be another", options.app_file,
                program->arguments.items[0]);
    const bool colon = at(":");
    unread += colon;
    unread += at_line_end();
    note_command(from);
    return *unread || (colon && file_words.count == 0);
}

/* Hosts that only the first program names are the job's. Otherwise each program keeps to its own, which have
 * the slots that a host file gives them unless they have a number. */
static void gather_hosts(void)
{
    bool several = options.filed_hosts.count > 0;
    for (int i = 1; i < options.plan.count; i++)
        several |= options.own_hosts[i].count > 0;
    Hosts *first = several ? &options.filed_hosts : &options.own_hosts[0];
    options.hosts = *first;
    *first = (Hosts){0};
    const int filed = options.hosts.count;
    for (Hosts *own = options.own_hosts; own < options.own_hosts + options.plan.count; own++) {
        for (Host *host = own->items; host < own->items + own->count; host++) {
            const int known = hosts_find(&options.hosts, host->name);
            if (known < 0 || known >= filed)
                hosts_add(&options.hosts, host, "--hosts");
            else if (!host->stated)
                host->slots = options.hosts.items[known].slots;
        }
    }
}

void options_say_ignored(void)
{
    enum { NAMED_MAX = 6 };
    if (options.quiet || ignored.count == 0)
        return;
    for (size_t i = 0; i < size_min(ignored.count, NAMED_MAX); i++)
        fprintf(stderr, "%s%s",
                i == 0 ? "mpiexec: these options tune another MPI library, and are ignored: " : ", ",
                ignored.items[i]);
    if (ignored.count > NAMED_MAX)
        fprintf(stderr, " and %zu more", ignored.count - NAMED_MAX);
    fputc('\n', stderr);
}

static int number_from_environment(const char *variable)
{
    const char *text = getenv(variable);
    return text && *text ? number_for(variable, text, 0) : 0;
}

/* A rank's mpiexec gets these on its command line, since a launcher may have changed the variables. */
static void take_implied(void)
{
    if (options.as_rank || options.serve)
        return;
    options.implied = implied_options(&ignored);
    for (unread = options.implied.items; unread && *unread;)
        take_option();
}

void options_parse(char **arguments)
{
    options.timeout = number_from_environment("MPIEXEC_TIMEOUT");
    options.universe_size = number_from_environment("MPIEXEC_UNIVERSE_SIZE");
    unread = arguments + 1;
    note_command(arguments);
    while (take_program())
        continue;
    take_implied();
    for (Program *program = options.plan.programs; program < options.plan.programs + options.plan.count;
         program++) {
        if (!program->directory && options.directory)
            replace_text(&program->directory, options.directory);
        if (!program->search_path && options.search_path)
            replace_text(&program->search_path, options.search_path);
        environment_note_threads(program, &options.policy.binding);
    }
    gather_hosts();
}
