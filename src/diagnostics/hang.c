/* Hang reports. Each waiting thread describes its own call just before it would sleep, so a report takes no
 * lock on another thread's state, and a wait that never sleeps pays nothing. */
#include "endpoints/base/clock.h"
#include "endpoints/base/say.h"
#include "endpoints/progress/wait.h"
#include "locks/park.h"
#include "src/comm/comm.h"
#include "src/core/call.h"
#include "src/core/error_codes.h"
#include "src/core/event.h"
#include "src/core/runtime.h"
#include "src/core/settings.h"
#include "src/core/text.h"
#include "src/diagnostics/account.h"
#include "src/diagnostics/diagnostics.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { REPORT_BYTES = 4000, SECOND = 1000000000 };

static _Atomic uint64_t asked_at; /* when the last signal came */
static THREAD_LOCAL uint64_t reported_at;

static void report(uint64_t waited)
{
    Awaited awaited = {0};
    char text[REPORT_BYTES];
    snprintf(text, sizeof text, "Strand: rank %d, thread %d: waiting for %.1f s in %s\n", runtime_rank(),
             gettid(), (double)waited / SECOND,
             current_call.function ? error_public_name(current_call.function) : "MPI");
    if (current_call.describe)
        current_call.describe(current_call.subject, &awaited);
    char *rest;
    for (const char *line = strtok_r(awaited.text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        text_append(text, sizeof text, "    %s\n", line);
    say_text(text);
}

/* A wait reports once when its time is up, and once for each signal. */
static uint64_t report_if_due(uint64_t waiting_since)
{
    const uint64_t now = clock_nanoseconds(), asked = asked_at;
    const uint64_t due = setting_hang_timeout ? waiting_since + (uint64_t)setting_hang_timeout * SECOND : 0;
    if ((asked > waiting_since && asked > reported_at) || (due <= now && due > reported_at)) {
        report(now - waiting_since);
        reported_at = now > asked ? now : asked;
    }
    return due > now ? due - now : PARK_FOREVER;
}

static uint64_t before_sleep(uint64_t waiting_since)
{
    event_raise(EVENT_SLEEP, (EventData){{(int64_t)(clock_nanoseconds() - waiting_since)}});
    return report_if_due(waiting_since);
}

static void on_signal(UNUSED int number)
{
    const int saved = errno;
    asked_at = clock_nanoseconds();
    progress_wake_all();
    errno = saved;
}

void diagnostics_start(void)
{
    progress_on_sleep = before_sleep;
    if (setting_report == REPORT_ON)
        account_start();
    struct sigaction old;
    if (sigaction(SIGURG, NULL, &old) == 0 && old.sa_handler == SIG_DFL)
        sigaction(SIGURG, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
}

void diagnostics_finish(void)
{
    if (setting_report == REPORT_ON)
        account_print();
}
