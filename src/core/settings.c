/* The table of settings, and the parser that fills them from the environment. Any thread may enter. */
#include "src/core/settings.h"

#include "src/core/error.h"
#include "src/core/spelling.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SETTING_NUMBER(variable, name, audience, initial, ...) int64_t variable = initial;
#define SETTING_CHOICE(variable, ...) int64_t variable;
#define SETTING_TEXT(variable, name, audience, initial, ...) const char *variable = initial;
#include "src/core/settings/all.def"
#undef SETTING_NUMBER
#undef SETTING_CHOICE
#undef SETTING_TEXT

#define SETTING_NUMBER(variable, label, audience, value, low, high, about) \
    {SETTING_IS_NUMBER,   audience,         label,        about,           \
     .number = &variable, .initial = value, .least = low, .most = high},
#define SETTING_CHOICE(variable, label, audience, names, about) \
    {SETTING_IS_CHOICE, audience, label, about, .number = &variable, .choices = names},
#define SETTING_TEXT(variable, label, audience, value, about) \
    {SETTING_IS_TEXT, audience, label, about, .text = &variable, .initial_text = value},
const Setting settings[] = {
#include "endpoints/base/settings.def"
#include "src/core/settings/all.def"
};

enum { SETTING_COUNT = sizeof settings / sizeof *settings };

const int setting_count = SETTING_COUNT;

static const char prefix[] = "STRAND_";
/* Guards the values until they are fixed. Not a Lock: the thread level is not known by then. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool fixed;

/* Options of the build that would change how a job runs, so that people may expect that of the variable. */
static const char *const build_options[] = {"STRAND_GRANULARITY", "STRAND_LOCK", "STRAND_SANITIZE"};

int choices_count(const char *choices)
{
    int count = 1;
    for (; *choices; choices++)
        count += *choices == '|';
    return count;
}

bool choices_name(const char *choices, int64_t index, char name[CHOICE_MAX])
{
    if (index < 0 || index >= choices_count(choices))
        return false;
    for (; index > 0; index--)
        choices += strcspn(choices, "|") + 1;
    snprintf(name, CHOICE_MAX, "%.*s", (int)strcspn(choices, "|"), choices);
    return true;
}

/* The usual other spellings of on and off. */
static const char *plain_switch(const char *word)
{
    static const char *const spellings[][2] = {{"1", "on"},  {"yes", "on"}, {"true", "on"},
                                               {"0", "off"}, {"no", "off"}, {"false", "off"}};
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++)
        if (strcasecmp(word, spellings[i][0]) == 0)
            return spellings[i][1];
    return word;
}

static int parse_choice(const Setting *setting, const char *word)
{
    char choice[CHOICE_MAX];
    int nearest = 0, nearest_distance = INT_MAX;
    for (int index = 0; choices_name(setting->choices, index, choice); index++) {
        const int distance = spelling_distance(word, choice);
        if (distance == 0 || strcmp(plain_switch(word), choice) == 0) {
            *setting->number = index;
            return MPI_SUCCESS;
        }
        if (distance < nearest_distance) {
            nearest = index;
            nearest_distance = distance;
        }
    }
    choices_name(setting->choices, nearest, choice);
    return error_new(MPI_ERR_ARG, "%s is '%.100s', which is not one of %s; did you mean '%s'?", setting->name,
                     word, setting->choices, choice);
}

/* The power of two that a suffix such as "k", "MB" or "GiB" stands for, or -1. */
static int suffix_shift(const char *suffix)
{
    static const char units[] = "KMGT";
    suffix += strspn(suffix, " \t");
    if (!*suffix)
        return 0;
    const char *unit = strchr(units, toupper((unsigned char)*suffix)), *rest = suffix + 1;
    if (!unit || (*rest && strcasecmp(rest, "B") != 0 && strcasecmp(rest, "iB") != 0))
        return -1;
    return 10 * (int)(unit - units + 1);
}

static int parse_number(const Setting *setting, const char *word)
{
    char *end;
    errno = 0;
    int64_t number = strtoll(word, &end, 10);
    const int shift = suffix_shift(end);
    if (end == word || shift < 0)
        return error_new(MPI_ERR_ARG,
                         "%s is '%.100s', which is not a whole number (K, M, G or T may follow one)",
                         setting->name, word);
    if (errno == ERANGE || __builtin_mul_overflow(number, (int64_t)1 << shift, &number) ||
        number < setting->least || number > setting->most)
        return error_new(MPI_ERR_ARG, "%s is '%.100s', but it must be from %lld to %lld", setting->name, word,
                         (long long)setting->least, (long long)setting->most);
    *setting->number = number;
    return MPI_SUCCESS;
}

