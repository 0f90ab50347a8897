/* Comparing pasts, and keeping and reporting what is found. */
#include "src/coll/mismatch.h"

#include "endpoints/base/memory.h"
#include "src/coll/question.h"

#include <stdio.h>
#include <unistd.h>

enum { WHO_BYTES = 40 };

typedef struct {
    char a[WHO_BYTES], b[WHO_BYTES];
} Who;

static Who name_ranks(const Past *a, const Past *b, unsigned flags)
{
    Who who;
    snprintf(who.a, sizeof who.a, "rank %d", a->rank);
    snprintf(who.b, sizeof who.b, "rank %d%s", b->rank, flags & BETWEEN_GROUPS ? " of the other group" : "");
    return who;
}

static void name_call(const Past *past, FormKind form, uint64_t number, char name[SIGNATURE_NAME_BYTES])
{
    const Signature signature = past_find(past, number)->signature;
    if (signature_variant(signature) == VARIANT_INTERNAL && number == past->entered && past->call[0])
        snprintf(name, SIGNATURE_NAME_BYTES, "%s", past->call);
    else
        signature_name_function(signature, form, name);
}

static void set_calls(Finding *finding, const Who *who, const char *call_a, const char *call_b)
{
    finding->error_class = MPI_ERR_NOT_SAME;
    snprintf(finding->text, sizeof finding->text, "%s called %s, but %s called %s", who->a, call_a, who->b,
             call_b);
}

static void describe(const Past *a, const Past *b, FormKind form, unsigned flags, Finding *finding)
{
    const Who who = name_ranks(a, b, flags);
    char call_a[SIGNATURE_NAME_BYTES], call_b[SIGNATURE_NAME_BYTES];
    name_call(a, form, finding->number, call_a);
    name_call(b, form, finding->number, call_b);
    if (strcmp(call_a, call_b) != 0)
        set_calls(finding, &who, call_a, call_b);
    else
        finding->error_class = signatures_contrast(past_find(a, finding->number)->signature, who.a,
                                                   past_find(b, finding->number)->signature, who.b, form,
                                                   finding->text, sizeof finding->text);
}

/* The first collectives in which the signatures differ, and the digests; or UINT64_MAX. */
typedef struct {
    uint64_t signatures, digests;
} FirstDifferences;

static void compare_at(const Past *a, const Past *b, uint64_t number, bool exactly, FirstDifferences *first)
{
    const HistoryRun *in_a = past_find(a, number), *in_b = past_find(b, number);
    if (!in_a || !in_b)
        return;
    if (exactly ? in_a->signature != in_b->signature : !signatures_agree(in_a->signature, in_b->signature))
        first->signatures = size_min(first->signatures, number);
    if (in_a->digest && in_b->digest && in_a->digest != in_b->digest)
        first->digests = size_min(first->digests, number);
}

bool mismatch_compare(const Past *a, const Past *b, FormKind form, unsigned flags, Finding *finding)
{
    FirstDifferences first = {UINT64_MAX, UINT64_MAX};
    for (uint32_t i = 0; i < a->run_count; i++)
        compare_at(a, b, a->runs[i].first, false, &first);
    for (uint32_t i = 0; i < b->run_count; i++)
        compare_at(a, b, b->runs[i].first, false, &first);
    /* A rank that gives MPI_PROC_NULL is in contact with none. */
    compare_at(a, b, a->entered, flags & IN_CONTACT, &first);
    if (first.signatures != UINT64_MAX) {
        *finding = (Finding){.number = first.signatures};
        describe(a, b, form, flags, finding);
    } else if (first.digests != UINT64_MAX) {
        const Who who = name_ranks(a, b, flags);
        *finding = (Finding){.number = first.digests, .error_class = MPI_ERR_NOT_SAME};
        snprintf(finding->text, sizeof finding->text,
                 "%s and %s called different collectives, or gave different roots or operations, some time "
                 "before this one",
                 who.a, who.b);
    }
    return first.signatures != UINT64_MAX || first.digests != UINT64_MAX;
}

bool mismatch_with_constructor(const Past *collecting, const Past *constructing, uint32_t number,
                               unsigned flags, Finding *finding)
{
    const uint64_t next = constructing->entered + 1,
                   first = past_find(collecting, next) ? next : collecting->entered;
    if (collecting->entered < next || !past_find(collecting, first))
        return false;
    const Who who = name_ranks(collecting, constructing, flags);
    *finding = (Finding){.number = first, .creations = number};
    char call[SIGNATURE_NAME_BYTES];
    name_call(collecting, FORM_BLOCKING, first, call);
    set_calls(finding, &who, call, constructing->call);
    return true;
}

void mismatch_of_constructors(const Past *a, const Past *b, uint32_t number, unsigned flags, Finding *finding)
{
    const Who who = name_ranks(a, b, flags);
    *finding = (Finding){.number = size_min(a->entered, b->entered) + 1, .creations = number};
    set_calls(finding, &who, a->call, b->call);
}

void mismatch_record_locked(History *history, FormKind form, const Finding *finding)
{
    if (!history->findings)
        history->findings = memory_lines_or_wait(FORM_KINDS * sizeof(Finding));
    Finding *kept = &history->findings[form];
    const uint64_t creations = kept->creations ? kept->creations : finding->creations;
    if (!kept->number || finding->number < kept->number)
        *kept = *finding;
    else if (finding->stage > kept->stage)
        kept->stage = finding->stage;
    kept->creations = creations;
    history->mismatched = true;
    progress_tidy_soon(); /* for parked collectives */
    progress_wake_all();
}

void mismatch_record(History *history, FormKind form, const Finding *finding)
{
    history_lock(history->context);
    mismatch_record_locked(history, form, finding);
    history_unlock(history->context);
}

NOINLINE bool mismatch_ends_slowly(const History *history, FormKind form, uint64_t number)
{
    history_lock(history->context);
    const uint64_t first = history->findings[form].number;
    history_unlock(history->context);
    return first && first <= number;
}

bool mismatch_ends_constructor(const History *history, uint32_t number)
{
    if (!history_is_mismatched(history))
        return false;
    history_lock(history->context);
    const uint64_t creations = history->findings[FORM_BLOCKING].creations;
    history_unlock(history->context);
    return creations && creations <= number;
}

int mismatch_error(const Finding *finding, const Comm *comm, FormKind form)
{
    static const char *const forms[FORM_KINDS] = {"blocking", "nonblocking", "persistent"};
    char name[MPI_MAX_OBJECT_NAME] = "a communicator that has been freed";
    if (comm)
        comm_describe(comm, name, sizeof name);
    return error_new(finding->error_class, "%s (%s collective number %llu on %s)", finding->text, forms[form],
                     (unsigned long long)finding->number, name);
}

void mismatch_await_turn(const Comm *comm)
{
    enum { TURNS = 64, TURN_MICROSECONDS = 10000 };
    if (errhandler_slot_aborts(&comm->errhandler))
        usleep((unsigned)comm->rank % TURNS * TURN_MICROSECONDS);
}

NOINLINE int mismatch_report(History *history, const Comm *comm, FormKind form)
{
    history_lock(history->context);
    const Finding finding = history->findings[form];
    history->findings[form].stage = FINDING_REPORTED;
    history_unlock(history->context);
    if (finding.stage != FINDING_REPORTED && form == FORM_BLOCKING) /* the others run in continuations */
        mismatch_await_turn(comm);
    if (finding.stage != FINDING_REPORTED)
        question_spread_finding(comm, form, &finding);
    return mismatch_error(&finding, comm, form);
}
