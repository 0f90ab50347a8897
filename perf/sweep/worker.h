/* What the parts of strand_sweep's measuring program share. It is standard MPI with no hints, so that any
 * implementation can run it.
 *
 * A lane is one stream of work between its ends: one end that sends to itself, two, or the members of a
 * collective. An end is a thread. The same lanes run in few ranks of many threads, or in a rank for each end.
 */
#ifndef SWEEP_WORKER_H
#define SWEEP_WORKER_H

#include <mpi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { BATCH = 64, BATCH_OF_LARGE = 8, LINE = 128 };

/* One end of a lane. One thread uses it at a time. */
typedef struct {
    _Alignas(LINE) int id;
    int end;      /* which end this is, and its rank if the lane has a communicator */
    bool first;   /* end 0, which sends in the patterns that go one way */
    bool warming; /* the clock has not started */
    int stride;   /* from one word that is written and checked to the next */
    MPI_Comm comm;
    int peer, tag;      /* a halo's faces count up from this tag */
    int from, from_tag; /* what receives name, which may be wildcards */
    MPI_Comm control;   /* where the ends agree to stop */
    int control_peer, control_tag;
    uint64_t *out, *in;    /* a batch of messages each */
    MPI_Request *requests; /* two batches */
    MPI_Datatype column;
    MPI_Win window;
    uint64_t *exposed; /* the memory of a created window */
    int64_t serial;    /* operations so far */
    int64_t arrived;   /* messages that polling has found */
    double deadline;
    pthread_t thread;
} Lane;

/* Which words of a message the timed part writes and checks. The warm-up takes all. */
typedef enum { OUTER_WORDS, EVERY_LINE, EVERY_WORD } Touch;
typedef enum { NO_WINDOW, ALLOCATED_WINDOW, CREATED_WINDOWS } Windows;

typedef struct {
    const char *name;
    bool (*round)(Lane *lane);      /* a few operations; all ends return false from the same round */
    void (*call)(const Lane *lane); /* what a round of a collective repeats */
    Touch touch;
    int depth; /* of a batch, if not the usual one */
    Windows windows;
    void (*open)(Lane *lane), (*close)(Lane *lane); /* optional; the end's own thread opens */
} Pattern;

/* Each list ends with an entry that has no name. */
extern const Pattern message_patterns[], halo_patterns[], polling_patterns[], collective_patterns[],
    one_sided_patterns[];

/* The main thread writes this, and only while it is alone. */
typedef struct {
    const Pattern *pattern;
    int rank, ranks;
    int first_ranks; /* how many ranks hold first ends */
    int lanes, ends;
    int words; /* in a message */
    int batch; /* messages in flight; a halo's faces */
    int steps; /* exchanges in a round */
} Job;

extern Job job;

_Noreturn void fail(const char *why);
/* The block is zeroed, and aligned to a page. */
void *allocate(size_t size);
bool has_time(const Lane *lane);
/* All ends call it, and get the same answer. */
bool agree_to_go_on(const Lane *lane);

/* All ranks call these together, in the main thread, with the ends that they hold. */
void windows_open(Lane *ends, int count);
void windows_close(Lane *ends, int count);

static inline void require(bool holds, const char *otherwise)
{
    if (!holds)
        fail(otherwise);
}

static inline uint64_t *sent(const Lane *lane, int slot)
{
    return lane->out + (size_t)slot * job.words;
}

static inline uint64_t *received(const Lane *lane, int slot)
{
    return lane->in + (size_t)slot * job.words;
}

/* A first word that no other message of the job has. */
static inline uint64_t stamp(const Lane *lane, int64_t serial)
{
    return ((uint64_t)lane->id << 48) + ((uint64_t)serial << 8);
}

/* The words of a message count up from the first. */
static inline uint64_t *fill(const Lane *lane, uint64_t *message, uint64_t first)
{
    for (size_t i = 0, end = job.words, step = lane->stride; i < end; i += step)
        message[i] = first + i;
    return message;
}

/* The message is the sum of that many copies of what fill writes. */
static inline void check_sum(const Lane *lane, const uint64_t *message, uint64_t first, uint64_t copies)
{
    uint64_t wrong = 0;
    for (size_t i = 0, end = job.words, step = lane->stride; i < end; i += step)
        wrong |= message[i] ^ copies * (first + i);
    require(!wrong, "wrong data arrived");
}

static inline void check(const Lane *lane, const uint64_t *message, uint64_t first)
{
    check_sum(lane, message, first, 1);
}

/* For a buffer whose next message may be the same: spoils it, so that it cannot pass twice. */
static inline void consume(const Lane *lane, uint64_t *message, uint64_t first)
{
    check(lane, message, first);
    *message = ~first;
}

static inline uint64_t *fill_slot(const Lane *lane, int slot)
{
    return fill(lane, sent(lane, slot), stamp(lane, lane->serial + slot));
}

static inline void check_batch(const Lane *lane, const uint64_t *messages)
{
    for (int i = 0; i < job.batch; i++)
        check(lane, messages + (size_t)i * job.words, stamp(lane, lane->serial + i));
}

#endif
