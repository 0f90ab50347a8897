/* The text of PMI-1, for its client and for its server in mpiexec: lines of "cmd=NAME key=value ...".
 * Nothing here allocates, keeps state or trusts its input. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PMI_FIELDS_MAX = 16,
    PMI_KEY_MAX = 64,
    PMI_VALUE_MAX = 1024,
    PMI_LINE_MAX = 1024, /* of a request to another launcher: Slurm takes one read of this size for one */
    PMI_REPLY_MAX = 4096,
    PMI_REQUEST_MAX = 1 << 20, /* a request to spawn carries whole command lines */
};

typedef struct {
    const char *command;
    int count;
    struct {
        const char *key;
        char *value;
    } fields[PMI_FIELDS_MAX];
} PmiMessage;

/* Cuts up a line in place; line[length], where its newline was, is overwritten. False if it is malformed. */
bool pmi_parse(char *line, size_t length, PmiMessage *message);

/* NULL if the message has no such field. */
char *pmi_field(const PmiMessage *message, const char *key);

/* False unless `text`, which may be NULL, is a whole decimal number in that range. */
bool pmi_number(const char *text, int least, int most, int *number);

/* The same for a job's id, which is hexadecimal. */
bool pmi_job_id(const char *text, uint64_t *id);

/* Any text as a value, with %XX for bytes that have a meaning in a line and for commas. `escaped` has room
 * for three times its length and a terminator. Returns the new length. */
size_t pmi_escape(char *escaped, const char *text);
bool pmi_unescape(char *text);

/* The length of the longest beginning of `text` that takes at most `room` characters when it is escaped. */
size_t pmi_escape_fit(const char *text, size_t room);
