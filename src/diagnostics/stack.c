/* As an argument, a stack is its thread and its addresses in hexadecimal, with commas between them. */
#include "src/diagnostics/stack.h"

#include "src/core/text.h"
#include "src/launcher/installation.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unwind.h>

typedef char StackWord[(STACK_DEPTH_MAX + 1) * 17];

typedef struct {
    Stack *stack;
    bool begun;
} Unwinding;

/* Sanitizers would take clone() for a fork. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the C library's other name for
 * it */
int __clone(int (*run)(void *), void *stack, int flags, void *argument, ...);

typedef struct {
    char **words;
    posix_spawn_file_actions_t actions;
} Run;

static char tool[INSTALLED_PATH_BYTES], own_pid[16];

/* Nothing else is passed on: no preloaded library, and no server to ask for debugging information. */
static char library_path[INSTALLED_PATH_BYTES];

void stacks_start(void)
{
    const char *folders = getenv("LD_LIBRARY_PATH");
    snprintf(library_path, sizeof library_path, "LD_LIBRARY_PATH=%s", folders ? folders : "");
    snprintf(own_pid, sizeof own_pid, "%d", getpid());
    installed_path("lib/strand/strand-stack", tool);
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *argument)
{
    Unwinding *unwinding = argument;
    Stack *stack = unwinding->stack;
    int exact;
    const uintptr_t address = _Unwind_GetIPInfo(frame, &exact);
    unwinding->begun |= exact;
    if (unwinding->begun && address)
        stack->addresses[stack->depth++] = address - !exact;
    return stack->depth < STACK_DEPTH_MAX ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* Not by backtrace(), whose first call loads a library. */
void stack_capture(Stack *stack, bool interrupted)
{
    stack->depth = 0;
    _Unwind_Backtrace(add_frame, &(Unwinding){stack, !interrupted});
}

static char *as_word(pid_t thread, const Stack *stack, StackWord word)
{
    snprintf(word, sizeof(StackWord), "%x", (unsigned)thread);
    for (int i = 0; i < stack->depth; i++)
        text_append(word, sizeof(StackWord), ",%" PRIxPTR, stack->addresses[i]);
    return word;
}

/* A program that reaps any child may take the status, which then counts as success. */
static bool run_tool(char **words, const posix_spawn_file_actions_t *actions)
{
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    pid_t child;
    const int error = posix_spawn(&child, tool, actions, &attributes, words, (char *[]){library_path, NULL});
    posix_spawnattr_destroy(&attributes);
    int status = 0;
    while (!error && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return !error && !status;
}

bool stack_print(const char *heading, const Stack *stack)
{
    StackWord word;
    return run_tool(
        (char *[]){tool, own_pid, "backtrace", (char *)heading, as_word(gettid(), stack, word), NULL}, NULL);
}

static int go_between(void *argument)
{
    const Run *run = argument;
    return !run_tool(run->words, &run->actions);
}

/* The program goes on, so it must get no SIGCHLD, and its wait() no stranger. A child that runs another
 * program always gives both. So the tool's parent is a process that does not, and that ends with no
 * signal. */
static void run_into(char **words, int output)
{
    static _Alignas(64) char stack[64 * 1024];
    Run run = {.words = words};
    posix_spawn_file_actions_init(&run.actions);
    if (posix_spawn_file_actions_adddup2(&run.actions, output, STDOUT_FILENO) == 0) {
        const pid_t child = __clone(go_between, stack + sizeof stack, CLONE_VM | CLONE_VFORK, &run);
        if (child > 0)
            waitpid(child, NULL, __WALL);
    }
    posix_spawn_file_actions_destroy(&run.actions);
}

int stacks_find_places(const pid_t *threads, const Stack *stacks, int count, Place *places, int most)
{
    StackWord *texts = calloc((size_t)count + 1, sizeof *texts);
    char **words = calloc((size_t)count + 4, sizeof *words);
    const int output = memfd_create("strand-places", MFD_CLOEXEC);
    ssize_t got = 0;
    if (texts && words && output >= 0) {
        words[0] = tool;
        words[1] = own_pid;
        words[2] = "places";
        for (int i = 0; i < count; i++)
            words[3 + i] = as_word(threads[i], &stacks[i], texts[i]);
        run_into(words, output);
        got = pread(output, places, (size_t)most * sizeof *places, 0);
    }
    if (output >= 0)
        close(output);
    free(texts);
    free(words);
    return got > 0 ? (int)((size_t)got / sizeof *places) : 0;
}
