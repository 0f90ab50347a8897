/* The names that users give to communicators, datatypes and windows. Any thread may call these. */
#pragma once

/* Zeroed: no name has been set. */
typedef struct {
    char *text;
} ObjectName;

/* These check the user's arguments and return MPI error codes. `initial` is the name until one is set. */
int object_name_set(ObjectName *name, const char *text);
int object_name_get(const ObjectName *name, const char *initial, char *text, int *length);

void object_name_clear(ObjectName *name);
