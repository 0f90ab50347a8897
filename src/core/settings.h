/* The variables behind every setting, and the table that parsing, strand_info and MPI_T share.
 *
 * Settings are written only before MPI starts, so afterwards any thread reads them without a lock. */
#pragma once

#include "endpoints/base/settings.h"

#include <stdbool.h>
#include <stddef.h>

#define SETTING_NUMBER(variable, ...) extern int64_t variable;
#define SETTING_CHOICE(variable, ...) extern int64_t variable;
#define SETTING_TEXT(variable, ...) extern const char *variable;
#include "src/core/settings/all.def"
#undef SETTING_NUMBER
#undef SETTING_CHOICE
#undef SETTING_TEXT

enum { REPORT_OFF, REPORT_ON };
enum { SETTING_TEXT_MAX = 1024, CHOICE_MAX = 64 }; /* with the terminator */

typedef enum { SETTING_IS_NUMBER, SETTING_IS_CHOICE, SETTING_IS_TEXT } SettingKind;

typedef enum { FOR_USERS, FOR_TUNING, FOR_TESTS, AUDIENCE_COUNT } SettingAudience;

typedef struct {
    SettingKind kind;
    SettingAudience audience;
    const char *name, *help;
    int64_t *number; /* or the index of a choice */
    int64_t initial, least, most;
    const char *choices; /* separated by '|' */
    const char **text;
    const char *initial_text;
} Setting;

extern const Setting settings[];
extern const int setting_count;

/* Sets the variables from the environment, and does nothing after one success. Returns MPI_SUCCESS, or a
 * described error for the first STRAND_ name or value that is wrong. Any thread may call it. */
int settings_preview(void);

/* The same, for start-up. Success fixes the settings, by which the library is then sized. */
int settings_read(void);
bool settings_fixed(void);

/* For a tool, which may read and write values while another thread starts MPI. Between these, the settings do
 * not become fixed. */
void settings_lock(void);
void settings_unlock(void);

/* Keeps a copy of a text setting's value. Fails if it does not fit SETTING_TEXT_MAX. */
bool setting_store_text(const Setting *setting, const char *value);

/* Lists of names that '|' separates. choices_name fails for an index that is not in the list. */
int choices_count(const char *choices);
bool choices_name(const char *choices, int64_t index, char name[CHOICE_MAX]);
