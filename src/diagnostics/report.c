/* Like threads are grouped, more and more loosely until the report fits on a screen. */
#include "src/diagnostics/report.h"

#include "endpoints/base/say.h"
#include "src/core/settings.h"
#include "src/core/text.h"
#include "src/diagnostics/cycles.h"
#include "src/diagnostics/likeness.h"
#include "src/launcher/launcher.h"

#include <stdlib.h>
#include <string.h>

/* A job of a few ranks gets more lines: its threads are seldom alike, and each says much. */
enum { SCREEN_LINES = 24, FEW_RANKS = 4, FEW_RANKS_LINES = 60, CLOSING_LINES = 5 };
enum { LOOSE_TEXT_LINES = 3, RANGES_SHOWN = 8, CYCLE_RANKS_SHOWN = 5, REPORT_BYTES = 1 << 15 };

typedef struct {
    const ThreadState **states; /* in the order of their ranks */
    int count;
} Group;

typedef struct {
    const Census *census;
    Leeway leeway;
    const ThreadState **order; /* room for every state */
    Group *groups;
    int group_count;
    bool *set; /* of ranks, for the line that is being written */
    char text[REPORT_BYTES];
} Report;

#define SAY(report, ...) text_append((report)->text, sizeof(report)->text, __VA_ARGS__)

static int count_lines(const char *text)
{
    int lines = 0;
    for (; (text = strchr(text, '\n')); text++)
        lines++;
    return lines;
}

static int set_size(const Report *report)
{
    int count = 0;
    for (int rank = 0; rank < report->census->size; rank++)
        count += report->set[rank];
    return count;
}

static int set_next(const Report *report, int rank)
{
    while (rank < report->census->size && !report->set[rank])
        rank++;
    return rank;
}

/* "rank 3" or "ranks 0-2,5,7,...,63". Empties the set, and returns how many it had. */
static int say_set(Report *report)
{
    const int size = report->census->size, count = set_size(report);
    SAY(report, "rank%s ", count == 1 ? "" : "s");
    int first = set_next(report, 0);
    for (int ranges = 0; first < size && ranges < RANGES_SHOWN; ranges++) {
        const int stride = set_next(report, first + 1) - first;
        int last = first;
        while (last + stride < size && set_next(report, last + 1) == last + stride)
            last += stride;
        SAY(report, "%s%d", ranges ? "," : "", first);
        if (stride == 1 && last > first)
            SAY(report, "-%d", last);
        else if (last - first >= 4 * stride)
            SAY(report, ",%d,...,%d", first + stride, last);
        else
            last = first;
        first = set_next(report, last + 1);
    }
    if (first < size)
        SAY(report, " and more (%d in all)", count);
    memset(report->set, false, (size_t)size);
    return count;
}

static int compare_states(const void *a, const void *b, void *leeway)
{
    const ThreadState *one = *(const ThreadState *const *)a, *other = *(const ThreadState *const *)b;
    const int order = states_compare(one, other, *(Leeway *)leeway);
    return order ? order : (one > other) - (one < other);
}

/* Those in MPI come first. */
static int compare_groups(const void *a, const void *b)
{
    const ThreadState *one = ((const Group *)a)->states[0], *other = ((const Group *)b)->states[0];
    const int order = (one->activity == THREAD_ELSEWHERE) - (other->activity == THREAD_ELSEWHERE);
    return order ? order : (one > other) - (one < other);
}

/* Two that differ are easier to read apart, as long as there is room. */
static void form_groups(Report *report)
{
    const int count = report->census->count;
    const ThreadState **order = report->order;
    for (int i = 0; i < count; i++)
        order[i] = &report->census->states[i];
    Leeway leeway = report->leeway == DIFFER_NOT ? DIFFER_IN_RANKS : report->leeway;
    qsort_r(order, (size_t)count, sizeof(const ThreadState *), compare_states, &leeway);
    report->group_count = 0;
    for (int first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && states_compare(order[first], order[end], leeway) == 0;)
            end++;
        if (end == first + 2 && states_compare(order[first], order[first + 1], report->leeway) != 0)
            end--;
        report->groups[report->group_count++] = (Group){order + first, end - first};
    }
    qsort(report->groups, (size_t)report->group_count, sizeof *report->groups, compare_groups);
}

