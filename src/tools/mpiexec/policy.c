/* Reads the values of the options for mapping, ranking and binding. */
#include "src/tools/mpiexec/policy.h"

#include "src/tools/mpiexec/keywords.h"
#include "src/tools/mpiexec/options.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Every list of choices below starts with the parts, and numbers its own words from PART_COUNT. */
#define PART_NAMES                                                                                  \
    [PART_HWTHREAD] = "hwthread hwthreads pu threads", [PART_CORE] = "core cores",                  \
    [PART_L1] = "l1cache l1dcache l1ucache cache1", [PART_L2] = "l2cache l2dcache l2ucache cache2", \
    [PART_L3] = "l3cache l3dcache l3ucache cache3 cache", [PART_NUMA] = "numa numanode",            \
    [PART_PACKAGE] = "package socket sockets", [PART_HOST] = "node machine board"

static const char *const part_names[] = {PART_NAMES};
static Mapping *const mapping = &options.policy.mapping;
static Binding *const binding = &options.policy.binding;

const char *part_name(Part part)
{
    static const char *const names[] = {"",        "hwthread", "core",    "l1cache", "l2cache",
                                        "l3cache", "numa",     "package", "node"};
    return names[part];
}

static bool is_number(const char *word)
{
    return word && isdigit((unsigned char)*word);
}

static void take_map_modifier(const char *option, char *word)
{
    enum { PE, SPAN, OVER, NOT_OVER, NOT_HERE, HWTHREADS, CORES, FILE_NAME, PE_LIST, ORDERED, INHERIT };
    static const char *const names[] = {"pe",      "span",    "oversubscribe",    "nooversubscribe",
                                        "nolocal", "hwtcpus", "corecpus",         "file",
                                        "pe-list", "ordered", "inherit noinherit"};
    const char *value = cut_value(word, '=');
    char *what = text_format("a modifier of %s", option);
    const int found = keyword_choose(what, word, names, COUNT_OF(names));
    free(what);
    if (found == PE)
        mapping->cpus = number_for("the number of cores for a rank (PE)", value, 1);
    if (found == FILE_NAME)
        replace_text(&mapping->source, value);
    if (found == PE_LIST)
        replace_text(&binding->cpu_set, value);
    if (found == ORDERED)
        binding->kind = BIND_CPU_SET;
    if (found == HWTHREADS || found == CORES)
        mapping->hwthreads = found == HWTHREADS;
    mapping->span |= found == SPAN;
    mapping->overload |= found == OVER;
    mapping->strict |= found == NOT_OVER;
    mapping->not_here |= found == NOT_HERE;
}

/* Returns the first word that it leaves. */
static char **take_map_target(const char *option, char **word)
{
    enum { SLOT = PART_COUNT, PPR, SEQUENCE, RANK_FILE, NONE };
    static const char *const names[] = {PART_NAMES, "slot", "ppr", "seq sequential", "rankfile", "none"};
    const int found = keyword_choose(option, *word++, names, COUNT_OF(names));
    /* Scripts for Open MPI 4 give --map-by beside a rank file, which wins. */
    mapping->kind = mapping->kind == MAP_RANK_FILE ? MAP_RANK_FILE
                    : found == PART_HOST           ? MAP_HOSTS
                    : found == SEQUENCE            ? MAP_SEQUENCE
                    : found == RANK_FILE           ? MAP_RANK_FILE
                                                   : MAP_SLOTS;
    mapping->part = found < PART_HOST ? (Part)found : PART_NONE;
    mapping->per_part = 0;
    mapping->width = mapping->part && is_number(*word) ? number_for(option, *word++, 1) : 0;
    if (found != PPR)
        return word;
    if (!word[0] || !word[1])
        give_up(STATUS_USAGE, "%s needs a number and a part after ppr, as in ppr:2:package", option);
    mapping->per_part = number_for("the number of ranks for a part (ppr)", word[0], 1);
    mapping->part = (Part)keyword_choose("the part after ppr", word[1], part_names, PART_COUNT);
    return word + 2;
}

