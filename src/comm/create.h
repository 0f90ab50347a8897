/* What the constructors that start from bare groups share. */
#pragma once

#include "src/comm/draft.h"
#include "src/comm/group.h"

/* The arguments that MPI_Comm_create_from_group and MPI_Intercomm_create_from_groups have in common. */
typedef struct {
    ErrhandlerSlot errhandler;
    bool has_errhandler;
    Group *group;
    Info *hints;
    int tag;                   /* from the stringtag */
    Participants participants; /* of the group, unless that is empty */
} GroupCall;

int group_call_enter(GroupCall *call, MPI_Group group, const char *stringtag, MPI_Info info,
                     MPI_Errhandler errhandler, MPI_Comm *newcomm, const char *function);
int group_call_leave(GroupCall *call, int error, const Comm *made, MPI_Comm *newcomm, const char *function);

static inline Heritage group_call_heritage(const GroupCall *call)
{
    return (Heritage){&call->errhandler, call->group->session};
}

/* MPI_ERR_TAG for a negative tag. */
int creation_tag_check(int tag);
