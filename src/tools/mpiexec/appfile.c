#include "src/tools/mpiexec/appfile.h"

#include "src/tools/mpiexec/lines.h"

#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\v\f"

static bool is_continuation(const char *text)
{
    return *text == '\\' && !text[1 + strspn(text + 1, BLANKS)];
}

/* Returns what follows the word, or NULL if a quote is left open. */
static const char *take_word(Words *words, const char *text)
{
    char *word = must_have(calloc(1, strlen(text) + 1)), quote = '\0';
    for (char *end = word; *text && (quote || !(strchr(BLANKS, *text) || is_continuation(text))); text++) {
        if (*text == quote)
            quote = '\0';
        else if (!quote && (*text == '"' || *text == '\''))
            quote = *text;
        else
            *end++ = *text;
    }
    words_add(words, word);
    free(word);
    return quote ? NULL : text;
}

Words appfile_words(const char *path)
{
    Words lines = lines_of_carried_file(path, "file of programs"), words = {0};
    for (size_t i = 0, ended = 0; i < lines.count; i++) {
        const char *text = lines.items[i];
        while (*(text += strspn(text, BLANKS)) && *text != '#' && !is_continuation(text))
            if (!(text = take_word(&words, text)))
                give_up(STATUS_USAGE, "%s, line %zu: a quote is not closed", path, i + 1);
        if (words.count > ended && !is_continuation(text)) {
            words_add(&words, LINE_END);
            ended = words.count;
        }
    }
    words_free(&lines);
    if (words.count == 0)
        give_up(STATUS_USAGE, "the file '%s' names no program", path);
    return words;
}
