/* A schedule is one rank's part in one collective: steps that run in order, in rounds. Transfers only start
 * when their step runs, and a round's end waits for them. Every form of a collective runs the same schedule.
 *
 * Building touches neither the communicator nor the data. A lack of memory is remembered until schedule_seal,
 * so builders do not check for it. One thread at a time uses a schedule. */
#pragma once

#include "endpoints/protocol/transfer.h"
#include "src/coll/collective.h"
#include "src/coll/label.h"
#include "src/coll/team.h"

typedef enum {
    STEP_SEND,
    STEP_RECEIVE,
    STEP_RECEIVE_OPERAND, /* is combined next */
    STEP_RECEIVE_ANY_SIZE,
    STEP_RECEIVE_TOKEN,
    STEP_WAIT,
    STEP_COPY,
    STEP_COMBINE,
    STEP_GIVE_UP,     /* after an error, leaves out all further transfers */
    STEP_FOLLOW_ROOT, /* rebuilds the rest of a broadcast if the root announced another size */
    STEP_NODE_REDUCE, /* these two go through shared memory and wait, so only blocking calls have them */
    STEP_NODE_BCAST
} StepKind;

typedef struct {
    StepKind kind : 8;
    bool remote;
    int rank; /* of the other end; the root's place in the node for STEP_NODE_* */
    union {
        struct {
            Buffer buffer, from;
        };
        struct {
            const void *a, *b;
            void *out;
            int64_t count;
        };
    };
} Step;

/* A transfer of the current round. */
typedef struct {
    Transfer transfer;
    const Step *step;
} Flight;

/* An odd length, so that data seldom passes for a token. */
enum { TOKEN_BYTES = 13 };

/* What a broadcast needs in order to be rebuilt. */
typedef struct {
    Buffer data;
    int root;
    uint64_t *header; /* the root's size, and then the data if it is short */
    uint64_t size;    /* that the steps were built for */
} BcastPlan;

typedef struct Schedule {
    /* Given. */
    const Placement *placement;
    int remote_size;             /* 0 on an intracommunicator */
    struct SharedBuffer *shared; /* NULL unless steps may use the node's shared memory */
    Reduction reduction;

    /* Built. */
    Step *steps;
    int count, capacity;
    Flight *flights;
    int width, widest; /* transfers in the last round, and in any */
    struct Scratch *blocks;
    size_t small_used, scratch_bytes;
    bool exact; /* less data than expected is an error too, and a rank that has failed sends none */
    bool rehearsing, out_of_memory;
    uint64_t token[2];
    BcastPlan bcast;

    /* Running. */
    struct Comm *comm;
    Operation *parent; /* of its transfers; NULL in a blocking call */
    Label label;
    int next, started, landed, error;
    bool given_up, abandoned;
    bool copies_too; /* a long block, while its sends are under way */

    /* Room that spares small schedules any allocation. */
    Step small_steps[40];
    Flight small_flights[8];
    _Alignas(max_align_t) char small_scratch[2048];
} Schedule;

void schedule_init(Schedule *schedule, const Placement *placement, int remote_size);
void schedule_clear(Schedule *schedule);

/* Adds the steps of a collective, and seals the schedule. */
int schedule_build(Schedule *schedule, const Collective *call);

/* Makes it ready to run. Fails only with MPI_ERR_NO_MEM. */
int schedule_seal(Schedule *schedule);

/* Memory that lasts as long as the schedule. NULL without memory, and in a rehearsal. */
void *schedule_scratch(Schedule *schedule, size_t size);

/* The base of room for `count` elements of the reduction. */
void *schedule_scratch_elements(Schedule *schedule, int64_t count);

/* Rehearsals leave these out. */
void schedule_add(Schedule *schedule, Step step);
void schedule_copy(Schedule *schedule, Buffer to, Buffer from);
void schedule_combine(Schedule *schedule, const void *a, const void *b, void *out, int64_t count);

void schedule_transfer(Schedule *schedule, StepKind kind, const Team *team, int member, Buffer buffer);
void schedule_wait(Schedule *schedule);

/* Ends the round if it has as many transfers as a rank should have under way. */
void schedule_pace(Schedule *schedule);

static inline void schedule_send(Schedule *schedule, const Team *team, int member, Buffer buffer)
{
    schedule_transfer(schedule, STEP_SEND, team, member, buffer);
}

static inline void schedule_receive(Schedule *schedule, const Team *team, int member, Buffer buffer)
{
    schedule_transfer(schedule, STEP_RECEIVE, team, member, buffer);
}

/* `count` elements of the reduction, from element `first` of a vector. */
static inline Buffer schedule_elements(const Schedule *schedule, const void *base, int64_t first,
                                       int64_t count)
{
    return datatype_buffer(reduction_at(&schedule->reduction, base, first), count, schedule->reduction.type);
}

/* Ranks that disagree on a size may choose different algorithms, and then wait for each other for ever. So a
 * rank that chooses one for long data first rehearses the one for short data: between these two calls, every
 * transfer carries only the size. Where each rank's result depends on all ranks, each then knows whether all
 * agree, and gives up if not.
 *
 * Elsewhere only some ranks find out, and the others may be left waiting. So those collectives give no more
 * of the size than their pattern of messages depends on. */
enum { ANY_LONG_SIZE = 0 };

void schedule_rehearse(Schedule *schedule, size_t size);
void schedule_end_rehearsal(Schedule *schedule);

/* As levels_make, with the schedule's shared memory and the order that its operation needs. */
Levels schedule_levels(const Schedule *schedule, int root);

/* The ranks that a root or a block's index names: the other group's, on an intercommunicator. */
Team schedule_partners(const Schedule *schedule);

/* Running a sealed schedule, any number of times. schedule_advance returns whether it has ended, with its
 * outcome in `error`. */
void schedule_start(Schedule *schedule);
bool schedule_advance(Schedule *schedule, bool wait);

/* Of a schedule that has not ended: whether its next step is a user's operation that this thread may not
 * call. schedule_advance stops before that. */
bool schedule_needs_program(const Schedule *schedule);

/* Of a schedule that has not ended: the step of the first transfer that is still under way, or NULL. */
const Step *schedule_awaited(const Schedule *schedule);

/* For a collective that other ranks will not go through with. It cancels the transfers, and the schedule ends
 * once those have. */
void schedule_abandon(Schedule *schedule, int error);

/* Runs a new one to its end, clears it, and returns its error. */
int schedule_run_once(Schedule *schedule);
