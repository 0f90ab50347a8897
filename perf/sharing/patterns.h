/* The communication patterns of the audit. In each, threads differ in communicator, peer, tag or target. */
#pragma once

#include <mpi.h>
#include <stdbool.h>

enum { THREADS = 64, NEIGHBOURS = 26 };

/* One thread's part. Nothing in it shares a cache line with another's. */
typedef struct {
    _Alignas(64) int index;
    int peer;
    MPI_Comm comm;
    MPI_Win window;
    int first_tag, faces;
    bool any_source, any_tag;
    long round;
    _Atomic int pending; /* callbacks */
    char *out, *in;
    MPI_Request requests[2 * NEIGHBOURS], continuations;
} Worker;

typedef enum { OWN_COMM, OWN_TAGS, OWN_PEER } Separation;

/* Who has used a worker's communicator and tags before its own thread does. */
typedef enum { NOBODY, MAIN_THREAD, NEXT_THREAD } FirstUser;

typedef struct {
    const char *name;
    Separation separation;
    int faces;
    int (*round)(Worker *worker); /* returns how many operations it made */
    void (*open)(Worker *worker); /* by the main thread, for one worker after another; may be null */
    void (*close)(Worker *worker);
    bool any_source, any_tag;
    FirstUser first_user;
} Pattern;

/* Returns null if there is none of that name. */
const Pattern *pattern_find(const char *name);

/* The main thread of every rank calls these. The first returns how many of the workers this rank has. */
int pattern_open(const Pattern *pattern, Worker *workers, int most);
void pattern_close(const Pattern *pattern, Worker *workers, int count);
