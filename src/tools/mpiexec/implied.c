#include "src/tools/mpiexec/implied.h"

#include "src/tools/mpiexec/environment.h"
#include "src/tools/mpiexec/options.h"

#include <regex.h>
#include <stdlib.h>

static bool hosts_are_open(void)
{
    bool open = options.filed_hosts.count == 0 && !options.policy.mapping.source;
    for (int i = 0; i < options.plan.count; i++)
        open &= options.own_hosts[i].count == 0;
    return open;
}

static bool mapping_is_open(void)
{
    const Mapping *mapping = &options.policy.mapping;
    return !mapping->given && mapping->kind == MAP_SLOTS;
}

static bool count_is_open(void)
{
    return mapping_is_open() && !options.policy.mapping.per_host && !options.policy.mapping.fills;
}

static bool binding_is_open(void)
{
    const Policy *policy = &options.policy;
    return mapping_is_open() && !policy->binding.given && policy->binding.kind == BIND_SHARE &&
           policy->ranking.kind == RANK_AS_MAPPED;
}

static const struct {
    const char *variable;
    bool (*is_open)(void);
    const char *followed; /* a pattern for the values that mpiexec can follow, or NULL */
    const char *option, *key;
} rows[] = {
    {"HYDRA_HOST_FILE", hosts_are_open, ".", "--hostfile", ""},
    {"I_MPI_HYDRA_HOST_FILE", hosts_are_open, ".", "--hostfile", ""},
    {"I_MPI_PERHOST", count_is_open, "^[1-9][0-9]{0,3}$", "-ppn", ""},
    {"I_MPI_PIN_DOMAIN", binding_is_open,
     "^(omp|auto|[1-9][0-9]{0,3}|core|sock|socket|numa|node|cache[123]?)(:compact)?$", "-binding", "domain="},
    {"I_MPI_PIN_ORDER", binding_is_open, "^(compact|range|scatter|bunch|spread)$", "-binding", "order="},
    {"I_MPI_PIN_PROCESSOR_LIST", binding_is_open, NULL, NULL, NULL},
    {"I_MPI_PIN", binding_is_open, "^(on|1|yes|enable|off|0|no|disable)$", "-binding", "pin="},
};

static bool matches(const char *pattern, const char *text)
{
    regex_t compiled;
    if (!pattern || regcomp(&compiled, pattern, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
        return false;
    const bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

Words implied_options(Words *ignored)
{
    Words words = {0};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *value = environment_value(options.plan.programs, rows[i].variable);
        const bool second_file = rows[i].is_open == hosts_are_open && words.count > 0;
        if (!*value || second_file || !rows[i].is_open())
            continue;
        if (!matches(rows[i].followed, value)) {
            words_add(ignored, rows[i].variable);
            continue;
        }
        char *setting = text_format("%s%s", rows[i].key, value);
        words_add(&words, rows[i].option);
        words_add(&words, setting);
        free(setting);
    }
    return words;
}
