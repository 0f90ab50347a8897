/* Info objects. They work before MPI_Init and after MPI_Finalize, and any thread may call anything here,
 * with no lock of level LOCK_LEAF held. A NULL `info` reads as an empty one. */
#pragma once

#include "src/core/api.h"
#include "src/core/text.h"

typedef struct Info Info;

/* MPI_ERR_INFO for a bad handle. MPI_INFO_NULL is allowed, and gives NULL. */
int info_check(MPI_Info handle, Info **info);

/* Whether the key is there. The value is cut to fit `size`; MPI_MAX_INFO_VAL + 1 always suffices. */
bool info_get(const Info *info, const char *key, char *value, size_t size);

/* These ignore spaces around the value and letter case. They return whether the key is there with a value
 * of that form, and leave *value alone otherwise. `choices` is "first|second"; *index counts from 0. */
bool info_get_bool(const Info *info, const char *key, bool *value);
bool info_get_number(const Info *info, const char *key, int64_t *value);
bool info_get_choice(const Info *info, const char *key, const char *choices, int *index);

/* The keys, in the order in which they were first set. */
int info_count(const Info *info);
bool info_key(const Info *info, int index, char key[MPI_MAX_INFO_KEY + 1]);

/* Building one to return:
 *
 *     Info *info = info_new();
 *     info_put(info, "key", "value");
 *     return info_finish(info, info_used);
 *
 * A lack of memory at any step is remembered, and info_finish frees the object and reports it, as it does a
 * NULL `handle`. */
Info *info_new(void);
void info_put(Info *info, const char *key, const char *value);
void info_put_bool(Info *info, const char *key, bool value);
void info_put_number(Info *info, const char *key, int64_t value);
void info_put_all(Info *info, const Info *from); /* no other thread knows `info` yet */
int info_finish(Info *info, MPI_Info *handle);

/* For one that the library keeps for itself. NULL is allowed. */
void info_free(Info *info);

/* For the entry points. info_set reports a lack of memory at once; info_remove says if the key was there. */
int info_set(Info *info, const char *key, const char *value);
bool info_remove(Info *info, const char *key);

/* The object behind MPI_INFO_ENV, which start-up fills. */
extern Info info_env;
