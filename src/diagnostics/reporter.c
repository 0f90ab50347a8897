/* One rank, the collector, writes the report for all. A rank that wishes for one tells the lowest rank that
 * it can reach, and then the next if that does not ask for its threads' states in time. So the collector is
 * rank 0, unless that one is stopped or has yet to start. */
#include "src/diagnostics/reporter.h"

#include "endpoints/base/clock.h"
#include "endpoints/base/say.h"
#include "endpoints/base/thread.h"
#include "endpoints/base/ulimits.h"
#include "src/coll/history.h"
#include "src/core/runtime.h"
#include "src/core/settings.h"
#include "src/diagnostics/report.h"
#include "src/launcher/launcher.h"
#include "src/launcher/time_limit.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { STACK_BYTES = 512 * 1024, MILLISECOND = 1000000, FULL_QUEUES_MAX = 256 };

/* How long a rank is given to take a note or to ask, and how long the collector waits with no answer
 * coming. */
enum { PATIENCE_SECONDS = 2, SILENCE_SECONDS = STACK_PLACES_SECONDS + 2 };

/* The collector holds about so many states, but a few of every rank. */
enum { JOB_STATES_MAX = 32768, RANK_STATES_LEAST = 4 };

static pid_t owner;      /* a forked child is no rank */
static int64_t deadline; /* of the job, or 0 */
static pthread_t thread;
static bool running;

/* The thread's. A wish from before `covered_until` has had its report. */
static uint64_t covered_until;
static Note incoming, outgoing;

static NoteFate send_note(int rank, NoteKind kind, uint32_t report, uint32_t value, int seconds)
{
    outgoing.head = (NoteHead){.kind = kind, .report = report, .value = value};
    return note_send(rank, &outgoing, seconds);
}

/* To the collector, or into the census if that is this rank. */
static void give_states(int collector, uint32_t report, Census *census)
{
    int count;
    ThreadState *states = snapshot_take(&count);
    const int most = (int)size_max(RANK_STATES_LEAST, JOB_STATES_MAX / launcher_job.size);
    int left_out = 0;
    bool taken = true;
    for (int i = 0; i < count && taken; i++) {
        outgoing.state = states[i];
        if (i >= most)
            left_out += states[i].threads;
        else if (census)
            census_add(census, &states[i]);
        else
            taken = send_note(collector, NOTE_STATE, report, 0, SILENCE_SECONDS) == NOTE_SENT;
    }
    free(states);
    if (census)
        census->left_out += left_out;
    else if (taken)
        send_note(collector, NOTE_STATES_END, report, (uint32_t)left_out, SILENCE_SECONDS);
    covered_until = clock_nanoseconds();
}

static void answer_queries(CollectiveQuery *queries, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const HistoryCounts counts = history_counts(queries[i].context);
        queries[i].entered = counts.entered[queries[i].form % FORM_KINDS];
        queries[i].latest = counts.latest;
    }
}

/* Answers `incoming` if it is a collector's question. */
static void answer(void)
{
    const NoteHead head = incoming.head;
    if (head.kind == NOTE_ASK_STATES) {
        give_states(head.from, head.report, NULL);
    } else if (head.kind == NOTE_ASK_COUNTS) {
        memcpy(outgoing.queries, incoming.queries, head.value * sizeof *incoming.queries);
        answer_queries(outgoing.queries, head.value);
        send_note(head.from, NOTE_COUNTS, head.report, head.value, SILENCE_SECONDS);
    }
}

/* Puts the next note into `incoming`. Returns false at that time, or when MPI ends. */
static bool receive_until(uint64_t time)
{
    for (uint64_t now; notes_are_open() && (now = clock_nanoseconds()) < time;)
        if (note_receive(&incoming, (int)((time - now) / MILLISECOND) + 1))
            return true;
    return false;
}

/* What has come must be printed before the job is ended, with `spare` seconds left for the rest of the
 * work. */
static uint64_t end_of_silence(int spare)
{
    const int left =
        deadline > 0 ? time_limit_left(deadline + 1000LL * (TIME_LIMIT_GRACE_SECONDS - spare)) : INT_MAX;
    return clock_nanoseconds() + size_min(left, 1000 * (size_t)SILENCE_SECONDS) * MILLISECOND;
}

static void gather(Census *census, uint32_t report, int awaited, int spare)
{
    for (uint64_t end = end_of_silence(spare); awaited > 0 && receive_until(end);) {
        const NoteHead head = incoming.head;
        const bool ours = head.report == report;
        if (ours && head.kind == NOTE_STATE) {
            census_add(census, &incoming.state);
        } else if (ours && head.kind == NOTE_STATES_END) {
            census->answered[head.from] = true;
            census->left_out += (int)head.value;
        } else if (ours && head.kind == NOTE_COUNTS && head.value == (uint32_t)census->collective_count) {
            census_add_counts(census, head.from, incoming.queries);
        } else {
            answer();
            continue;
        }
        awaited -= head.kind != NOTE_STATE;
        end = end_of_silence(spare);
    }
}

/* A full queue is most likely that of a stopped rank, for which the others must not wait. Such ranks are
 * tried once more after this rank's own snapshot. Returns how many have been asked. */
