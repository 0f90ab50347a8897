/* Reads hosts as Hydra ("name:4"), Open MPI ("name slots=4"), LSF ("name 4") and PBS (a line for each slot)
 * write them. Names go on to ssh, so nothing but a plain name is let through. */
#include "src/tools/mpiexec/hosts.h"

#include "src/launcher/wire.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SLOTS_MAX = 1 << 20, LINE_BYTES_MAX = 1 << 16 };

static bool is_host_name(const char *name)
{
    for (const char *letter = name; *letter; letter++)
        if (!isalnum((unsigned char)*letter) && (letter == name || !strchr("._-@", *letter)))
            return false;
    return name[strspn(name, "0123456789")] && strlen(name) <= 255;
}

static void add_host(Hosts *hosts, const char *name, int slots, const char *where)
{
    for (int i = hosts->count - 1; i >= 0; i--) {
        if (strcasecmp(hosts->items[i].name, name) == 0) {
            if ((hosts->items[i].slots += slots) > SLOTS_MAX)
                give_up(STATUS_USAGE, "%s: %s has over %d slots", where, name, SLOTS_MAX);
            return;
        }
    }
    hosts->items = must_have(reallocarray(hosts->items, hosts->count + 1, sizeof *hosts->items));
    hosts->items[hosts->count++] = (Host){must_have(strdup(name)), slots};
}

/* Words, with ':' and '=' as words of their own whatever the spaces around them. */
static Words split(const char *text)
{
    static const char separators[] = " \t\r\n,;\"'";
    Words words = {0};
    while (*(text += strspn(text, separators))) {
        const size_t length =
            strchr(":=", *text) ? 1 : size_min(strcspn(text, separators), strcspn(text, ":="));
        char *word = must_have(strndup(text, length));
        words_add(&words, word);
        free(word);
        text += length;
    }
    return words;
}

static int slots_from(const char *text, const char *name, const char *where)
{
    int slots;
    if (!pmi_number(text, 1, SLOTS_MAX, &slots))
        give_up(STATUS_USAGE, "%s: the slots of %s are '%s'; they must be a whole number from 1 to %d", where,
                name, text ? text : "", SLOTS_MAX);
    return slots;
}

/* Takes what follows a host's name, up to the next name. */
static int take_slots(char ***next, const char *name, const char *where)
{
    char **word = *next;
    int slots = 0, most = 0;
    if (*word && **word == ':') {
        slots = slots_from(word[1], name, where);
        word += 2;
    } else if (*word && !(*word)[strspn(*word, "+-0123456789")]) {
        slots = slots_from(*word++, name, where);
    }
    for (; word[0] && word[1] && *word[1] == '='; word += 3) {
        if (!strcasecmp(*word, "slots") || !strcasecmp(*word, "cpu") || !strcasecmp(*word, "count"))
            slots = slots_from(word[2], name, where);
        else if (!strcasecmp(*word, "max_slots") || !strcasecmp(*word, "max-slots"))
            most = slots_from(word[2], name, where);
        else
            give_up(STATUS_USAGE, "%s: '%s=' is not known; write %s slots=N", where, *word, name);
    }
    *next = word;
    return slots ? slots : most ? most : 1;
}

static void add_line(Hosts *hosts, const char *line, const char *where)
{
    Words words = split(line);
    for (char **word = words.items; word && *word;) {
        const char *name = *word++;
        /* "name slots 4" or a heading would otherwise pass for more hosts. */
        if (!is_host_name(name) || strcasecmp(name, "slots") == 0)
            give_up(STATUS_USAGE, "%s: '%.80s' is not a host name; write NAME, NAME:N or NAME slots=N", where,
                    name);
        add_host(hosts, name, take_slots(&word, name, where), where);
    }
    words_free(&words);
}

void hosts_add_list(Hosts *hosts, const char *list)
{
    add_line(hosts, list, "--hosts");
    if (hosts->count == 0)
        give_up(STATUS_USAGE, "--hosts names no host");
}

/* Any of LF, CRLF and CR ends a line. Returns false at the end of the file. */
static bool read_line(FILE *file, char line[LINE_BYTES_MAX], const char *where)
{
    size_t length = 0;
    int byte;
    while ((byte = getc(file)) != EOF && byte != '\n' && byte != '\r') {
        if (byte == '\0')
            give_up(STATUS_USAGE, "%s: this is not plain text; save the file as UTF-8", where);
        if (length == LINE_BYTES_MAX - 1)
            give_up(STATUS_USAGE, "%s: the line is over %d bytes long", where, LINE_BYTES_MAX - 1);
        line[length++] = (char)byte;
    }
    line[length] = '\0';
    if (byte == '\r' && (byte = getc(file)) != '\n')
        ungetc(byte, file);
    return byte != EOF || length > 0;
}

void hosts_add_file(Hosts *hosts, const char *path)
{
    static char line[LINE_BYTES_MAX];
    FILE *file = fopen(path, "re");
    bool more = file;
    for (int number = 1; more; number++) {
        char *where = text_format("%s, line %d", path, number);
        more = read_line(file, line, where);
        line[strcspn(line, "#")] = '\0';
        add_line(hosts, line + (strncmp(line, "\xef\xbb\xbf", 3) == 0 ? 3 : 0), where);
        free(where);
    }
    if (!file || ferror(file))
        give_up(STATUS_USAGE, "cannot read the host file '%s': %s", path, strerror(errno));
    fclose(file);
    if (hosts->count == 0)
        give_up(STATUS_USAGE, "the host file '%s' names no host", path);
}

bool hosts_all_local(const Hosts *hosts)
{
    char own[HOST_NAME_MAX + 1];
    gethostname(own, sizeof own);
    const size_t unqualified = strcspn(own, ".");
    for (int i = 0; i < hosts->count; i++) {
        const char *name = hosts->items[i].name;
        if (strcasecmp(name, "localhost") != 0 && strcmp(name, "127.0.0.1") != 0 &&
            strcasecmp(name, own) != 0 &&
            (strlen(name) != unqualified || strncasecmp(name, own, unqualified) != 0))
            return false;
    }
    return true;
}
