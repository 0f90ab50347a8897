/* strand-stack says where the threads of a rank are, for a backtrace or a hang report.
 * src/diagnostics/stack.h has its arguments and its output. */
#include "src/core/text.h"
#include "src/tools/stack/frames.h"
#include "src/tools/stack/threads.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BACKTRACE_LINES_MAX = 20, CALLERS_SHOWN = 2 };

static pid_t subject;
static Frames frames;

/* Returns the thread. */
static pid_t parse_stack(char *word, Stack *stack)
{
    const pid_t thread = (pid_t)strtol(word, &word, 16);
    for (stack->depth = 0; *word == ',' && stack->depth < STACK_DEPTH_MAX;)
        stack->addresses[stack->depth++] = strtoull(word + 1, &word, 16);
    return thread;
}

static bool same_frame(const Frame *a, const Frame *b)
{
    return a->offset == b->offset && a->object == b->object && strcmp(a->function, b->function) == 0;
}

static void print_backtrace(void)
{
    int next = 0;
    for (int lines = 0; next < frames.count && lines < BACKTRACE_LINES_MAX; lines++) {
        const int first = next;
        const Frame *frame = &frames.items[first];
        while (next < frames.count && same_frame(frame, &frames.items[next]))
            next++;
        printf("  #%-2d %s", first, frame->function[0] ? frame->function : "??");
        if (frame->file)
            printf(" at %s:%d", frame->file, frame->line);
        else
            printf(" in %s%s0x%" PRIxPTR, frame->object, *frame->object ? "+" : "", frame->offset);
        printf(next - first > 1 ? " (%d times)\n" : "\n", next - first);
    }
    if (next < frames.count)
        puts("  ...");
}

static void append_place(char *text, size_t size, const Frame *frame)
{
    if (frame->file)
        text_append(text, size, "%s:%d (%s)", basename(frame->file), frame->line, frame->function);
    else
        text_append(text, size, "%s+0x%" PRIxPTR "%s%s%s", frame->object, frame->offset,
                    frame->function[0] ? " (" : "", frame->function, frame->function[0] ? ")" : "");
}

/* Only the user's frames are shown, and of those only the ones with source lines, if there are any. Returns
 * the first of them, or -1. */
static int describe_place(Place *place)
{
    bool with_lines = false;
    for (int i = 0; i < frames.count; i++)
        with_lines |= frames.items[i].file != NULL;
    int first = -1;
    for (int i = 0, shown = 0; i < frames.count && shown <= CALLERS_SHOWN; i++) {
        const Frame *frame = &frames.items[i];
        if (frame->kind >= CODE_RUNTIME || (with_lines && !frame->file))
            continue;
        if (shown > 1)
            text_append(place->callers, sizeof place->callers, ", ");
        if (shown++) {
            append_place(place->callers, sizeof place->callers, frame);
        } else {
            append_place(place->line, sizeof place->line, frame);
            first = i;
        }
    }
    return first;
}

/* What the user's code has called: the outermost function within, or of Strand's if it is there. */
static void describe_call(Place *place, int first)
{
    const Frame *called = first > 0                   ? &frames.items[first - 1]
                          : first < 0 && frames.count ? frames.items
                                                      : NULL;
    for (int i = 0; i < first; i++) {
        if (frames.items[i].kind == CODE_STRAND) {
            called = &frames.items[i];
            place->in_mpi = true;
        }
    }
    if (called)
        text_append(place->call, sizeof place->call, "%s",
                    called->function[0] ? called->function + (strncmp(called->function, "PMPI_", 5) == 0)
                                        : called->object);
}

static bool is_users_thread(void)
{
    for (int i = 0; i < frames.count; i++)
        if (frames.items[i].file || frames.items[i].kind == CODE_PROGRAM)
            return true;
    return false;
}

/* Idle threads of OpenMP and of libraries are left out. */
static void print_other_thread(Dwfl *process, pid_t thread, const Stack *stack, int error)
{
    Place place = {.thread = thread};
    frames_of_stack(process, stack, &frames);
    if (thread != subject && !is_users_thread())
        return;
    describe_call(&place, describe_place(&place));
    if (error)
        snprintf(place.line, sizeof place.line, "a place that cannot be seen (%s)",
                 error == EBUSY ? "the kernel holds the thread" : "ptrace is not permitted");
    fwrite(&place, sizeof place, 1, stdout);
}

static void print_places(Dwfl *process, int count, char **words)
{
    pid_t known[count + 1];
    for (int i = 0; i < count; i++) {
        Stack stack;
        Place place = {.thread = known[i] = parse_stack(words[i], &stack)};
        frames_of_stack(process, &stack, &frames);
        describe_place(&place);
        fwrite(&place, sizeof place, 1, stdout);
    }
    threads_visit(process, subject, known, count, print_other_thread);
}

int main(int count, char **words)
{
    const bool backtrace = count == 5 && strcmp(words[2], "backtrace") == 0;
    if (!backtrace && (count < 3 || strcmp(words[2], "places") != 0)) {
        fputs("strand-stack is run by Strand's library, and not by hand\n", stderr);
        return 2;
    }
    alarm(backtrace ? STACK_BACKTRACE_SECONDS : STACK_PLACES_SECONDS);
    subject = (pid_t)strtol(words[1], NULL, 10);
    Dwfl *process = frames_open_process(subject);
    if (backtrace) {
        static char whole[1 << 16]; /* one write, which other ranks' output cannot divide */
        Stack stack;
        dup2(STDERR_FILENO, STDOUT_FILENO);
        setvbuf(stdout, whole, _IOFBF, sizeof whole);
        fputs(words[3], stdout);
        if (!process)
            puts("  no names: /proc does not show this process's objects, as when it is not dumpable");
        parse_stack(words[4], &stack);
        frames_of_stack(process, &stack, &frames);
        print_backtrace();
    } else {
        setvbuf(stdout, NULL, _IONBF, 0); /* what has been found outlasts the alarm */
        print_places(process, count - 3, words + 3);
    }
    _exit(fflush(stdout) != 0);
}