static void say_who(Report *report, const Group *group)
{
    int threads = 0;
    for (int i = 0; i < group->count; i++) {
        const ThreadState *state = group->states[i];
        report->set[state->rank] = true;
        if (i == 0 || state->rank != group->states[i - 1]->rank ||
            state->place.thread != group->states[i - 1]->place.thread)
            threads += state->threads;
    }
    SAY(report, "  ");
    if (threads > say_set(report))
        SAY(report, ", %d threads", threads);
    else if (threads == 1)
        SAY(report, ", thread %d", group->states[0]->place.thread);
    SAY(report, ": ");
}

/* A loop of tests is timed from its start only while STRAND_HANG_TIMEOUT is set. */
static void say_where(Report *report, const Group *group)
{
    const ThreadState *first = group->states[0];
    const Place *place = &first->place;
    uint64_t waited = 0;
    bool one_line = true;
    for (int i = 0; i < group->count; i++) {
        waited = size_max(waited, group->states[i]->waited);
        one_line &= strcmp(group->states[i]->place.line, place->line) == 0;
    }
    const bool tests = first->activity == THREAD_TESTS;
    if (first->activity == THREAD_ELSEWHERE && !place->in_mpi)
        SAY(report, "outside MPI%s%s", place->call[0] ? ", in " : "", place->call);
    else if (waited < STEADY_NANOSECONDS)
        SAY(report, "in %s", place->call);
    else if (tests && !setting_hang_timeout)
        SAY(report, "waiting in a loop of %s", place->call);
    else
        SAY(report, "waiting for %.1f s in %s%s", (double)waited / 1e9, tests ? "a loop of " : "",
            place->call);
    if (place->line[0])
        SAY(report, " %s %s", one_line ? "at" : "near", place->line);
    SAY(report, "\n");
    if (place->callers[0] && (report->leeway < DIFFER_IN_TEXT || first->activity == THREAD_ELSEWHERE))
        SAY(report, "    called from %s\n", place->callers);
}

static void say_awaited(Report *report, const Group *group)
{
    bool alike = true;
    for (int i = 1; i < group->count; i++)
        alike &= states_compare(group->states[0], group->states[i], DIFFER_IN_NUMBERS) == 0;
    char text[2 * AWAITED_TEXT_BYTES], *rest;
    states_common_text(group->states, alike ? group->count : 1, report->census->size, text, sizeof text);
    if (!alike)
        SAY(report, "    they differ; rank %d has:\n", group->states[0]->rank);
    int lines = 0;
    for (const char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const bool last = report->leeway == DIFFER_IN_TEXT && ++lines == LOOSE_TEXT_LINES && *rest;
        SAY(report, "    %s%s\n", line, last ? " ..." : "");
        if (last)
            break;
    }
}

static void say_collectives(Report *report, const Group *group)
{
    const Census *census = report->census;
    bool said[QUERIES_MAX] = {false};
    for (int i = 0; i < group->count; i++) {
        const StuckCollective *stuck = census_collective_of(census, group->states[i]);
        if (!stuck || said[stuck - census->collectives])
            continue;
        said[stuck - census->collectives] = true;
        for (int rank = 0; rank < census->size; rank++)
            report->set[rank] |= stuck->absent[rank];
    }
    if (set_size(report)) {
        SAY(report, "    ");
        const bool one = say_set(report) == 1;
        SAY(report, " %s not entered it\n", one ? "has" : "have");
    }
}

/* Returns whether all groups fit in `lines`. Those outside MPI may be what the others wait for, so a third of
 * the lines is kept for them. */
