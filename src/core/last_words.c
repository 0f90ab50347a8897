/* Each step that may block runs under a timer, whose signal jumps out of it. The signal is SIGPIPE, so that a
 * reader that has gone ends the step in the same way, and not the process. */
#include "src/core/last_words.h"

#include "endpoints/base/say.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>

enum { LOCK_TRIES = 100, LOCK_TRY_MICROSECONDS = 500 };

/* Every stream has to be tried in turn, and a thread that reads standard input holds that one. */
enum { WRITE_MILLISECONDS = 1500, ALL_STREAMS_MILLISECONDS = 200 };

static THREAD_LOCAL sigjmp_buf *way_out;

static void give_up(UNUSED int number)
{
    if (way_out)
        siglongjmp(*way_out, 1);
}

/* Returns false, and has not tried, if there is no timer. */
static bool attempt(void (*step)(const void *), const void *argument, long milliseconds)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPIPE};
    event._sigev_un._tid = gettid();
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0)
        return false;
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = give_up}, NULL);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    sigjmp_buf here;
    if (sigsetjmp(here, true) == 0) {
        way_out = &here;
        const struct itimerspec limit = {.it_value = {milliseconds / 1000, milliseconds % 1000 * 1000000}};
        timer_settime(timer, 0, &limit, NULL);
        step(argument);
    }
    way_out = NULL;
    timer_delete(timer);
    return true;
}

/* A thread that keeps the lock for long is waiting for something else, and leaves the buffer alone. */
static void flush_one(const void *argument)
{
    FILE *stream = (FILE *)argument;
    bool locked = ftrylockfile(stream) == 0;
    for (int tries = 0; !locked && tries < LOCK_TRIES; tries++) {
        usleep(LOCK_TRY_MICROSECONDS);
        locked = ftrylockfile(stream) == 0;
    }
    fflush_unlocked(stream);
    if (locked)
        funlockfile(stream);
}

/* After sync_with_stdio(false), libstdc++ keeps buffers of its own. A stream is all zeros until it is
 * made. */
extern void *cxx_cout __asm__("_ZSt4cout") __attribute__((weak, visibility("default")));
extern void *cxx_clog __asm__("_ZSt4clog") __attribute__((weak, visibility("default")));
extern void *cxx_flush(void *stream) __asm__("_ZNSo5flushEv") __attribute__((weak, visibility("default")));

static void flush_cxx(UNUSED const void *argument)
{
    void **const streams[] = {&cxx_cout, &cxx_clog};
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        if (cxx_flush && streams[i] && *streams[i])
            cxx_flush(streams[i]);
}

static void flush_all(UNUSED const void *argument)
{
    fflush(NULL);
}

static void write_text(const void *text)
{
    say_text(text);
}

void last_words_flush(void)
{
    FILE *const standard[] = {stdout, stderr};
    for (size_t i = 0; i < COUNT_OF(standard); i++)
        if (!attempt(flush_one, standard[i], WRITE_MILLISECONDS))
            flush_one(standard[i]);
    attempt(flush_cxx, NULL, ALL_STREAMS_MILLISECONDS);
    attempt(flush_all, NULL, ALL_STREAMS_MILLISECONDS);
}

static _Unwind_Reason_Code find_file_buffer(struct _Unwind_Context *frame, void *found)
{
    Dl_info place;
    *(bool *)found = dladdr((const void *)_Unwind_GetIP(frame), &place) && place.dli_sname &&
                     strstr(place.dli_sname, "basic_file");
    return *(bool *)found ? _URC_END_OF_STACK : _URC_NO_REASON;
}

/* These streams have no lock, so only the stack tells whether one is being written out. */
static void flush_cxx_unless_in_use(UNUSED const void *argument)
{
    bool in_use = false;
    _Unwind_Backtrace(find_file_buffer, &in_use);
    if (!in_use)
        flush_cxx(NULL);
}

void last_words_flush_interrupted(void)
{
    /* ftrylockfile would succeed in the thread that holds the lock, so this reads glibc's lock word. */
    if (__atomic_load_n((const int *)stdout->_lock, __ATOMIC_RELAXED) != 0)
        return;
    attempt(flush_one, stdout, WRITE_MILLISECONDS);
    if (cxx_flush)
        attempt(flush_cxx_unless_in_use, NULL, ALL_STREAMS_MILLISECONDS);
}

void last_words_say(const char *text)
{
    if (!attempt(write_text, text, WRITE_MILLISECONDS))
        say_text(text);
}
