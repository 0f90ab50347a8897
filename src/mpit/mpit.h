/* What the files of the tool interface share. Its functions return their errors and call no handler. */
#pragma once

#include "src/core/api.h"

/* One mutex guards every handle of the interface. It is not a Lock, since a tool's threads may enter at any
 * time, whatever thread level the program asks of MPI. Nothing else is locked or called while it is held. */
void mpit_lock(void);
void mpit_unlock(void);

bool mpit_ready(void);

/* MPI_SUCCESS, MPI_T_ERR_NOT_INITIALIZED or MPI_T_ERR_INVALID_INDEX. */
int mpit_check_index(int index, int count);

/* All of a function that returns one number. */
int mpit_return_number(int number, int *result);

/* All of a function that looks a name up among `count`. */
int mpit_find_name(const char *name, const char *(*name_of)(int index), int count, int *index);

/* Returns a string by the interface's convention. The last two may be NULL. */
void mpit_return_text(const char *text, char *buffer, int *length);

/* Returns an empty info object, unless `info` is NULL. */
int mpit_return_info(MPI_Info *info);

/* Stores an answer that the caller may have declined by passing NULL. */
static inline void mpit_answer(int *place, int value)
{
    if (place)
        *place = value;
}

/* An enumeration names the values 0, 1 and so on. */
struct MPI_ABI_T_enum {
    const char *name;
    const char *items; /* separated by '|' */
};

/* The one handle for that name. NULL without memory. */
MPI_T_enum mpit_enum(const char *name, const char *items);

/* For the last MPI_T_finalize. */
void pvar_sessions_end(void);
void event_registrations_end(void);
