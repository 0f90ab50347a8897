/* The striping of a file on Lustre, through the client's ioctls. Neither its headers nor its library are
 * needed. */
#pragma once

#include "src/core/api.h"

#include <fcntl.h>

/* A file is dealt to `count` storage targets, `unit` bytes at a time. 0 means unknown, or the default. */
typedef struct {
    int64_t unit, count;
} Striping;

/* Flags of open() that leave a new file without a layout, for lustre_set_striping to give it one. Other file
 * systems ignore them. Lustre calls them O_LOV_DELAY_CREATE. */
enum { LUSTRE_OPEN_WITHOUT_LAYOUT = O_NOCTTY | O_ASYNC };

/* A file that has a layout keeps it. One that cannot have `wanted` gets its folder's. */
void lustre_set_striping(int descriptor, Striping wanted);

/* Leaves *striping alone if Lustre does not tell. */
void lustre_get_striping(int descriptor, Striping *striping);
