/* The variables behind every setting, and the table that parsing, strand_info and MPI_T share.
 *
 * Settings are written only before MPI starts, so afterwards any thread reads them without a lock. */
#pragma once

#include "endpoints/settings.h"

#include <stdbool.h>
#include <stddef.h>

#define SETTING_NUMBER(variable, ...) extern int64_t variable;
#define SETTING_CHOICE(variable, ...) extern int64_t variable;
#define SETTING_TEXT(variable, ...) extern const char *variable;
#include "src/runtime/settings.def"
#undef SETTING_NUMBER
#undef SETTING_CHOICE
#undef SETTING_TEXT

enum { REPORT_OFF, REPORT_ON };
enum { SETTING_TEXT_MAX = 1024 }; /* the room for a value, with its terminator */

typedef enum { SETTING_IS_NUMBER, SETTING_IS_CHOICE, SETTING_IS_TEXT } SettingKind;

typedef struct {
    SettingKind kind;
    const char *name, *help;
    int64_t *number; /* or the index of a choice */
    int64_t initial, least, most;
    const char *choices; /* separated by '|' */
    const char **text;
    const char *initial_text;
} Setting;

extern const Setting settings[];
extern const int setting_count;

/* Sets the variables from the environment, on its first call. Every call returns MPI_SUCCESS, or a
 * described error for the first STRAND_ name or value that is wrong. Any thread may call it. */
int settings_read(void);

/* Sets one variable from a value as a user would type it. Returns MPI_SUCCESS or a described error. */
int setting_parse(const Setting *setting, const char *value);

/* The name of a choice, which is `*length` long and not terminated; NULL past the last one. */
const char *setting_choice(const Setting *setting, int64_t index, int *length);
