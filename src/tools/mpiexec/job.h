/* Jobs and their ranks: the one from the command line, and those that MPI_Comm_spawn adds. Those that are
 * connected stand or fall together. Only the main thread enters. */
#pragma once

#include "src/launcher/abi.h"
#include "src/tools/mpiexec/placement.h"
#include "src/tools/mpiexec/plan.h"

#include <signal.h>
#include <sys/types.h>

/* A descriptor that the main loop watches. */
typedef struct Watch {
    int fd; /* -1 once closed */
    void (*readable)(struct Watch *watch);
} Watch;

void watch_add(Watch *watch);
void watch_close(Watch *watch);

typedef enum { RANK_STARTED, RANK_INITIALISED, RANK_FINALISED } RankStage;

typedef struct Rank {
    Watch socket;
    struct Job *job;
    int number, appnum;
    pid_t pid;     /* of our child; 0 once it has ended */
    pid_t client;  /* of the process that speaks PMI, which under a wrapper script is another */
    pid_t greeter; /* the client that last said "init" */
    int turn;      /* how many MPI programs it has begun; a script may run several */
    int lifeline;
    uint64_t secret; /* of its ticket */
    RankStage stage;
    bool in_barrier, ended;
    bool needs_all; /* in a barrier, it cannot go on without every rank */
    int announced;  /* the last turn in which it has been in a barrier */
    char *input;    /* the start of a request */
    size_t used;
} Rank;

typedef struct Job {
    struct Job *next, **link;
    uint64_t id;
    int number; /* 0 for the first */
    int size, universe_size;
    int running, initialised, in_barrier;
    int needing_all; /* of those in the barrier */
    int turn;        /* the highest of its ranks' */
    Plan plan;
    Rank *ranks;
    void *store;   /* the PMI server's */
    char *failure; /* why a spawned job did not start, which is its parent's error and not the end of all */
    bool failure_told;
    struct Job *next_over; /* of those to be freed */

    struct TieEnd *ties; /* ties.c's, as is the next */
    bool marked;

    /* fit.c's: the first rank that has another library than Strand's, and whether any has Strand's. */
    Rank *stranger;
    Abi stranger_abi;
    bool on_strand, fit_told;

    bool reported; /* it has printed its hang report at the time limit */

    /* A failure is ending it while other jobs go on. The times are in milliseconds, and 0 once past. */
    bool failed;
    uint64_t signal_at, kill_at;
} Job;

/* `mask` is the signal mask for ranks. */
void jobs_prepare(const sigset_t *mask);

/* Takes the plan, which has been resolved. `parent_port` may be NULL. */
Job *job_start(Plan *plan, const char *parent_port);

/* For a request from `parent`. Takes the plan. Returns NULL with *why set to text that the caller frees. */
Job *job_spawn(const Rank *parent, Plan *plan, const char *port, char **why);

/* A job of one, whose rank is a process that is already running at the other end of `socket`. */
void job_adopt(int socket);

/* The adopted rank says which job it belongs to. Does nothing for any other. */
void job_set_id(Job *job, uint64_t id);

/* NULL if there is none, or it has ended. One that failed to start is there until job_tell_failure. */
Job *job_with_id(uint64_t id);
void job_tell_failure(Job *job);

/* Also frees the spawned jobs that have ended. */
bool jobs_running(void);

/* The newest job, from which `next` leads to all. */
Job *jobs_newest(void);

/* Collects the children that have ended, and judges them. */
void jobs_reap(void);

/* mpiexec has had this signal, with that si_code. If it was typed, most ranks have it too, and get no
 * second. */
void jobs_note_signal(int signal, int code);
void jobs_signal(int signal);
void job_signal(const Job *job, int signal);

/* SIGKILL, also for an adopted rank. */
void job_kill(const Job *job);

/* Kills every descendant, and waits for them. */
void jobs_kill(void);

/* "rank 3 (program, pid 123) " and then the text is why its job and the connected ones end, with that exit
 * status. */
void rank_fail(Rank *rank, int status, const char *format, ...) PRINTF_LIKE(3, 4);
void rank_disconnected(Rank *rank);
