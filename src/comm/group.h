/* Groups. They never change, so any thread may read one. */
#pragma once

#include "src/comm/rank_map.h"
#include "src/core/api.h"

typedef struct Group {
    Object object;
    int rank, size; /* rank is MPI_UNDEFINED if this process is no member */
    RankMap map;
    struct Session *session; /* that it derives from, with a reference; NULL in the world model */
} Group;

/* MPI_ERR_GROUP for a bad handle. `argument` is its name, for the message. */
int group_check(MPI_Group handle, const char *argument, Group **group);

/* A handle for the user, with its own share of the map; MPI_GROUP_EMPTY for an empty one. */
int group_from_map(const RankMap *map, struct Session *session, MPI_Group *handle);
int group_from_peers(const int *peers, int count, struct Session *session, MPI_Group *handle);
