#include "src/core/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void text_append(char *text, size_t size, const char *format, ...)
{
    const size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, size - used, format, arguments);
    va_end(arguments);
}

const char *text_skip_spaces(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

bool text_is_part(const char *text, const char *word, size_t length)
{
    text = text_skip_spaces(text);
    return strncasecmp(text, word, length) == 0 && !*text_skip_spaces(text + length);
}

bool text_is(const char *text, const char *word)
{
    return text_is_part(text, word, strlen(word));
}
