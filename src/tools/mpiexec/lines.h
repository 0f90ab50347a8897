/* Text files as people save them: any of LF, CRLF and CR ends a line, and a byte-order mark is dropped. */
#pragma once

#include "src/tools/mpiexec/common.h"

/* Empty lines too, so that an index gives a line's number. `kind` is for messages, as in "host file". Gives
 * up on a file that cannot be read or is no text. */
Words lines_of_file(const char *path, const char *kind);

/* For a file that each rank of a handed-over job needs, and whose host may not have it. Unless it is large,
 * it is noted in `lines_carried`, and taken from there if it is. That has a path and then a text for each. */
Words lines_of_carried_file(const char *path, const char *kind);
extern Words lines_carried;
