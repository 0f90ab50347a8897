#include "src/core/spelling.h"

#include "locks/compiler.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LETTERS_FOR_A_SLIP = 8 }; /* a name may have one, and another for each so many of its letters */

typedef struct {
    char text[SPELLING_MAX];
    const char *each[SPELLING_MAX / 2]; /* in alphabetical order */
    size_t count, letters;
} Words;

/* The last words of the variables by which environment modules and build systems say where a package is. */
static const char *const package_words[] = {"ROOT", "HOME",    "DIR",    "PATH",  "PREFIX", "BASE",
                                            "LIB",  "LIBS",    "LIBDIR", "INC",   "INCDIR", "INCLUDE",
                                            "BIN",  "VERSION", "MODULE", "FLAGS", "FILE"};

static bool same_letter(const char *a, const char *b)
{
    return strncasecmp(a, b, 1) == 0;
}

int spelling_distance(const char *typed, const char *known)
{
    size_t rows[3][SPELLING_MAX + 1], i = 0;
    const size_t length = strnlen(known, SPELLING_MAX);
    for (size_t j = 0; j <= length; j++)
        rows[0][j] = j;
    for (; typed[i]; i++) {
        const size_t *older = rows[(i + 2) % 3], *above = rows[i % 3];
        size_t *row = rows[(i + 1) % 3];
        row[0] = i + 1;
        for (size_t j = 0; j < length; j++) {
            row[j + 1] =
                size_min(above[j] + !same_letter(typed + i, known + j), 1 + size_min(above[j + 1], row[j]));
            if (i && j && same_letter(typed + i, known + j - 1) && same_letter(typed + i - 1, known + j))
                row[j + 1] = size_min(row[j + 1], older[j - 1] + 1);
        }
    }
    return (int)rows[i % 3][length];
}

static bool differs_in_letters(const char *typed, const char *known)
{
    return (size_t)spelling_distance(typed, known) <= 1 + strlen(known) / LETTERS_FOR_A_SLIP;
}

static int compare_words(const void *a, const void *b)
{
    return strcasecmp(*(const char *const *)a, *(const char *const *)b);
}

static void words_split(Words *words, const char *name)
{
    snprintf(words->text, sizeof words->text, "%s", name);
    words->count = words->letters = 0;
    char *rest;
    for (char *word = strtok_r(words->text, "_", &rest); word; word = strtok_r(NULL, "_", &rest)) {
        words->each[words->count++] = word;
        words->letters += strlen(word);
    }
    qsort((void *)words->each, words->count, sizeof *words->each, compare_words);
}

static void words_join(const Words *words, char text[SPELLING_MAX])
{
    *text = '\0';
    for (size_t i = 0; i < words->count; i++)
        text = stpcpy(text, words->each[i]);
}

static bool differs_in_order(const Words *typed, const Words *known)
{
    char a[SPELLING_MAX], b[SPELLING_MAX];
    words_join(typed, a);
    words_join(known, b);
    return differs_in_letters(a, b);
}

/* One is left out, added or changed, and the rest is at least half of the known name. */
static bool differs_in_a_word(const Words *typed, const Words *known)
{
    size_t shared = 0, letters = 0;
    for (size_t i = 0; i < known->count; i++) {
        if (bsearch(&known->each[i], typed->each, typed->count, sizeof *typed->each, compare_words)) {
            shared++;
            letters += strlen(known->each[i]);
        }
    }
    return known->count > 1 && shared + 1 >= size_max(known->count, typed->count) &&
           2 * letters >= known->letters;
}

static bool is_about_a_package(const char *name)
{
    const char *last = strrchr(name, '_');
    for (size_t i = 0; i < COUNT_OF(package_words); i++)
        if (strcasecmp(last ? last + 1 : name, package_words[i]) == 0)
            return true;
    return false;
}

bool spelling_is_near(const char *typed, const char *known)
{
    if (is_about_a_package(typed) && !is_about_a_package(known))
        return false;
    Words typed_words, known_words;
    words_split(&typed_words, typed);
    words_split(&known_words, known);
    return differs_in_letters(typed, known) || differs_in_order(&typed_words, &known_words) ||
           differs_in_a_word(&typed_words, &known_words);
}
