#include "src/tools/mpiexec/lines.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_BYTES_MAX = 1 << 20, CARRIED_BYTES_MAX = 1 << 16 };

Words lines_carried;

/* Returns false at the end of the file. */
static bool read_line(FILE *file, char line[LINE_BYTES_MAX], const char *path, size_t number)
{
    size_t length = 0;
    int byte;
    while ((byte = getc(file)) != EOF && byte != '\n' && byte != '\r') {
        if (byte == '\0')
            give_up(STATUS_USAGE, "%s, line %zu: this is not plain text; save the file as UTF-8", path,
                    number);
        if (length == LINE_BYTES_MAX - 1)
            give_up(STATUS_USAGE, "%s, line %zu: the line is over %d bytes long", path, number,
                    LINE_BYTES_MAX - 1);
        line[length++] = (char)byte;
    }
    line[length] = '\0';
    if (byte == '\r' && (byte = getc(file)) != '\n')
        ungetc(byte, file);
    return byte != EOF || length > 0;
}

Words lines_of_file(const char *path, const char *kind)
{
    static char line[LINE_BYTES_MAX];
    Words lines = {0};
    FILE *file = fopen(path, "re");
    while (file && read_line(file, line, path, lines.count + 1))
        words_add(&lines, line + (strncmp(line, "\xef\xbb\xbf", 3) == 0 ? 3 : 0));
    if (!file || ferror(file))
        give_up(STATUS_USAGE, "cannot read the %s '%s': %s", kind, path, strerror(errno));
    fclose(file);
    return lines;
}

Words lines_of_carried_file(const char *path, const char *kind)
{
    Words lines = {0};
    for (size_t i = 0; i + 1 < lines_carried.count; i += 2) {
        if (strcmp(lines_carried.items[i], path) == 0) {
            char *copy = must_have(strdup(lines_carried.items[i + 1]));
            for (char *rest = copy; rest;)
                words_add(&lines, strsep(&rest, "\n"));
            free(copy);
            return lines;
        }
    }
    lines = lines_of_file(path, kind);
    char *text = words_joined(&lines, "\n");
    if (strlen(text) <= CARRIED_BYTES_MAX) {
        words_add(&lines_carried, path);
        words_add(&lines_carried, text);
    }
    free(text);
    return lines;
}
