/* What kind of file system an open file is on, and what follows from that. Any thread may call these. */
#pragma once

#include "src/io/lustre.h"

typedef struct {
    bool nfs;
    bool contended;    /* writers that share a stripe or block take it from each other */
    Striping striping; /* with the block as the unit if there are no stripes; 0 if that is a page or less */
} FileSystem;

/* A file name without a prefix such as "ufs:", by which programs choose a driver of other libraries. */
const char *file_system_path(const char *name);

/* Whether an open file is on NFS, or its name has the prefix "nfs:". */
bool file_system_is_nfs(const char *name, int descriptor);

/* One rank asks this for all. `hinted` stands in for what the file system does not tell. With `apply`, which
 * follows an open with LUSTRE_OPEN_WITHOUT_LAYOUT, a new file on Lustre is striped so. */
FileSystem file_system_examine(const char *name, int descriptor, Striping hinted, bool apply);

/* Whether it is a regular file, and a lock that is granted on it holds against every node. */
bool file_system_has_locks(int descriptor);
