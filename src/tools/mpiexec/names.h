/* Published names, which all jobs of this mpiexec share. Both strings stay escaped. Main thread only. */
#pragma once

#include <stdbool.h>

/* False if the name is taken. */
bool names_publish(const char *service, const char *port);

/* False, or NULL, if it is not known. */
bool names_unpublish(const char *service);
const char *names_lookup(const char *service);
