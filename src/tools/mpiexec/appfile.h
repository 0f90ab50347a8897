/* The file of --app and -configfile: on each line, what would stand between two colons of a command line. */
#pragma once

#include "src/tools/mpiexec/common.h"

#define LINE_END "\n" /* no word of a file can be this */

/* The words of the file, with LINE_END after each line that has any. Quotes keep a word together, a backslash
 * at the end of a line continues it, and a word that begins with '#' starts a comment. Nothing is
 * expanded. */
Words appfile_words(const char *path);
