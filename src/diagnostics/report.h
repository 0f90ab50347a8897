/* The text of a hang report. Only the reporter thread enters. */
#pragma once

#include "src/diagnostics/census.h"

/* Writes it to standard error at once. `cause` ends its first line. */
void report_print(const Census *census, const char *cause);
