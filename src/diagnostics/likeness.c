#include "src/diagnostics/likeness.h"

#include "src/core/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { VALUES_LISTED = 8 };

/* The length of the word at `at`, if it is a number, or else 0. */
static size_t number_length(const char *text, const char *at)
{
    if (at == text || at[-1] != ' ' || !isdigit((unsigned char)*at))
        return 0;
    char *end;
    strtoull(at, &end, 0);
    return isalnum((unsigned char)*end) ? 0 : (size_t)(end - at);
}

static bool names_a_rank(const char *text, const char *at)
{
    return at - text >= 5 && strncmp(at - 5, "rank ", 5) == 0;
}

static int compare_texts(const char *one, const char *other, Leeway leeway)
{
    for (const char *a = one, *b = other;; a++, b++) {
        const bool may_differ =
            leeway == DIFFER_IN_NUMBERS || (leeway == DIFFER_IN_RANKS && names_a_rank(one, a));
        const size_t skip_a = may_differ ? number_length(one, a) : 0,
                     skip_b = may_differ ? number_length(other, b) : 0;
        if (!skip_a != !skip_b)
            return skip_a ? -1 : 1;
        a += skip_a;
        b += skip_b;
        if (*a != *b || !*a)
            return *a - *b;
    }
}

/* Threads that compute are seldom at the same line, so they are alike within a function. */
static int compare_places(const Place *a, const Place *b)
{
    const int order = strcmp(a->call, b->call);
    if (order || !a->call[0])
        return order ? order : strcmp(strchrnul(a->line, '('), strchrnul(b->line, '('));
    return strcmp(a->line, b->line) ? strcmp(a->line, b->line) : strcmp(a->callers, b->callers);
}

int states_compare(const ThreadState *a, const ThreadState *b, Leeway leeway)
{
    const int order = a->activity != b->activity ? (int)a->activity - (int)b->activity
                                                 : compare_places(&a->place, &b->place);
    return order || leeway == DIFFER_IN_TEXT ? order
                                             : compare_texts(a->awaited.text, b->awaited.text, leeway);
}

/* The value of a text's number of that index. */
static uint64_t value_at(const ThreadState *state, int index)
{
    const char *text = state->awaited.text;
    for (const char *at = text; *at; at++)
        if (number_length(text, at) && index-- == 0)
            return strtoull(at, NULL, 0);
    return 0;
}

static int64_t distance(const ThreadState *state, uint64_t rank, int job_size)
{
    const int64_t ahead = (int64_t)((rank + (uint64_t)(job_size - state->rank)) % (uint64_t)job_size);
    return ahead > job_size / 2 ? ahead - job_size : ahead;
}

static void append_values(const ThreadState *const *states, int count, int index, bool rank, int job_size,
                          char *text, size_t size)
{
    const uint64_t first = value_at(states[0], index);
    const int64_t offset = distance(states[0], first, job_size);
    uint64_t least = first, most = first, second = first;
    bool two = true, relative = rank;
    for (int i = 1; i < count; i++) {
        const uint64_t value = value_at(states[i], index);
        second = second == first ? value : second;
        two &= value == first || value == second;
        relative &= distance(states[i], value, job_size) == offset;
        least = size_min(least, value);
        most = size_max(most, value);
    }
    if (relative && !offset) {
        text_append(text, size, "{own}");
    } else if (relative) {
        text_append(text, size, "{own %c %lld}", offset < 0 ? '-' : '+', llabs(offset));
    } else if (count <= VALUES_LISTED) {
        for (int i = 0; i < count; i++)
            text_append(text, size, "%c%llu", i ? ',' : '{', (unsigned long long)value_at(states[i], index));
        text_append(text, size, "}");
    } else {
        text_append(text, size, "{%llu %s %llu}", (unsigned long long)least, two ? "or" : "to",
                    (unsigned long long)most);
    }
}

void states_common_text(const ThreadState *const *states, int count, int job_size, char *text, size_t size)
{
    const char *model = states[0]->awaited.text;
    text[0] = '\0';
    int index = 0;
    for (const char *at = model; *at;) {
        const size_t length = number_length(model, at);
        bool same = true;
        for (int i = 1; length && same && i < count; i++)
            same = value_at(states[i], index) == value_at(states[0], index);
        if (same)
            text_append(text, size, "%.*s", length ? (int)length : 1, at);
        else if (at[1] == 'x')
            text_append(text, size, "{various}");
        else
            append_values(states, count, index, names_a_rank(model, at), job_size, text, size);
        index += length > 0;
        at += length ? length : 1;
    }
}
