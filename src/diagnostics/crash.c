/* The handler prints the backtrace and then lets the signal end the process, as it would have. Any thread may
 * enter it, in any state, so it takes no lock and no memory from the heap. */
#include "src/diagnostics/crash.h"

#include "src/core/last_words.h"
#include "src/core/text.h"
#include "src/diagnostics/stack.h"
#include "src/launcher/job_socket.h"
#include "src/launcher/launcher.h"

#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

enum { HANDLER_STACK_BYTES = 128 * 1024, TURN_MICROSECONDS = 50000, PAGE_BYTES = 4096 };

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};

static pid_t owner;           /* a forked child is no rank */
static _Atomic pid_t crashed; /* the first thread that has */
static sigjmp_buf *_Atomic way_out;

/* After a call to an address with no code, only the return address leads on. */
static void return_from_bad_call(mcontext_t *registers, const void *fault)
{
#if defined(__x86_64__)
    if ((uintptr_t)registers->gregs[REG_RIP] == (uintptr_t)fault) {
        registers->gregs[REG_RIP] = *(const greg_t *)registers->gregs[REG_RSP] - 1;
        registers->gregs[REG_RSP] += sizeof(greg_t);
    }
#elif defined(__aarch64__)
    if (registers->pc == (uintptr_t)fault)
        registers->pc = registers->regs[30] - 1;
#else
    (void)registers, (void)fault;
#endif
}

/* Keeps what it has found when an overwritten stack leads the unwinder astray. */
static void capture(Stack *stack, const siginfo_t *fault, ucontext_t *context)
{
    static mcontext_t registers;
    if (fault)
        registers = context->uc_mcontext;
    sigjmp_buf here;
    if (sigsetjmp(here, true) == 0) {
        way_out = &here;
        if (fault)
            return_from_bad_call(&context->uc_mcontext, fault->si_addr);
        stack_capture(stack, true);
    }
    way_out = NULL;
    if (fault)
        context->uc_mcontext = registers;
}

/* Of the ranks on a host that crash alike at the same time, one prints. It holds a socket's name until it has
 * died, and the others wait for that, or their deaths would have the launcher cut it short. Offsets within
 * pages are the same wherever objects are loaded. */
static bool is_first_of_its_kind(int number, const Stack *stack)
{
    uint64_t kind = (uint64_t)number;
    for (int i = 0; i < stack->depth; i++)
        kind = kind * (PAGE_BYTES + 3) + stack->addresses[i] % PAGE_BYTES;
    if (job_socket_bind(launcher_job.id, "crash", kind) >= 0 || errno != EADDRINUSE)
        return true;
    for (long waited = 0; waited < STACK_BACKTRACE_SECONDS * 1000000L; waited += TURN_MICROSECONDS) {
        usleep(TURN_MICROSECONDS);
        const int fd = job_socket_connect(launcher_job.id, "crash", kind);
        if (fd < 0)
            break;
        close(fd);
    }
    return false;
}

/* `fault` is NULL unless an address is known to be the cause. */
static void explain(int number, const siginfo_t *fault, ucontext_t *context)
{
    static Stack stack;
    capture(&stack, fault, context);
    last_words_flush();
    if (!is_first_of_its_kind(number, &stack))
        return;
    char heading[256];
    snprintf(heading, sizeof heading, "\nStrand: rank %d, thread %d: signal %d (%s)", launcher_job.rank,
             gettid(), number, sigdescr_np(number));
    if (fault)
        text_append(heading, sizeof heading, " at address 0x%lx", (unsigned long)fault->si_addr);
    text_append(heading, sizeof heading, "\n");
    if (stack_print(heading, &stack))
        return;
    text_append(heading, sizeof heading,
                "  no backtrace: lib/strand/strand-stack is missing or has failed\n");
    last_words_say(heading);
}

static void wait_if_crashed(void)
{
    while (getpid() == owner && crashed && crashed != gettid())
        pause();
}

static bool is_about_memory(int number)
{
    return number == SIGSEGV || number == SIGBUS;
}

/* A program's own handler may call the one that it has replaced, with any arguments. And signal() may have
 * put this one back without SA_SIGINFO. */
static void on_crash(int number, siginfo_t *info, void *context)
{
    struct sigaction action;
    const bool ours =
        getpid() == owner && sigaction(number, NULL, &action) == 0 && action.sa_sigaction == on_crash;
    const bool has_address = ours && action.sa_flags & SA_SIGINFO && is_about_memory(number) &&
                             info->si_code > 0 && info->si_code != SI_KERNEL;
    pid_t first = 0;
    if (ours && atomic_compare_exchange_strong(&crashed, &first, gettid()))
        explain(number, has_address ? info : NULL, context);
    else if (first == gettid() && way_out)
        siglongjmp(*way_out, 1);
    else
        wait_if_crashed();
    /* Blocked, it comes once this returns, so that a core file shows the crash and not this handler. */
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    signal(number, SIG_DFL);
    raise(number);
}

/* The handler needs a stack of its own for a thread that has overflowed its. */
static void give_this_thread_a_handler_stack(void)
{
    static char memory[HANDLER_STACK_BYTES];
    stack_t old;
    if (sigaltstack(NULL, &old) == 0 && old.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof memory}, NULL);
}

void crashes_start(void)
{
    owner = getpid();
    give_this_thread_a_handler_stack();
    atexit(wait_if_crashed); /* another thread's exit must not hide the crash */
    struct sigaction action = {.sa_sigaction = on_crash}, old;
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < COUNT_OF(crash_signals); i++)
        sigdelset(&action.sa_mask, crash_signals[i]);
    for (size_t i = 0; i < COUNT_OF(crash_signals); i++) {
        /* A stack that the program has set up for its own handlers may be too small for this one. */
        action.sa_flags = SA_SIGINFO | SA_NODEFER | (is_about_memory(crash_signals[i]) ? SA_ONSTACK : 0);
        if (sigaction(crash_signals[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(crash_signals[i], &action, NULL);
    }
}
