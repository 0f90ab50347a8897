#include "src/tools/mpiexec/lines.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { LINE_BYTES_MAX = 1 << 20 };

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
