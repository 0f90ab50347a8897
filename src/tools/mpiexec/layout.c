/* Packs the places of ranks into blocks, and unpacks them. */
#include "src/tools/mpiexec/layout.h"

#include "src/tools/mpiexec/options.h"

#include <stdio.h>
#include <stdlib.h>

/* The ranks before the job comes back to a host, if the rest repeats them, and otherwise all. */
static int period_of(const int *hosts, int size)
{
    int period = 1;
    while (period < size && hosts[period] >= hosts[period - 1])
        period++;
    for (int rank = period; rank < size; rank++)
        if (hosts[rank] != hosts[rank - period])
            return size;
    return period;
}

static void add_run(Layout *layout, int host, int ranks)
{
    Block *next = &layout->blocks[layout->count];
    if (layout->count > 0 && next[-1].first + next[-1].hosts == host && next[-1].ranks == ranks)
        next[-1].hosts++;
    else
        layout->blocks[layout->count++] = (Block){host, 1, ranks};
}

int layout_from_places(Layout *layout, const Place *places, int *used)
{
    const int size = places->size;
    int *numbers = must_have(calloc(options.hosts.count, sizeof *numbers)), count = 0;
    int *hosts = must_have(calloc(size, sizeof *hosts));
    for (int rank = 0; rank < size; rank++) {
        const int index = places[rank].host;
        if (places[rank].local_rank == 0) {
            numbers[index] = count;
            used[count++] = index;
        }
        hosts[rank] = numbers[index];
    }
    const int period = period_of(hosts, size);
    *layout = (Layout){.size = size, .blocks = must_have(calloc(period, sizeof *layout->blocks))};
    for (int start = 0, end = 0; start < period; start = end) {
        while (end < period && hosts[end] == hosts[start])
            end++;
        add_run(layout, hosts[start], end - start);
    }
    free(hosts);
    free(numbers);
    return count;
}

int *layout_hosts(const Layout *layout)
{
    int *hosts = must_have(calloc(layout->size, sizeof *hosts));
    for (int rank = 0, i = 0; rank < layout->size; i = (i + 1) % layout->count) {
        const Block *block = &layout->blocks[i];
        for (int taken = 0; taken / block->ranks < block->hosts && rank < layout->size; taken++)
            hosts[rank++] = block->first + taken / block->ranks;
    }
    return hosts;
}

char *layout_mapping(const Layout *layout)
{
    char *text = NULL;
    size_t length;
    FILE *stream = must_have(open_memstream(&text, &length));
    fputs("(vector", stream);
    for (const Block *block = layout->blocks; block < layout->blocks + layout->count; block++)
        fprintf(stream, ",(%d,%d,%d)", block->first, block->hosts, block->ranks);
    fputc(')', stream);
    fclose(stream);
    return must_have(text);
}
