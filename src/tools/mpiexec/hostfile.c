/* Reads hosts as launchers and schedulers write them:
 *
 *   Hydra, Intel MPI   name:4 user=me
 *   Open MPI           me@name slots=4 max_slots=8
 *   PBS, LSF           a line for each slot, or "name 4"
 *   Grid Engine        name 4 all.q@name UNDEFINED
 *   Slurm              name[01-04,07]
 *
 * Names go on to ssh and its shell, so nothing but a plain name or an address is let through. */
#include "src/tools/mpiexec/hosts.h"

#include "src/launcher/wire.h"
#include "src/tools/mpiexec/lines.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_BYTES_MAX = 255, RANGE_DIGITS_MAX = 9 };

#define BLANKS " \t\r\n\v\f"
#define DIGITS "0123456789"

static const char separators[] = BLANKS ",;\"'";

static bool is_ipv6(const char *text, size_t length)
{
    char copy[INET6_ADDRSTRLEN];
    struct in6_addr address;
    return length < sizeof copy && snprintf(copy, sizeof copy, "%.*s", (int)length, text) > 0 &&
           inet_pton(AF_INET6, copy, &address) == 1;
}

static bool is_plain(const char *name)
{
    for (const char *letter = name; *letter; letter++)
        if (!isalnum((unsigned char)*letter) && (letter == name || !strchr("._-", *letter)))
            return false;
    return *name && strlen(name) <= NAME_BYTES_MAX;
}

static bool consists_of(const char *word, const char *letters)
{
    return word && !word[strspn(word, letters)];
}

/* Whether the word is among those of a list that has a space after each. */
static bool is_among(const char *word, const char *list)
{
    for (const size_t length = strlen(word); *list; list = strchr(list, ' ') + 1)
        if (strncasecmp(word, list, length) == 0 && list[length] == ' ')
            return true;
    return false;
}

static size_t word_length(const char *text)
{
    size_t length = strcspn(text, separators);
    const char *at = memchr(text, '@', length), *name = at ? at + 1 : text;
    if (is_ipv6(name, text + length - name))
        return length;
    if (strchr(":=", *text))
        return 1;
    for (length = 0; text[length] && !strchr(separators, text[length]) && !strchr(":=", text[length]);)
        length += text[length] == '[' ? strcspn(text + length, "]") : 1;
    return length;
}