static bool say_groups(Report *report, int lines)
{
    int left_out = 0;
    const bool any_outside = report->group_count &&
                             report->groups[report->group_count - 1].states[0]->activity == THREAD_ELSEWHERE;
    for (Group *group = report->groups; group < report->groups + report->group_count; group++) {
        const bool keeps_room =
            any_outside && report->leeway == DIFFER_IN_TEXT && group->states[0]->activity != THREAD_ELSEWHERE;
        const int limit = keeps_room ? lines - lines / 3 : lines;
        char *start = report->text + strlen(report->text);
        const bool room = count_lines(report->text) < limit;
        if (room) {
            say_who(report, group);
            say_where(report, group);
            say_awaited(report, group);
            say_collectives(report, group);
        }
        if (room && count_lines(report->text) <= limit) {
            group->count = 0;
        } else {
            *start = '\0';
            left_out++;
        }
    }
    if (!left_out)
        return true;
    for (const Group *group = report->groups; group < report->groups + report->group_count; group++)
        for (int i = 0; i < group->count; i++)
            report->set[group->states[i]->rank] = true;
    SAY(report, "  %d more place%s, in ", left_out, left_out == 1 ? "" : "s");
    say_set(report);
    SAY(report, "\n");
    return false;
}

static void say_cycle(Report *report)
{
    int length = 0;
    const ThreadState **cycle = report->order;
    const int found = cycles_find(report->census, cycle, &length);
    if (!found)
        return;
    bool tests = false; /* between which a thread may do what the next waits for */
    for (int i = 0; i < length; i++)
        tests |= cycle[i]->activity == THREAD_TESTS;
    SAY(report, "  %sa cycle of waits", tests ? "perhaps " : "");
    if (found > 1)
        SAY(report, " (one of %d)", found);
    if (length > CYCLE_RANKS_SHOWN)
        SAY(report, " through %d ranks", length);
    SAY(report, ":");
    for (int i = 0; i < length; i++) {
        if (length <= CYCLE_RANKS_SHOWN || i < 2 || i == length - 1)
            SAY(report, " rank %d in %s ->", cycle[i]->rank, cycle[i]->place.call);
        else if (i == 2)
            SAY(report, " ... ->");
    }
    SAY(report, " rank %d\n", cycle[0]->rank);
}

static void say_findings(Report *report)
{
    const Census *census = report->census;
    if (census->left_out)
        SAY(report, "  %d more threads are left out\n", census->left_out);
    for (int rank = 0; rank < census->size; rank++)
        report->set[rank] = !census->answered[rank];
    if (set_size(report)) {
        SAY(report, "  ");
        say_set(report);
        SAY(report, ": no answer (before MPI_Init, after MPI_Finalize, stopped or out of reach)\n");
    }
    for (int i = 0; i < census->collective_count; i++) {
        if (census->collectives[i].mismatch[0]) {
            SAY(report, "  the collectives do not match: %s\n", census->collectives[i].mismatch);
            break;
        }
    }
    say_cycle(report);
}

void report_print(const Census *census, const char *cause)
{
    Report *report = calloc(1, sizeof *report);
    const ThreadState **order = calloc((size_t)census->count + 1, sizeof(const ThreadState *));
    Group *groups = calloc((size_t)census->count + 1, sizeof *groups);
    bool *set = calloc((size_t)census->size, sizeof *set);
    if (report && order && groups && set) {
        *report = (Report){.census = census, .order = order, .groups = groups, .set = set};
        const int lines = (census->size <= FEW_RANKS ? FEW_RANKS_LINES : SCREEN_LINES) - CLOSING_LINES;
        for (bool fits = false; !fits && report->leeway <= DIFFER_IN_TEXT; report->leeway++) {
            report->text[0] = '\0';
            SAY(report, "Strand: hang report of %s%d rank%s, %s\n",
                launcher_job.parent_port[0] ? "a spawned job of " : "", census->size,
                census->size == 1 ? "" : "s", cause);
            form_groups(report);
            fits = say_groups(report, lines);
        }
        say_findings(report);
        say_text(report->text);
    }
    free(set);
    free(groups);
    free(order);
    free(report);
}
