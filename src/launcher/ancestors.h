/* What /proc shows of the processes between this one and its launcher. Where it shows nothing, the answers
 * are 0 and false. */
#pragma once

#include <stdbool.h>

int ancestor_parent(int pid);

/* Whether it was started with the value that the variable has here. */
bool ancestor_shares_variable(int pid, const char *name);

/* Whether the name of its program starts with that text. */
bool ancestor_is_called(int pid, const char *start);

/* Whether that text is in the name of a file that it has mapped. */
bool ancestor_maps(int pid, const char *text);
