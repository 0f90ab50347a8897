/* The info keys of windows. A value that makes no sense leaves its hint as it was. Any thread may enter. */
#include "src/rma/window.h"

#include "src/environment/environment.h"

#include <stdio.h>

static const char *const orderings[] = {"rar", "raw", "war", "waw"};
enum { ORDERINGS_ALL = (1 << COUNT_OF(orderings)) - 1 };

static void read_flag(const Info *info, const char *key, _Atomic bool *flag)
{
    bool value;
    if (info_get_bool(info, key, &value))
        *flag = value;
}

static void read_ordering(const Info *info, WindowHints *hints)
{
    char text[MPI_MAX_INFO_VAL + 1];
    if (!info_get(info, "accumulate_ordering", text, sizeof text))
        return;
    unsigned bits = 0;
    for (char *rest = text_is(text, "none") ? NULL : text; rest;) {
        const char *word = strsep(&rest, ",");
        unsigned i = 0;
        while (i < COUNT_OF(orderings) && !text_is(word, orderings[i]))
            i++;
        if (i == COUNT_OF(orderings))
            return;
        bits |= 1U << i;
    }
    hints->ordering = bits;
}

void window_hints_read(WindowHints *hints, const Info *info, bool creating)
{
    if (creating) {
        int64_t granularity, alignment;
        hints->ordering = ORDERINGS_ALL;
        hints->shared_memory = true;
        info_get_bool(info, "alloc_shm", &hints->shared_memory);
        info_get_bool(info, "alloc_shared_noncontig", &hints->noncontiguous);
        if (info_get_number(info, "mpi_accumulate_granularity", &granularity) && granularity >= 0)
            hints->granularity = granularity;
        if (info_get_number(info, "mpi_minimum_memory_alignment", &alignment) && alignment > 0 &&
            !(alignment & (alignment - 1)))
            hints->alignment = alignment;
    }
    int choice;
    if (info_get_choice(info, "accumulate_ops", "same_op_no_op|same_op", &choice))
        hints->same_op = choice;
    read_flag(info, "no_locks", &hints->no_locks);
    read_flag(info, "same_size", &hints->same_size);
    read_flag(info, "same_disp_unit", &hints->same_disp_unit);
    read_ordering(info, hints);
}

static void put_ordering(Info *info, unsigned bits)
{
    char text[sizeof "rar,raw,war,waw"] = "none";
    size_t length = 0;
    for (unsigned i = 0; i < COUNT_OF(orderings); i++)
        if (bits >> i & 1)
            length += (size_t)snprintf(text + length, sizeof text - length, "%s%s", length ? "," : "",
                                       orderings[i]);
    info_put(info, "accumulate_ordering", text);
}

int PMPI_Win_set_info(MPI_Win win, MPI_Info info)
{
    Win *found;
    Info *hints;
    int error = window_check(win, &found);
    if (!error)
        error = info_check(info, &hints);
    if (!error)
        window_hints_read(&found->hints, hints, false);
    return window_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Win_set_info);

int PMPI_Win_get_info(MPI_Win win, MPI_Info *info_used)
{
    Win *found;
    const int error = window_check(win, &found);
    if (error || !info_used)
        return window_raise(found, error ? error : error_null("info_used"), __func__);
    const WindowHints *hints = &found->hints;
    Info *info = info_new();
    info_put_bool(info, "no_locks", hints->no_locks);
    put_ordering(info, hints->ordering);
    info_put(info, "accumulate_ops", hints->same_op ? "same_op" : "same_op_no_op");
    info_put_number(info, "mpi_accumulate_granularity", hints->granularity);
    info_put_bool(info, "same_size", hints->same_size);
    info_put_bool(info, "same_disp_unit", hints->same_disp_unit);
    info_put_bool(info, "alloc_shared_noncontig", hints->noncontiguous);
    info_put_bool(info, "alloc_shm", found->mapped);
    if (hints->alignment && window_allocates(found))
        info_put_number(info, "mpi_minimum_memory_alignment", hints->alignment);
    environment_put_memory_kinds(info);
    return window_raise(found, info_finish(info, info_used), __func__);
}
MPI_ALIAS(MPI_Win_get_info);