static int ask_for_states(Census *census, uint32_t report)
{
    int asked = 0, full[FULL_QUEUES_MAX], full_count = 0;
    for (int rank = 0; rank < census->size; rank++) {
        const NoteFate fate =
            rank == launcher_job.rank ? NOTE_UNREACHABLE : send_note(rank, NOTE_ASK_STATES, report, 0, 0);
        asked += fate == NOTE_SENT;
        if (fate == NOTE_NO_ROOM && full_count < FULL_QUEUES_MAX)
            full[full_count++] = rank;
    }
    give_states(launcher_job.rank, report, census);
    census->answered[launcher_job.rank] = true;
    for (int i = 0; i < full_count; i++)
        asked += send_note(full[i], NOTE_ASK_STATES, report, 0, 0) == NOTE_SENT;
    return asked;
}

/* Only those that seem absent from a collective are asked. */
static void ask_for_counts(Census *census, uint32_t report)
{
    const int count = census_find_collectives(census, outgoing.queries);
    int awaited = 0;
    for (int rank = 0; rank < census->size; rank++) {
        bool absent = false;
        for (int i = 0; i < count; i++)
            absent |= census->collectives[i].absent[rank];
        if (absent && rank != launcher_job.rank)
            awaited +=
                send_note(rank, NOTE_ASK_COUNTS, report, (uint32_t)count, PATIENCE_SECONDS) == NOTE_SENT;
    }
    answer_queries(outgoing.queries, (uint32_t)count);
    census_add_counts(census, launcher_job.rank, outgoing.queries);
    gather(census, report, awaited, 1);
}

static void collect(Reason reason)
{
    static const char *const causes[REASONS] = {"after a long wait (STRAND_HANG_TIMEOUT)",
                                                "as a signal asked", "at the job's time limit"};
    static uint32_t report;
    Census *census = census_new(launcher_job.size);
    if (!census)
        return;
    report++;
    const int awaited = ask_for_states(census, report);
    gather(census, report, awaited, 2);
    ask_for_counts(census, report);
    if (notes_are_open())
        report_print(census, causes[reason]);
    census_free(census);
    if (notes_are_open() && (reason == REASON_TIME_LIMIT || time_limit_left(deadline) == 0) &&
        !launcher_tell_reported())
        runtime_abort(TIME_LIMIT_STATUS, TIME_LIMIT_VERDICT);
}

static bool is_wish_of_another(void)
{
    return incoming.head.kind == NOTE_WISH && incoming.head.from != launcher_job.rank;
}

/* Returns whether a collector has asked in time. A wish from a higher rank shows that it has given up on all
 * below this one. */
static bool await_collector(void)
{
    const uint64_t end = clock_nanoseconds() + 1000ULL * PATIENCE_SECONDS * MILLISECOND;
    while (receive_until(end) && !is_wish_of_another()) {
        answer();
        if (incoming.head.kind == NOTE_ASK_STATES)
            return true;
    }
    return false;
}

static void wish(Reason reason)
{
    incoming.head.kind = NOTE_NOTHING;
    for (int rank = 0; rank < launcher_job.rank && !is_wish_of_another(); rank++)
        if (send_note(rank, NOTE_WISH, 0, reason, 0) != NOTE_UNREACHABLE && await_collector())
            return;
    if (notes_are_open())
        collect(reason);
}

static void on_signal(int number)
{
    const int saved = errno;
    if (getpid() == owner) {
        note_wish(REASON_SIGNAL);
    } else if (number == SIGUSR1) {
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = saved;
}

static void *run(UNUSED void *argument)
{
    for (bool timed = deadline; notes_are_open();) {
        const int left = timed ? time_limit_left(deadline) : -1;
        if (left == 0) {
            timed = false;
            wish(REASON_TIME_LIMIT);
        } else if (!note_receive(&incoming, left)) {
            continue;
        } else if (incoming.head.kind != NOTE_WISH || incoming.head.value >= REASONS) {
            answer();
        } else if (is_wish_of_another()) {
            collect((Reason)incoming.head.value);
        } else if (incoming.head.sent_at > covered_until) {
            wish((Reason)incoming.head.value);
        }
    }
    return NULL;
}

static void on_overdue(void)
{
    note_wish(REASON_WAIT);
}

static void take_if_default(int number)
{
    struct sigaction old;
    if (sigaction(number, NULL, &old) == 0 && old.sa_handler == SIG_DFL)
        sigaction(number, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
}

/* Our mpiexec sends SIGUSR1 only to a rank that takes it. Other launchers send it to all. */
void reporter_prepare(void)
{
    owner = getpid();
    deadline = time_limit_deadline();
    notes_prepare();
    snapshots_start(on_overdue);
    take_if_default(SIGURG);
    if (launcher_is_foreign())
        take_if_default(SIGUSR1);
}

/* A second thread makes the C library take locks, so a program that has no launcher gets it only on
 * request. */
void reporter_start(void)
{
    if (strcmp(launcher_job.name, "none") == 0 && !setting_hang_timeout && !deadline)
        return;
    int error = notes_open();
    if (!error && (error = thread_start(&thread, THREAD_PREFIX "reporter", run, STACK_BYTES)))
        notes_close();
    running = !error;
    if (error && setting_hang_timeout)
        say("Strand: rank %d can give no hang report: %s\n", launcher_job.rank, ulimit_strerror(error));
}

void reporter_stop(void)
{
    if (running && notes_close())
        pthread_join(thread, NULL);
    running = false;
}
