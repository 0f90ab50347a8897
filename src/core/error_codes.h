/* What error codes stand for. Any thread may call these at any time. */
#pragma once

#include "src/core/api.h"

/* The name of a predefined class, such as "MPI_ERR_ARG"; NULL for any other number. */
const char *error_class_name(int error_class);

/* Adds the entry point that raises a described error to its text. `function` is a __func__. */
void error_name_function(int code, const char *function);

/* What MPI_Error_string gives. Returns false if `code` is none. */
bool error_text(int code, char text[MPI_MAX_ERROR_STRING]);

/* The error for a user's callback that returned `code`: that code itself if the user made it. */
int error_from_callback(int code, const char *callback);

/* The class of a code above MPI_ERR_LASTCODE, or -1. Copies its string unless `text` is NULL. */
int user_code_find(int code, char *text);

/* The value of the attribute MPI_LASTUSEDCODE. */
extern int user_code_last;

/* "MPI_x" for "PMPI_x". */
static inline const char *error_public_name(const char *function)
{
    return function + (function[0] == 'P');
}