/* Words, with ':' and '=' as words of their own unless they are in an address or in brackets. */
static Words split(const char *text)
{
    Words words = {0};
    while (*(text += strspn(text, separators))) {
        char *word = must_have(strndup(text, word_length(text)));
        words_add(&words, word);
        text += strlen(word);
        free(word);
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

static void take_key(Host *host, const char *key, char *value, const char *where)
{
    if (is_among(key, "slots cpu cpus ncpus count "))
        host->slots = slots_from(value, host->name, where);
    else if (is_among(key, "max_slots max-slots slots_max slots-max "))
        host->most = slots_from(value, host->name, where);
    else if (is_among(key, "user username user_name user-name ") && value)
        host->user = value;
    else if (is_among(key, "binding "))
        give_up(STATUS_USAGE, "%s: '%s=' cannot bind one host's ranks; remove it, and use --bind-to", where,
                key);
    else if (is_among(key, "ifhn "))
        give_up(STATUS_USAGE, "%s: '%s=' cannot choose one host's interface; remove it, and use -iface",
                where, key);
    else
        give_up(STATUS_USAGE, "%s: '%s=' is not known; write %s slots=N", where, key, host->name);
}

/* Whether the words after "NAME SLOTS" are a queue of Grid Engine's and its processors, and not more
 * hosts. */
static bool are_queue_and_processors(char **word, const char *name)
{
    if (!word[0] || consists_of(word[0], DIGITS))
        return false;
    const char *at = strchr(word[0], '@');
    const size_t length = strcspn(name, ".");
    const bool is_queue = strcasestr(word[0], ".q@") ||
                          (at && strcspn(at + 1, ".") == length && strncasecmp(at + 1, name, length) == 0);
    if (!word[1])
        return is_queue;
    if (is_among(word[1], "UNDEFINED <NULL> "))
        return !word[2];
    int numbers = 0;
    while (consists_of(word[numbers + 1], DIGITS ":-"))
        numbers++;
    /* "SOCKET,CORE" is two numbers, where a host's slots are one, perhaps after a colon. */
    return !word[numbers + 1] && (is_queue || (numbers > 1 && *word[1] != ':'));
}

/* Takes what follows a host's name, and returns where the next name is. */
static char **take_details(Host *host, char **word, const char *where)
{
    if (*word && strcmp(*word, ":") == 0) {
        host->slots = slots_from(word[1], host->name, where);
        word += 2;
    } else if (consists_of(*word, "+-" DIGITS)) {
        host->slots = slots_from(*word++, host->name, where);
        if (are_queue_and_processors(word, host->name))
            while (*word)
                word++;
    }
    for (; word[0] && word[1] && *word[1] == '='; word += 3)
        take_key(host, word[0], word[2], where);
    if (host->most && host->slots > host->most)
        give_up(STATUS_USAGE, "%s: %s has %d slots, but max_slots is %d", where, host->name, host->slots,
                host->most);
    host->slots = host->slots ? host->slots : host->most;
    return word;
}

static _Noreturn void refuse_name(const char *name, const char *where)
{
    give_up(STATUS_USAGE, "%s: '%.80s' is not a host name; write NAME, NAME:N or NAME slots=N", where, name);
}

/* Takes "7" or "01-12", and the comma after it. Returns the width that its numbers have, or 0. */
static int take_range(const char **text, long *first, long *last)
{
    const size_t width = strspn(*text += strspn(*text, BLANKS), DIGITS);
    char *end;
    *first = *last = strtol(*text, &end, 10);
    if (*end == '-')
        *last = isdigit((unsigned char)end[1]) ? strtol(end + 1, &end, 10) : -1;
    *text = end + (*end == ',');
    const bool good = (*end == ',' || *end == ']') && *first <= *last && *last - *first < HOSTS_MAX;
    return good && width <= RANGE_DIGITS_MAX ? (int)width : 0;
}

/* Adds each name that the brackets in `host.name` stand for. */
// NOLINTNEXTLINE(misc-no-recursion): once for each pair of brackets, in a name of limited length
static void add_names(Hosts *hosts, Host host, int depth, const char *where)
{
    const char *name = host.name, *open = strchr(name, '[');
    if (!open) {
        if (!is_ipv6(name, strlen(name)) && (!is_plain(name) || consists_of(name, DIGITS)))
            refuse_name(name, where);
        hosts_add(hosts, &host, where);
        return;
    }
    const char *range = open + 1, *close = strchr(open, ']');
    do {
        long number, last;
        const int width = take_range(&range, &number, &last);
        if (width == 0 || !close || depth == NAME_BYTES_MAX)
            give_up(STATUS_USAGE, "%s: the brackets of '%.80s' must hold rising ranges, as in node[01-04,07]",
                    where, name);
        for (; number <= last; number++) {
            host.name = text_format("%.*s%0*ld%s", (int)(open - name), name, width, number, close + 1);
            add_names(hosts, host, depth + 1, where);
            free(host.name);
        }
    } while (range < close);
}

static char **take_host(Hosts *hosts, char **word, const char *where)
{
    Host host = {.name = *word};
    /* "name slots 4", a heading or a line of Open MPI's rank file would otherwise pass for hosts. */
    if (strcasecmp(*word, "rank") == 0 && word[1] && word[2] && *word[2] == '=')
        give_up(STATUS_USAGE, "%s: this is a rank file, and not a list of hosts", where);
    if (is_among(*word, "slots max_slots undefined hostname "))
        refuse_name(*word, where);
    if (strchr(host.name, '@'))
        host.user = strsep(&host.name, "@");
    const size_t length = strlen(host.name);
    if (*host.name == '[' && host.name[length - 1] == ']' && is_ipv6(host.name + 1, length - 2))
        (host.name++)[length - 1] = '\0';
    word = take_details(&host, word + 1, where);
    if (host.user && !is_plain(host.user))
        give_up(STATUS_USAGE, "%s: '%.80s' is not a user's name", where, host.user);
    add_names(hosts, host, 0, where);
    return word;
}

void hosts_add_text(Hosts *hosts, const char *text, const char *where)
{
    Words words = split(text);
    for (char **word = words.items; word && *word;)
        word = take_host(hosts, word, where);
    words_free(&words);
}

void hosts_add_list(Hosts *hosts, const char *list)
{
    hosts_add_text(hosts, list, "--hosts");
    if (hosts->count == 0)
        give_up(STATUS_USAGE, "--hosts names no host");
}

/* "name 4 word" could be a host and a queue, or two hosts. */
static void refuse_if_ambiguous(const char *line, const char *where)
{
    Words words = split(line);
    if (words.count == 3 && !strpbrk(line, ",;") && consists_of(words.items[1], DIGITS) &&
        !are_queue_and_processors(words.items + 2, words.items[0]))
        give_up(STATUS_USAGE, "%s: '%.80s' may be a queue or a host; remove it, or give it a line of its own",
                where, words.items[2]);
    words_free(&words);
}

void hosts_add_file(Hosts *hosts, const char *path)
{
    Words lines = lines_of_file(path, "host file");
    for (size_t i = 0; i < lines.count; i++) {
        char *where = text_format("%s, line %zu", path, i + 1), *line = lines.items[i];
        line[strcspn(line, "#")] = '\0';
        refuse_if_ambiguous(line, where);
        hosts_add_text(hosts, line, where);
        free(where);
    }
    words_free(&lines);
    hosts->filed = true;
    if (hosts->count == 0)
        give_up(STATUS_USAGE, "the host file '%s' names no host", path);
}
