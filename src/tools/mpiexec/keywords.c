#include "src/tools/mpiexec/keywords.h"

#include "src/launcher/wire.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int keyword_find(const char *word, const char *const *names, size_t count)
{
    const size_t length = strlen(word);
    int begun = -1;
    bool several = false;
    for (int i = 0; i < (int)count && length > 0; i++) {
        for (const char *name = names[i]; name && *name; name += strspn(name, " ")) {
            const size_t whole = strcspn(name, " ");
            if (length <= whole && strncasecmp(word, name, length) == 0) {
                if (length == whole)
                    return i;
                several |= begun >= 0 && begun != i;
                begun = i;
            }
            name += whole;
        }
    }
    return several ? -1 : begun;
}

int keyword_choose(const char *what, const char *word, const char *const *names, size_t count)
{
    const int found = keyword_find(word, names, count);
    if (found >= 0)
        return found;
    char choices[512] = "";
    for (size_t i = 0, used = 0; i < count && used < sizeof choices; i++) {
        const char *before = used == 0 ? "" : i + 1 < count ? ", " : " or ";
        if (names[i])
            used += (size_t)snprintf(choices + used, sizeof choices - used, "%s%.*s", before,
                                     (int)strcspn(names[i], " "), names[i]);
    }
    give_up(STATUS_USAGE, "%s is '%.200s'; it must be %s", what, word, choices);
}

int number_for(const char *what, const char *text, int least)
{
    int number;
    Words pieces = pieces_of(text, ""); /* `wc -l` pads its numbers on some systems */
    if (pieces.count == 0 || !pmi_number(pieces.items[0], least, INT_MAX, &number))
        give_up(STATUS_USAGE, "%s is '%s'; it must be a whole number from %d to %d", what, text, least,
                INT_MAX);
    words_free(&pieces);
    return number;
}

Words pieces_of(const char *text, const char *separators)
{
    Words pieces = {0};
    char *copy = must_have(strdup(text)), *rest = copy;
    for (char *piece; (piece = strsep(&rest, separators));) {
        for (size_t end = strlen(piece); end > 0 && isspace((unsigned char)piece[end - 1]);)
            piece[--end] = '\0';
        while (isspace((unsigned char)*piece))
            piece++;
        if (*piece)
            words_add(&pieces, piece);
    }
    free(copy);
    return pieces;
}

const char *cut_value(char *text, char separator)
{
    char *found = strchr(text, separator);
    if (!found)
        return "";
    *found = '\0';
    return found + 1;
}
