#include "src/core/awaited.h"

#include "src/core/runtime.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(Awaited *awaited, const char *format, va_list arguments)
{
    const size_t used = strlen(awaited->text);
    vsnprintf(awaited->text + used, sizeof awaited->text - used, format, arguments);
}

void awaited_append(Awaited *awaited, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append(awaited, format, arguments);
    va_end(arguments);
}

void awaited_begin(Awaited *awaited, const char *format, ...)
{
    if (awaited->things++)
        awaited_append(awaited, "\n");
    va_list arguments;
    va_start(arguments, format);
    append(awaited, format, arguments);
    va_end(arguments);
}

void awaited_add_needed(Awaited *awaited, int peer)
{
    if (peer < runtime_size() && awaited->needed_count < AWAITED_NEEDED_MAX)
        awaited->needed[awaited->needed_count++] = peer;
}

void awaited_add_member(Awaited *awaited, int peer)
{
    AwaitedCollective *collective = &awaited->collective;
    if (peer >= runtime_size())
        return;
    RankRun *last = collective->run_count ? &collective->members[collective->run_count - 1] : NULL;
    if (last && last->count == 1)
        last->stride = peer - last->first;
    if (last && peer == last->first + last->count * last->stride)
        last->count++;
    else if (collective->run_count < AWAITED_RUNS_MAX)
        collective->members[collective->run_count++] = (RankRun){peer, 1, 1};
}
