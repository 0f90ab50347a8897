/* mpicc, mpicxx and mpifort: run the compiler with the flags for this installation, or print them.
 *
 * The installation is found from the program's own path, so it may be moved. The build gives the WRAPPER_
 * macros, which tell the three apart. */
#include <err.h>
#include <errno.h>
#include <libgen.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The parts of a command. The last three print bare names, for configure scripts. */
enum {
    COMPILER = 1,
    COMPILE_FLAGS = 2,
    LINK_FLAGS = 4,
    COMMAND = COMPILER | COMPILE_FLAGS | LINK_FLAGS,
    INCLUDE_FOLDER = 8,
    LIBRARY_FOLDER = 16,
    LIBRARY_NAME = 32,
    VERSION = 64
};

static const struct {
    const char *option;
    int parts;
} queries[] = {{"-show", COMMAND},
               {"-showme", COMMAND},
               {"-compile-info", COMPILER | COMPILE_FLAGS},
               {"-compile_info", COMPILER | COMPILE_FLAGS},
               {"-link-info", COMMAND},
               {"-link_info", COMMAND},
               {"-showme:command", COMPILER},
               {"-showme:compile", COMPILE_FLAGS},
               {"-show-compile-info", COMPILE_FLAGS},
               {"-showme:link", LINK_FLAGS},
               {"-show-link-info", LINK_FLAGS},
               {"-showme:incdirs", INCLUDE_FOLDER},
               {"-showme:libdirs", LIBRARY_FOLDER},
               {"-showme:libs", LIBRARY_NAME},
               {"-showme:version", VERSION}};

static const char usage[] = "usage: " WRAPPER_NAME " [-show] [" WRAPPER_OPTION "COMPILER] ARGUMENT...\n"
                            "Runs " WRAPPER_COMPILER " (or $" WRAPPER_VARIABLE ") with the flags for Strand. "
                            "-show prints the command instead.\n";

typedef struct {
    char **words; /* ends with NULL */
    size_t count;
} Command;

/* Adds one word, made of three pieces. */
static void add(Command *command, const char *flag, const char *text, const char *suffix)
{
    command->words = reallocarray(command->words, command->count + 2, sizeof *command->words);
    if (!command->words || asprintf(&command->words[command->count], "%s%s%s", flag, text, suffix) < 0)
        errx(1, "out of memory");
    command->words[++command->count] = NULL;
}

static void add_each_word_after(Command *command, const char *flag, const char *text)
{
    char *rest = strdupa(text);
    for (const char *word; (word = strsep(&rest, " \t\r\n"));)
        if (*word)
            add(command, flag, word, "");
}

static void add_each_word(Command *command, const char *text)
{
    add_each_word_after(command, "", text);
}

/* A compiler is a path, which may hold spaces, or a command of several words, such as "ccache gcc". */
static void add_compiler(Command *command, const char *chosen)
{
    if (chosen && strchr(chosen, '/') && access(chosen, X_OK) == 0)
        add(command, "", chosen, "");
    else if (chosen)
        add_each_word(command, chosen);
    if (command->count == 0)
        add(command, "", WRAPPER_COMPILER, "");
}

/* With mpif.h, one procedure gets buffers of many types, which gfortran refuses unless it is told. */
static void allow_choice_buffers(Command *command, const char *chosen)
{
    if (!chosen || !chosen[strspn(chosen, " \t\r\n")] || strstr(chosen, "gfortran"))
        add_each_word(command, WRAPPER_GFORTRAN_FLAGS);
}

static void add_link_flags(Command *command, const char *prefix)
{
    add(command, "-L", prefix, "/lib");
    if (strchr(prefix, ',')) { /* -Wl would split the path there */
        add_each_word(command, "-Xlinker -rpath -Xlinker");
        add(command, "", prefix, "/lib");
    } else {
        add(command, "-Wl,-rpath,", prefix, "/lib");
    }
    /* With the new tags LD_LIBRARY_PATH comes first, so the program can run on another library of the ABI. */
    add_each_word(command, "-Wl,--enable-new-dtags");
    add_each_word_after(command, "-l", WRAPPER_LIBRARIES);
}

