/* Orders are fields with commas between them, cut into arguments that each start with '+'. */
#include "src/tools/mpiexec/orders.h"

#include "src/launcher/wire.h"
#include "src/tools/mpiexec/plan.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ARGUMENT_BYTES = 1 << 15 }; /* Linux takes 128 KiB in one */

static void write_words(FILE *stream, const Words *words)
{
    fprintf(stream, ",%zu", words->count);
    for (size_t i = 0; i < words->count; i++) {
        fputc(',', stream);
        for (const unsigned char *byte = (const unsigned char *)words->items[i]; *byte; byte++)
            fprintf(stream, isalnum(*byte) || strchr("-./_", *byte) ? "%c" : "%%%02x", *byte);
    }
}

void orders_write(const Orders *orders, Words *arguments)
{
    char *text = NULL;
    size_t length;
    FILE *stream = must_have(open_memstream(&text, &length));
    const Layout *layout = &orders->layout;
    fprintf(stream, "%s,%d,%d,%d", orders->rank_variable, layout->size, orders->universe_size, layout->count);
    for (const Block *block = layout->blocks; block < layout->blocks + layout->count; block++)
        fprintf(stream, ",%d,%d,%d", block->first, block->hosts, block->ranks);
    fprintf(stream, ",%d", orders->programs);
    for (int i = 0; i < orders->programs; i++)
        fprintf(stream, ",%d", orders->counts[i]);
    write_words(stream, &orders->files);
    write_words(stream, &orders->command);
    fclose(stream);

    words_add(arguments, ORDERS_OPTION);
    for (size_t done = 0; done < length; done += ARGUMENT_BYTES) {
        char *argument = text_format("+%.*s", ARGUMENT_BYTES, text + done);
        words_add(arguments, argument);
        free(argument);
    }
    free(text);
}

static _Noreturn void refuse(void)
{
    give_up(STATUS_USAGE, ORDERS_OPTION " is for mpiexec's own use, and every host needs the same Strand");
}

static int read_number(char **fields, int least, int most)
{
    int number;
    if (!pmi_number(strsep(fields, ","), least, most, &number))
        refuse();
    return number;
}

static void read_blocks(char **fields, Layout *layout)
{
    layout->count = read_number(fields, 1, layout->size);
    layout->blocks = must_have(calloc(layout->count, sizeof *layout->blocks));
    for (Block *block = layout->blocks; block < layout->blocks + layout->count; block++) {
        block->first = read_number(fields, 0, layout->size - 1);
        block->hosts = read_number(fields, 1, layout->size - block->first);
        block->ranks = read_number(fields, 1, layout->size);
    }
}

Orders orders_read(char **arguments)
{
    static char *text; /* which rank_variable points into */
    size_t length;
    FILE *stream = must_have(open_memstream(&text, &length));
    for (; *arguments && **arguments == '+'; arguments++)
        fputs(*arguments + 1, stream);
    fclose(stream);

    char *fields = must_have(text);
    Orders orders = {.rank_variable = strsep(&fields, ",")};
    orders.layout.size = read_number(&fields, 1, INT_MAX);
    orders.universe_size = read_number(&fields, 1, INT_MAX);
    read_blocks(&fields, &orders.layout);
    orders.programs = read_number(&fields, 1, orders.layout.size);
    orders.counts = must_have(calloc(orders.programs, sizeof *orders.counts));
    int left = orders.layout.size;
    for (int i = 0; i < orders.programs; i++)
        left -= orders.counts[i] = read_number(&fields, 1, left);
    if (!words_decode(&fields, 0, &orders.files) || !words_decode(&fields, 1, &orders.command) || fields ||
        *arguments || left > 0)
        refuse();
    return orders;
}