void policy_map_by(const char *option, const char *value)
{
    Words words = pieces_of(value, ":");
    if (words.count == 0)
        give_up(STATUS_USAGE, "%s is '%s'; it needs a part, such as package", option, value);
    char **word = words.items;
    if (*value != ':' && !strchr(*word, '='))
        word = take_map_target(option, word);
    for (; *word; word++) {
        /* Open MPI 4 puts commas between modifiers. A list or a file's name may have them too. */
        const bool whole = strncasecmp(*word, "pe-", 3) == 0 || strncasecmp(*word, "file", 4) == 0;
        Words modifiers = pieces_of(*word, whole ? "" : ",");
        for (size_t i = 0; i < modifiers.count; i++)
            take_map_modifier(option, modifiers.items[i]);
        words_free(&modifiers);
    }
    mapping->given |= *value != ':' || mapping->cpus || mapping->hwthreads;
    words_free(&words);
}

void policy_rank_file(UNUSED const char *option, const char *value)
{
    mapping->kind = MAP_RANK_FILE;
    replace_text(&mapping->source, value);
}

void policy_rank_map(UNUSED const char *option, const char *value)
{
    mapping->kind = MAP_HOST_NUMBERS;
    replace_text(&mapping->source, value);
}

void policy_per_package(const char *option, const char *value)
{
    mapping->given = true;
    mapping->per_part = number_for(option, value, 1);
    mapping->part = PART_PACKAGE;
    mapping->binds = true;
}

void policy_rank_by(const char *option, const char *value)
{
    enum { SLOT = PART_COUNT, FILL, SPAN };
    static const char *const names[] = {PART_NAMES, "slot", "fill", "span"};
    char *first = must_have(strdup(value));
    const char *modifier = cut_value(first, ':');
    int found = keyword_choose(option, first, names, COUNT_OF(names));
    if (*modifier)
        found = FILL + keyword_choose(option, modifier, names + FILL, 2);
    options.policy.ranking = found == SLOT        ? (Ranking){.kind = RANK_BY_SLOT}
                             : found == PART_HOST ? (Ranking){.kind = RANK_BY_HOST}
                             : found == SPAN      ? (Ranking){.kind = RANK_SPAN}
                             : found == FILL      ? (Ranking){.kind = RANK_FILL}
                                                  : (Ranking){RANK_BY_PART, (Part)found};
    free(first);
}

/* `between` separates the ranks, and `within` the processors of one. */
static void set_lists(const char *option, const char *text, const char *between, char within)
{
    words_free(&binding->lists);
    binding->lists = pieces_of(text, between);
    binding->kind = BIND_LISTS;
    if (binding->lists.count == 0)
        give_up(STATUS_USAGE, "%s lists no processors", option);
    for (size_t i = 0; i < binding->lists.count; i++)
        for (char *letter = binding->lists.items[i]; *letter; letter++)
            *letter = *letter == within ? ',' : *letter;
}

static void take_bind_modifiers(const char *option, const char *text)
{
    enum { OVERLOAD, NO_OVERLOAD, IF_SUPPORTED, ORDERED };
    static const char *const names[] = {"overload-allowed", "no-overload", "if-supported", "ordered"};
    Words words = pieces_of(text, ":,");
    char *what = text_format("a modifier of %s", option);
    for (char **word = words.items; word && *word; word++) {
        if (is_number(*word)) {
            binding->width = number_for(option, *word, 1);
            continue;
        }
        const int found = keyword_choose(what, *word, names, COUNT_OF(names));
        mapping->overload |= found == OVERLOAD;
        binding->optional |= found == IF_SUPPORTED;
        if (found == ORDERED)
            binding->kind = BIND_CPU_SET;
    }
    free(what);
    words_free(&words);
}

void policy_bind_to(const char *option, const char *value)
{
    enum { SHARE = PART_COUNT, NONE, USER, BY_NUMBER };
    static const char *const names[] = {PART_NAMES, "share auto slot cpu-list cpulist", "none off", "user",
                                        "rr"};
    static const BindKind kinds[] = {BIND_SHARE, BIND_NONE, BIND_LISTS, BIND_BY_NUMBER};
    char *first = must_have(strdup(value));
    const char *rest = cut_value(first, ':');
    const int found = keyword_choose(option, first, names, COUNT_OF(names));
    binding->given = true;
    if (binding->kind != BIND_CPU_SET || found == NONE)
        binding->kind = found < PART_COUNT ? BIND_PARTS : kinds[found - PART_COUNT];
    binding->part = found < PART_COUNT ? (Part)found : PART_NONE;
    binding->width = 1;
    if (found == USER)
        set_lists(option, rest, ",", '+');
    else
        take_bind_modifiers(option, rest);
    free(first);
}

