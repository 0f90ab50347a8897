/* Allocation and lists of words. */
#include "src/tools/mpiexec/common.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void (*on_giving_up)(int status);

_Noreturn void give_up(int status, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "mpiexec: %s\n", text);
    if (on_giving_up)
        on_giving_up(status);
    _exit(status);
}

void *must_have(void *allocated)
{
    if (!allocated)
        give_up(STATUS_FAILED, "out of memory");
    return allocated;
}

static char *text_format_list(const char *format, va_list arguments)
{
    char *text;
    return must_have(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_format_list(format, arguments);
    va_end(arguments);
    return text;
}

void replace_text(char **text, const char *value)
{
    free(*text);
    *text = must_have(strdup(value));
}

void words_add(Words *words, const char *word)
{
    if (words->count % 32 == 0)
        words->items = must_have(reallocarray(words->items, words->count + 33, sizeof *words->items));
    words->items[words->count++] = must_have(strdup(word));
    words->items[words->count] = NULL;
}

void words_add_all(Words *words, const Words *more)
{
    for (size_t i = 0; i < more->count; i++)
        words_add(words, more->items[i]);
}

void words_free(Words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free(words->items);
    *words = (Words){0};
}

char *words_joined(const Words *words, const char *between)
{
    char *text = NULL;
    size_t length;
    FILE *stream = must_have(open_memstream(&text, &length));
    for (size_t i = 0; i < words->count; i++)
        fprintf(stream, "%s%s", i ? between : "", words->items[i]);
    fclose(stream);
    return must_have(text);
}

static char **find_assignment(const Words *words, const char *name)
{
    const size_t length = strcspn(name, "=");
    for (size_t i = 0; i < words->count; i++)
        if (strncmp(words->items[i], name, length) == 0 && words->items[i][length] == '=')
            return &words->items[i];
    return NULL;
}

void words_assign(Words *words, const char *assignment)
{
    char **earlier = find_assignment(words, assignment);
    if (!earlier) {
        words_add(words, assignment);
        return;
    }
    free(*earlier);
    *earlier = must_have(strdup(assignment));
}

void words_set(Words *words, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *value = text_format_list(format, arguments);
    va_end(arguments);
    char *assignment = text_format("%s=%s", name, value);
    words_assign(words, assignment);
    free(assignment);
    free(value);
}

const char *words_value(const Words *words, const char *name)
{
    char **assignment = find_assignment(words, name);
    return assignment ? *assignment + strlen(name) + 1 : NULL;
}

bool variable_matches(const char *variable, const char *name)
{
    const size_t length = strlen(name);
    if (length > 0 && name[length - 1] == '*')
        return strncmp(variable, name, length - 1) == 0;
    return strcspn(variable, "=") == length && strncmp(variable, name, length) == 0;
}