bool setting_store_text(const Setting *setting, const char *value)
{
    static char texts[SETTING_COUNT][SETTING_TEXT_MAX];
    const size_t length = strnlen(value, SETTING_TEXT_MAX);
    if (length == SETTING_TEXT_MAX)
        return false;
    *setting->text = memcpy(texts[setting - settings], value, length + 1);
    return true;
}

/* The length of a value once the white space round it is dropped. */
static size_t trim(const char **value)
{
    while (isspace((unsigned char)**value))
        ++*value;
    size_t length = strlen(*value);
    while (length > 0 && isspace((unsigned char)(*value)[length - 1]))
        length--;
    return length;
}

static int parse_value(const Setting *setting, const char *value)
{
    const size_t length = trim(&value);
    if (length >= SETTING_TEXT_MAX)
        return error_new(MPI_ERR_ARG, "%s is %zu characters long, and the limit is %d", setting->name, length,
                         SETTING_TEXT_MAX - 1);
    char word[SETTING_TEXT_MAX];
    snprintf(word, length + 1, "%s", value);
    if (setting->kind == SETTING_IS_NUMBER)
        return parse_number(setting, word);
    if (setting->kind == SETTING_IS_CHOICE)
        return parse_choice(setting, word);
    setting_store_text(setting, word);
    return MPI_SUCCESS;
}

static bool is_named(const char *entry, const char *name)
{
    const size_t length = strlen(name);
    return strncmp(entry, name, length) == 0 && entry[length] == '=';
}

/* The setting that was probably meant. NULL for a variable of another purpose, such as STRAND_ROOT. */
static const char *name_meant(const char *typed)
{
    const char *nearest = NULL;
    int nearest_distance = INT_MAX;
    for (int i = 0; i < SETTING_COUNT; i++) {
        const char *rest = typed + strlen(prefix), *known = settings[i].name + strlen(prefix);
        if (!spelling_is_near(rest, known))
            continue;
        const int distance = strcasestr(known, rest) ? 0 : spelling_distance(rest, known);
        if (distance < nearest_distance) {
            nearest = settings[i].name;
            nearest_distance = distance;
        }
    }
    return nearest;
}

/* `entry` is NAME=value, and its name starts with the prefix. */
static int read_entry(const char *entry)
{
    const int length = (int)strcspn(entry, "=");
    const char *value = entry + length + (entry[length] == '=');
    if (trim(&value) == 0)
        return MPI_SUCCESS;
    for (int i = 0; i < SETTING_COUNT; i++)
        if (is_named(entry, settings[i].name))
            return parse_value(&settings[i], value);
    for (size_t i = 0; i < sizeof build_options / sizeof *build_options; i++)
        if (is_named(entry, build_options[i]))
            return error_new(MPI_ERR_ARG,
                             "%s is in the environment, but it is chosen when Strand is built: give "
                             "-D%s=%.100s to cmake, and unset the variable",
                             build_options[i], build_options[i], value);
    char name[SPELLING_MAX];
    snprintf(name, sizeof name, "%.*s", length, entry);
    const char *meant = name_meant(name);
    return meant
               ? error_new(MPI_ERR_ARG, "%s is not a setting; did you mean %s? (strand_info lists them all)",
                           name, meant)
               : MPI_SUCCESS;
}

int settings_preview(void)
{
    static bool done;
    int error = MPI_SUCCESS;
    pthread_mutex_lock(&mutex);
    for (char **entry = environ; !done && !error && entry && *entry; entry++)
        if (strncmp(*entry, prefix, sizeof prefix - 1) == 0)
            error = read_entry(*entry);
    done = !error;
    pthread_mutex_unlock(&mutex);
    return error;
}

int settings_read(void)
{
    const int error = settings_preview();
    pthread_mutex_lock(&mutex);
    fixed = !error;
    pthread_mutex_unlock(&mutex);
    return error;
}

void settings_lock(void)
{
    pthread_mutex_lock(&mutex);
}

void settings_unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

bool settings_fixed(void)
{
    return fixed;
}
