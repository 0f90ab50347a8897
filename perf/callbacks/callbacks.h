/* What the measurements share. Each is run by all ranks, and rank 0 prints its figures. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <time.h>

#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

/* Other libraries run the measurements that need only standard MPI. */
#ifdef MPIX_CONT_POLL_ONLY
#define HAS_CALLBACKS 1
#else
#define HAS_CALLBACKS 0
#endif

enum { LINE_PAIR = 128 /* processors fetch cache lines in pairs */ };

typedef struct {
    int rank, peer;
    int threads, posted, burst, milliseconds;
    bool in_order, multiple;
} Job;

extern Job job;

void require(bool holds, const char *otherwise);
void *allocate(size_t count, size_t size); /* zeroed, on cache lines of its own */
double seconds_of(clockid_t clock);
double now(void);
void pause_for(double seconds);
double sort_for_median(double *values, int count);
void report(const char *name, double value, const char *unit);
MPI_Request continuations_start(int flags);
void continuations_finish(MPI_Request *request);

void measure_testsome(void);
void measure_own_callbacks(void);
void measure_polled_callbacks(void);
void measure_shared_callbacks(void);
void measure_idle(void);
void measure_beside(void);
void measure_overlap(void);
void measure_event_loop(void);
