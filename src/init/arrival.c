/* A launcher puts a pipe in place of the terminal, and kills ranks for the faults of others, so what stays in
 * a buffer is often lost. Output therefore goes out by lines, unless the program says otherwise. */
#include "src/init/arrival.h"

#include "locks/compiler.h"
#include "src/core/last_words.h"
#include "src/launcher/claim.h"
#include "src/launcher/loaded.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FLUSH_SECONDS = 2 };

static pid_t owner; /* a forked child has only a copy of the buffers */

/* In any language's spelling. */
static bool starts_mpi(const char *function)
{
    return (strncasecmp(function, "mpi_init", 8) == 0 && strncasecmp(function, "mpi_initialized", 15) != 0) ||
           strncasecmp(function, "mpi_session_init", 16) == 0;
}

static bool relocates_start(const struct dl_phdr_info *object, ElfW(Sxword) table_tag, ElfW(Sxword) size_tag)
{
    const ElfW(Rela) *relocations = loaded_table(object, table_tag);
    const ElfW(Sym) *symbols = loaded_table(object, DT_SYMTAB);
    const char *strings = loaded_table(object, DT_STRTAB);
    const size_t count = loaded_value(object, size_tag) / sizeof *relocations;
    for (size_t i = 0; relocations && symbols && strings && i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        if (symbol->st_name && symbol->st_shndx == SHN_UNDEF && starts_mpi(strings + symbol->st_name))
            return true;
    }
    return false;
}

static int imports_start(struct dl_phdr_info *object, UNUSED size_t size, UNUSED void *argument)
{
    return loaded_needs(object) &&
           (relocates_start(object, DT_JMPREL, DT_PLTRELSZ) || relocates_start(object, DT_RELA, DT_RELASZ));
}

/* stdout has no buffer until it is used or set. If it has one of the usual size with something in it, the
 * program has printed before it loaded this library. _STDBUF_O comes from the command stdbuf. */
static void buffer_c_by_lines(void)
{
    static bool done;
    if (done || getenv("_STDBUF_O") || ftrylockfile(stdout) != 0)
        return;
    done = true;
    if (__fbufsize(stdout) == 0 || (__fpending(stdout) > 0 && __fbufsize(stdout) <= BUFSIZ)) {
        setvbuf(stdout, NULL, _IOLBF, 0);
        fflush(stdout);
    }
    funlockfile(stdout);
}

/* Python has buffers of its own. A pending call needs no lock of the interpreter's, which runs it soon. */
static void buffer_python_by_lines(void)
{
    static char code[] = "try: __import__('sys').__stdout__.reconfigure(line_buffering=True)\n"
                         "except Exception: pass\n";
    int (*is_running)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    int (*run)(void *) = (int (*)(void *))dlsym(RTLD_DEFAULT, "PyRun_SimpleString");
    int (*call_later)(int (*)(void *), void *) =
        (int (*)(int (*)(void *), void *))dlsym(RTLD_DEFAULT, "Py_AddPendingCall");
    while (dlerror()) /* the call after the one that gives the message frees it */
        continue;
    if (is_running && run && call_later && is_running())
        call_later(run, code);
}

static bool is_handled_by(int number, void (*handler)(int))
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == handler;
}

static void flush_and_end(int number)
{
    if (!is_handled_by(number, flush_and_end))
        return; /* the program's own handler has called the one that it replaced */
    /* A wrapper passes the signal on, so a second thread may get one. It leaves the ending to the first. */
    static atomic_flag flushing = ATOMIC_FLAG_INIT;
    if (getpid() == owner && atomic_flag_test_and_set(&flushing))
        sleep(FLUSH_SECONDS);
    else if (getpid() == owner)
        last_words_flush_interrupted();
    signal(number, SIG_DFL);
    raise(number);
}

/* So that what the program prints or starts before MPI_Init is treated rightly. A wrapper can have this
 * library too, through a preloaded profiler for example, but it does not import MPI_Init. */
__attribute__((constructor)) static void arrive_early(void)
{
    if (dl_iterate_phdr(imports_start, NULL) && claim_rank() != STANDING_ALONE)
        buffer_c_by_lines();
}

/* The library's own files must not take those numbers. Using them still fails, as if they were closed. */
static void reserve_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/", O_PATH | O_CLOEXEC);
}

void arrival_complete(void)
{
    reserve_closed_streams();
    if (claim_rank() == STANDING_ALONE)
        return;
    buffer_c_by_lines();
    buffer_python_by_lines();
    owner = getpid();
    if (is_handled_by(SIGTERM, SIG_DFL))
        sigaction(SIGTERM, &(struct sigaction){.sa_handler = flush_and_end}, NULL);
}
