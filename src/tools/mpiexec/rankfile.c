#include "src/tools/mpiexec/rankfile.h"

#include "src/tools/mpiexec/keywords.h"
#include "src/tools/mpiexec/lines.h"
#include "src/tools/mpiexec/options.h"

#include <stdlib.h>
#include <string.h>

static RankLine *ranks; /* with room for one on each line of the file */
static int room, size;

static void take_line(char *line, const char *where)
{
    cut_value(line, '#');
    Words words = pieces_of(line, " \t=");
    if (words.count == 0)
        return;
    if (words.count != 5 || strcasecmp(words.items[0], "rank") != 0 ||
        (strcasecmp(words.items[3], "slot") != 0 && strcasecmp(words.items[3], "slots") != 0))
        give_up(STATUS_USAGE, "%s: a line must be like 'rank 0=HOST slot=0-3'", where);
    char *what = text_format("%s: the rank", where);
    const int rank = number_for(what, words.items[1], 0);
    if (rank >= room)
        give_up(STATUS_USAGE, "%s is %d, but there are no lines for all those before it", what, rank);
    if (ranks[rank].host)
        give_up(STATUS_USAGE, "%s: rank %d already has a line", where, rank);
    replace_text(&ranks[rank].host, words.items[2]);
    replace_text(&ranks[rank].cores, words.items[4]);
    size = rank < size ? size : rank + 1;
    free(what);
    words_free(&words);
}

int rankfile_size(void)
{
    const char *path = options.policy.mapping.source;
    if (ranks)
        return size;
    if (!path)
        give_up(STATUS_USAGE, "--map-by rankfile needs a file, as in rankfile:file=ranks.txt");
    Words lines = lines_of_carried_file(path, "rank file");
    room = (int)lines.count;
    ranks = must_have(calloc(lines.count + 1, sizeof *ranks));
    for (size_t i = 0; i < lines.count; i++) {
        char *where = text_format("%s, line %zu", path, i + 1);
        take_line(lines.items[i], where);
        free(where);
    }
    words_free(&lines);
    if (size == 0)
        give_up(STATUS_USAGE, "the rank file '%s' names no rank", path);
    return size;
}

const RankLine *rankfile_line(int rank)
{
    if (rank >= rankfile_size() || !ranks[rank].host)
        give_up(STATUS_USAGE, "the rank file '%s' has no line for rank %d", options.policy.mapping.source,
                rank);
    return &ranks[rank];
}