static void bind_to_hwthreads(const char *option, const char *number)
{
    policy_bind_to(option, "hwthread");
    binding->width = number_for(option, number, 1);
}

void policy_cpu_bind(const char *option, const char *value)
{
    if (strncasecmp(value, "verbose,", 8) == 0) {
        options.show_bindings = true;
        value += 8;
    }
    if (is_number(value))
        bind_to_hwthreads(option, value);
    else if (strncasecmp(value, "list:", 5) == 0)
        set_lists(option, value + 5, ":", ',');
    else
        policy_bind_to(option, strcasecmp(value, "depth") == 0 ? "share" : value);
}

/* How Intel's domains follow each other. */
static void take_order(const char *value)
{
    enum { COMPACT, SCATTER, BUNCH };
    static const char *const names[] = {"compact range", "scatter", "bunch spread"};
    const int found = keyword_choose("the order in -binding", value, names, COUNT_OF(names));
    mapping->part = found == COMPACT ? PART_NONE : PART_PACKAGE;
    mapping->bunched = found == BUNCH;
}

/* A size or a part, and then perhaps a layout. */
static void take_domain(const char *option, const char *value)
{
    static const char *const layouts[] = {"compact"};
    char *size = must_have(strdup(value));
    const char *layout = cut_value(size, ':');
    if (*layout)
        keyword_choose("the layout of a domain", layout, layouts, COUNT_OF(layouts));
    if (is_number(size))
        bind_to_hwthreads(option, size);
    else
        policy_bind_to(option, strcasecmp(size, "omp") == 0 ? "share" : size);
    binding->optional = true;
    if (binding->kind == BIND_PARTS && !mapping->part)
        take_order("bunch"); /* small domains would leave a package idle */
    free(size);
}

/* Hydra's is another name for --bind-to. Intel's has keys. */
void policy_binding(const char *option, const char *value)
{
    enum { PIN, DOMAIN, ORDER, MAP, CELL };
    static const char *const keys[] = {"pin", "domain", "order", "map", "cell"};
    static const char *const cells[] = {"core", "unit"};
    static const char *const switches[] = {"off 0 no disable", "on 1 yes enable"};
    if (!strchr(value, '=')) {
        policy_bind_to(option, value);
        return;
    }
    Words words = pieces_of(value, ";");
    bool pin = true;
    const char *order = NULL;
    const char *cell = NULL; /* what a rank gets if there is no domain */
    for (size_t i = 0; i < words.count; i++) {
        const char *setting = cut_value(words.items[i], '=');
        const int key = keyword_choose("a key of -binding", words.items[i], keys, COUNT_OF(keys));
        if (key == PIN)
            pin = keyword_choose("pin in -binding", setting, switches, COUNT_OF(switches));
        else if (key == DOMAIN)
            take_domain(option, setting);
        else if (key == CELL)
            cell = keyword_choose("cell in -binding", setting, cells, COUNT_OF(cells)) ? "hwthread" : "core";
        else if (key == MAP && is_number(setting) && !strchr(setting, '-'))
            set_lists(option, setting, ",", '+');
        else
            order = setting;
        cell = key == MAP && !cell ? "core" : cell;
    }
    if (order)
        take_order(order);
    if (cell && !binding->given && binding->kind != BIND_LISTS)
        policy_bind_to(option, cell);
    if (!pin)
        policy_bind_to(option, "none");
    words_free(&words);
}

void policy_membind(const char *option, const char *value)
{
    enum { DEFAULT, BIND, INTERLEAVE };
    static const char *const names[] = {"firsttouch none", "bind", "interleave"};
    const size_t length = strcspn(value, ":");
    char *first = must_have(strndup(value, length));
    const int found = keyword_choose(option, first, names, COUNT_OF(names));
    free(binding->memory_set);
    binding->memory_set =
        found == DEFAULT ? NULL : must_have(strdup(value[length] ? value + length + 1 : "*"));
    binding->interleaved = found == INTERLEAVE;
    free(first);
}
