/* Compares what the loaded objects need with what serves them, and tells the launcher of a mismatch. */
#include "src/launcher/mismatch.h"

#include "locks/compiler.h"
#include "src/launcher/loaded.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { STATUS_CANNOT_RUN = 126 };
enum { FIRST_RANK_SECONDS = 2, OUTPUT_MICROSECONDS = 200000 };

static int add_needs(struct dl_phdr_info *object, UNUSED size_t size, void *needed)
{
    *(AbiSet *)needed |= loaded_needs(object);
    return 0;
}

AbiSet mismatch_abis_needed(void)
{
    AbiSet needed = 0;
    dl_iterate_phdr(add_needs, &needed);
    return needed;
}

/* That of the library which comes first in the global scope. One that was opened locally takes no other
 * object's calls. A profiler may define MPI_Init, but not this name. */
static Abi abi_served(void)
{
    void *program = dlopen(NULL, RTLD_LAZY);
    if (!program)
        return ABI_NONE;
    const void *function = dlsym(program, "PMPI_Init");
    Dl_info library;
    Abi abi = function && dladdr(function, &library) ? abi_of_library(library.dli_fname) : ABI_NONE;
    Abi (*preloaded)(void) = (Abi(*)(void))dlsym(program, "strand_preloaded_abi");
    if (preloaded) /* then Strand's library follows the program's */
        abi = preloaded();
    dlclose(program);
    return abi;
}

/* The priority puts this before the other constructors of libmpi.so.12, which fail if the program has brought
 * a libmpi_abi of its own. */
__attribute__((constructor(101))) static void check_at_load(void)
{
    mismatch_check();
}

/* A program for the right ABI may well load a library for another and never call its MPI part, so one object
 * that fits is enough. */
void mismatch_check(void)
{
    const AbiSet needed = mismatch_abis_needed();
    const Abi served = needed ? abi_served() : ABI_NONE;
    if (served != ABI_NONE && !abi_set_has(needed, served))
        mismatch_refuse(abi_set_first(needed));
}

static int number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text && *text ? (int)strtol(text, NULL, 10) : -1;
}

bool mismatch_is_own_mpiexec(int socket)
{
    struct ucred peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.pid == number_in("MPIEXEC_PID");
}

static void say_why(Abi built)
{
    /* Rank 0 speaks for the job, which then ends. If it does not, rank 0 runs another program. */
    if (number_in("PMI_RANK") > 0 || number_in("PMIX_RANK") > 0)
        sleep(FIRST_RANK_SECONDS);
    if (built == ABI_OPEN_MPI)
        dprintf(STDERR_FILENO, "Strand: %s is built for %s; " ABI_OPEN_MPI_REMEDY "\n",
                program_invocation_name, abi_title(built));
    else
        dprintf(STDERR_FILENO,
                "Strand: %s is built for %s, but was started for another; start it with Strand's mpiexec "
                "--abi %s\n",
                program_invocation_name, abi_title(built), abi_name(built));
}

_Noreturn void mismatch_refuse(Abi built)
{
    const int socket = number_in("PMI_FD");
    char line[64];
    if (mismatch_is_own_mpiexec(socket)) {
        snprintf(line, sizeof line, "cmd=strand_mismatch built=%s\n", abi_name(built));
        send(socket, line, strlen(line), MSG_NOSIGNAL);
        _exit(STATUS_CANNOT_RUN);
    }
    say_why(built);
    /* Hydra lets the other ranks go on unless it is asked, and then drops the output that it has not read.
     * Our own variable without our socket means that a wrapper has closed it, and the number is another's. */
    if (socket >= 0 && !getenv("MPIEXEC_PID")) {
        usleep(OUTPUT_MICROSECONDS);
        snprintf(line, sizeof line, "cmd=abort exitcode=%d\n", STATUS_CANNOT_RUN);
        send(socket, line, strlen(line), MSG_NOSIGNAL);
        usleep(OUTPUT_MICROSECONDS);
    }
    _exit(STATUS_CANNOT_RUN);
}
