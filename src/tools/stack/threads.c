#include "src/tools/stack/threads.h"

#include "endpoints/base/text.h"
#include "endpoints/base/thread.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

enum { STOP_TRIES = 2000, STOP_TRY_MICROSECONDS = 500 };

static int add_frame(Dwfl_Frame *frame, void *argument)
{
    Stack *stack = argument;
    Dwarf_Addr address;
    bool exact;
    if (!dwfl_frame_pc(frame, &address, &exact))
        return DWARF_CB_ABORT;
    stack->addresses[stack->depth++] = address - !exact;
    return stack->depth < STACK_DEPTH_MAX ? DWARF_CB_OK : DWARF_CB_ABORT;
}

/* Most system calls go on after a stop, but a few fail with EINTR, such as epoll_wait. This has the kernel
 * restart those too, unless a signal's handler is about to run. */
static void undo_interruption(UNUSED pid_t thread)
{
#if defined(__x86_64__)
    enum { RESTART_UNLESS_HANDLED = 514 }; /* the kernel's ERESTARTNOHAND */
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, thread, NULL, &registers) == 0 && (long long)registers.rax == -EINTR &&
        (long long)registers.orig_rax >= 0 && registers.orig_rax != SYS_close) {
        registers.rax = (unsigned long long)-RESTART_UNLESS_HANDLED;
        ptrace(PTRACE_SETREGS, thread, NULL, &registers);
    }
#endif
}

/* Seizing sends no signal, so a thread that never stops, as in a read from a dead file server, is left as it
 * was when this program ends. Returns 0 or an errno. */
static int read_stack(Dwfl *process, pid_t thread, Stack *stack)
{
    if (ptrace(PTRACE_SEIZE, thread, NULL, NULL) != 0 || ptrace(PTRACE_INTERRUPT, thread, NULL, NULL) != 0)
        return errno;
    int status;
    for (int tries = 0; waitpid(thread, &status, __WALL | WNOHANG) != thread; tries++) {
        if (tries == STOP_TRIES)
            return EBUSY;
        usleep(STOP_TRY_MICROSECONDS);
    }
    if (!WIFSTOPPED(status))
        return ESRCH;
    undo_interruption(thread);
    dwfl_getthread_frames(process, thread, add_frame, stack);
    const uintptr_t taken_signal = status >> 16 == PTRACE_EVENT_STOP ? 0 : WSTOPSIG(status);
    ptrace(PTRACE_DETACH, thread, NULL, (void *)taken_signal);
    return 0;
}

static bool is_wanted(pid_t pid, pid_t thread, const pid_t *known, int known_count)
{
    for (int i = 0; i < known_count; i++)
        if (known[i] == thread)
            return false;
    char path[64], name[32] = "";
    snprintf(path, sizeof path, "/proc/%d/task/%d/comm", pid, thread);
    text_read_file(path, name, sizeof name);
    return thread == pid || strncmp(name, THREAD_PREFIX, strlen(THREAD_PREFIX)) != 0;
}

void threads_visit(Dwfl *process, pid_t pid, const pid_t *known, int known_count, ThreadVisitor *visit)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (!threads)
        return;
    const bool attached = process && dwfl_linux_proc_attach(process, pid, true) == 0;
    for (const struct dirent *entry; (entry = readdir(threads));) {
        const pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        Stack stack = {0};
        if (thread > 0 && is_wanted(pid, thread, known, known_count))
            visit(process, thread, &stack, attached ? read_stack(process, thread, &stack) : EPERM);
    }
    closedir(threads);
}
