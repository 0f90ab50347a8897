/* What all parts of mpiexec use: exit statuses, giving up, and lists of words. */
#pragma once

#include "locks/compiler.h"

enum {
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL = 128 /* plus the signal's number */
};

/* Prints "mpiexec: ..." and exits. The kernel then kills any ranks. */
_Noreturn void give_up(int status, const char *format, ...) PRINTF_LIKE(2, 3);

/* If it is set, it is called after the message of give_up, or of a program that cannot be run. */
extern void (*on_giving_up)(int status);

/* These give up without memory. */
void *must_have(void *allocated) __attribute__((returns_nonnull));
char *text_format(const char *format, ...) PRINTF_LIKE(1, 2);
void replace_text(char **text, const char *value);

/* Owns its words. A zeroed list is empty; any other ends in NULL, as exec wants. */
typedef struct {
    char **items;
    size_t count;
} Words;

void words_add(Words *words, const char *word);
void words_add_all(Words *words, const Words *more);
void words_free(Words *words);
char *words_joined(const Words *words, const char *between);

/* For lists of NAME=value: a later assignment replaces an earlier one. */
void words_assign(Words *words, const char *assignment);
void words_set(Words *words, const char *name, const char *format, ...) PRINTF_LIKE(3, 4);
const char *words_value(const Words *words, const char *name);

/* Whether NAME or NAME=value has that name. A '*' at the end of `name` stands for any rest. */
bool variable_matches(const char *variable, const char *name);
