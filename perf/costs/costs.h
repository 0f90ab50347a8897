/* A crowd is a kind of thing that a program can keep many of. An operation is timed beside a crowd that it
 * has nothing to do with. Each chapter's file has a table of crowds. Both ranks make the same calls. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    union {
        MPI_Comm comm;
        MPI_Group group;
        MPI_Datatype type;
        MPI_Op op;
        MPI_Info info;
        MPI_Errhandler handler;
        MPI_Session session;
        MPI_Message message;
        MPI_Win window;
        MPI_File file;
        MPI_T_cvar_handle control;
        MPI_T_pvar_handle counter;
        MPI_T_pvar_session tool_session;
        MPI_Request second; /* the other end of `request` */
        void *memory;
        int number;
    };
    MPI_Request request; /* null at first. If `remove` leaves one, the time to remove includes its wait. */
    int index, value;
} Member;

typedef struct {
    const char *name;
    void (*run)(void);
} Operation;

typedef struct {
    const char *name;
    int count; /* N, before scaling */
    void (*add)(Member *member), (*remove)(Member *member);
    const Operation *operations; /* beside the common ones; ends with a null name. May be null. */
    void (*set_up)(int count), (*tear_down)(void); /* not timed; may be null */
    bool is_queue;                                 /* members can leave only oldest first */
} Crowd;

/* Operations use TAG_OPERATION, and crowds the tags from TAG_CROWD up. */
enum { TAG_OPERATION, TAG_MEETING, TAG_CROWD };

/* Both communicators are new for each crowd. Operations use the first. Alone, a rank is its own peer. */
extern MPI_Comm main_comm, side_comm;
extern int own_rank, peer;

/* Each ends with a null name. */
extern const Operation common_operations[];
extern const Crowd message_crowds[], collective_crowds[], object_crowds[], window_crowds[], file_crowds[],
    tool_crowds[];

/* Zeroed. Ends the job if there is no memory. */
void *allocate(size_t count, size_t size);
_Noreturn void fail(const char *cause);
