#include "src/tools/mpiexec/suspend.h"

#include "src/tools/mpiexec/job.h"

#include <sys/signalfd.h>
#include <unistd.h>

static sigset_t stop;

static void suspend(Watch *watch)
{
    struct signalfd_siginfo received;
    if (read(watch->fd, &received, sizeof received) != sizeof received)
        return;
    jobs_note_signal(SIGTSTP, received.ssi_code);
    jobs_signal(SIGTSTP);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL); /* mpiexec stops here */
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
    jobs_signal(SIGCONT);
}

void suspend_watch(void)
{
    static Watch watch = {.readable = suspend};
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
    watch.fd = signalfd(-1, &stop, SFD_CLOEXEC | SFD_NONBLOCK);
    watch_add(&watch);
}
