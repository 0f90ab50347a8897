/* What an MPI operation means to a checker: the program's memory that it uses, and the threads that it
 * orders. Under a checker every call goes to a function that src/abi/generator/checked.py writes, and which
 * fills in a Use round the real call. Arguments are not yet checked, and bad ones describe nothing.
 *
 * An operation accesses its buffers as it starts and as it ends, each time before it orders its thread. So
 * its own messages never hide a race on them. Which messages other processes have linked cannot be known, so
 * all that this one has told any of them counts as coming before all that it hears later. */
#pragma once

#include "endpoints/base/checker.h"
#include "src/checkers/area.h"

enum { USE_POINTS_MAX = 4 };

typedef struct {
    const void *function; /* in the library, for reports */
    bool was_hidden;
    bool outlasts_call; /* a later call that does not name it ends it */
    int partitions;     /* of its one area, or 0 */
    uint64_t number;
    Area *areas; /* each holds a reference to its type */
    size_t area_count;
    const MPI_Status *status;             /* for AREA_AS_RECEIVED */
    OrderPoint *releases[USE_POINTS_MAX]; /* at the start */
    OrderPoint *acquires[USE_POINTS_MAX]; /* at the end */
} Use;

/* The first and the last step of a call, which is hidden in between. */
void use_open(Use *use, const void *function, void *return_address);
void use_close(Use *use);

/* The start and the end of its operation. `result` is the call's. */
void use_start(const Use *use);
void use_end(const Use *use, int result);

/* The parts of those, for requests. */
void use_start_area(const Use *use, const Area *area);
void use_end_area(const Use *use, const Area *area);
void use_release_points(const Use *use);
void use_acquire_points(const Use *use);
void use_drop_areas(Use *use);

/* The rest describes it. `flags` are AreaFlags. */
void use_memory(Use *use, unsigned flags, const void *base, MPI_Count count, MPI_Datatype type);

/* Blocks that follow each other. Nothing else is looked at if there are none. */
void use_blocks(Use *use, unsigned flags, const void *base, int blocks, MPI_Count count, MPI_Datatype type);

/* Returns the status for the call to fill, which is `spare` if the program wants none. What is written so far
 * is written only as far as that says. */
MPI_Status *use_status(Use *use, MPI_Status *status, MPI_Status *spare);

/* Order by way of other processes, and through the library's objects. */
void use_tells_others(Use *use);
void use_meets_others(Use *use);
void use_changes_object(Use *use);
void use_reads_object(Use *use);

void use_send(Use *use, const void *base, MPI_Count count, MPI_Datatype type, int dest, int tag,
              MPI_Comm comm);
void use_receive(Use *use, unsigned flags, void *base, MPI_Count count, MPI_Datatype type, int source,
                 int tag, MPI_Comm comm);
void use_probe(Use *use, int source, int tag, MPI_Comm comm);
void use_matched_receive(Use *use, void *base, MPI_Count count, MPI_Datatype type,
                         const MPI_Message *message);

/* Notes the number of partitions, and returns the count of all together. */
MPI_Count use_partitions(Use *use, int partitions, MPI_Count count);

/* A buffer of a one-sided operation. */
void use_origin(Use *use, unsigned flags, const void *base, MPI_Count count, MPI_Datatype type, int target);

/* After a call that shows this process what others have stored in a window. */
void use_window_stores(MPI_Win window);