/* The parts that a query asks for, or 0 if the argument is none. Queries take one dash or two. */
static int parts_asked(const char *argument)
{
    const char *option = argument + (strncmp(argument, "--", 2) == 0);
    for (size_t i = 0; i < sizeof queries / sizeof *queries; i++)
        if (strcmp(option, queries[i].option) == 0)
            return queries[i].parts;
    if (strncmp(option, "-showme:", strlen("-showme:")) == 0)
        errx(2, "%s is not a query; there are command, compile, link, incdirs, libdirs, libs and version",
             argument);
    return 0;
}

static bool stops_before_linking(const char *argument)
{
    static const char *const options[] = {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"};
    for (size_t i = 0; i < sizeof options / sizeof *options; i++)
        if (strcmp(argument, options[i]) == 0)
            return true;
    return false;
}

/* Quotes a word so that a shell reads it back. CMake wants the quotes after the flag, and double ones. */
static void print_word(const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=,./:@%";
    if (*word && !word[strspn(word, plain)]) {
        fputs(word, stdout);
        return;
    }
    const int flag = strncmp(word, "-Wl,", 4) == 0                         ? 4
                     : word[0] == '-' && word[1] && strchr("ILD", word[1]) ? 2
                                                                           : 0;
    printf("%.*s\"", flag, word);
    for (word += flag; *word; word++)
        printf("%s%c", strchr("\"\\$`", *word) ? "\\" : "", *word);
    putchar('"');
}

static int print_command(const Command *command)
{
    for (size_t i = 0; i < command->count; i++) {
        fputs(i ? " " : "", stdout);
        print_word(command->words[i]);
    }
    if (puts("") == EOF || fflush(stdout) == EOF)
        err(1, "cannot print the command");
    return 0;
}

static void assemble(Command *command, int parts, const char *compiler, const Command *given)
{
    char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        err(1, "cannot find the installation through /proc/self/exe");
    const char *prefix = dirname(dirname(program));
    if (parts & COMPILER)
        add_compiler(command, compiler);
    if (parts & (COMPILE_FLAGS | LINK_FLAGS))
        add_each_word(command, WRAPPER_FLAGS);
    if (parts & COMPILE_FLAGS)
        allow_choice_buffers(command, compiler);
    if (parts & (COMPILE_FLAGS | INCLUDE_FOLDER))
        add(command, parts & COMPILE_FLAGS ? "-I" : "", prefix, "/include");
    for (size_t i = 0; i < given->count && (parts & COMPILER); i++)
        add(command, "", given->words[i], "");
    if (parts & LINK_FLAGS)
        add_link_flags(command, prefix);
    if (parts & LIBRARY_FOLDER)
        add(command, "", prefix, "/lib");
    if (parts & LIBRARY_NAME)
        add_each_word(command, WRAPPER_LIBRARIES);
    if (parts & VERSION)
        add_each_word(command, "Strand " STRAND_VERSION);
    free(program);
}

int main(int argc, char **argv)
{
    static Command given, command;
    const char *compiler = getenv(WRAPPER_VARIABLE);
    int asked = 0;
    bool compiles_only = false, has_input = false;
    for (int i = 1; i < argc; i++) {
        const char *argument = argv[i];
        if (parts_asked(argument)) {
            asked |= parts_asked(argument);
        } else if (strncmp(argument, WRAPPER_OPTION, strlen(WRAPPER_OPTION)) == 0) {
            compiler = argument + strlen(WRAPPER_OPTION);
        } else {
            compiles_only |= stops_before_linking(argument);
            has_input |= argument[0] != '-' || argument[1] == '\0' || argument[1] == 'l';
            add(&given, "", argument, "");
        }
    }
    if (!asked && given.count == 0) {
        fputs(usage, stderr);
        return 2;
    }

    /* A library counts as input, and would make "mpicc -v" try to link. */
    int parts = asked ? asked : has_input ? COMMAND : COMPILER | COMPILE_FLAGS;
    if (compiles_only && parts == COMMAND)
        parts &= ~LINK_FLAGS;
    assemble(&command, parts, compiler, &given);
    if (asked)
        return print_command(&command);
    execvp(command.words[0], command.words);
    err(errno == ENOENT ? 127 : 126, "cannot run the compiler '%s' (" WRAPPER_VARIABLE " chooses another)",
        command.words[0]);
}
