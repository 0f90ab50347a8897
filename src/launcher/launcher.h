/* The program that started this process: our mpiexec, Hydra or Slurm by PMI-1, PRRTE or Slurm by PMIx, or
 * none, which makes a world of one. Start-up is launcher_start and launcher_announce, neither of which waits
 * for another rank. */
#pragma once

#include "endpoints/endpoints.h"

enum { LAUNCHER_VALUE_MAX = CARD_MAX, LAUNCHER_PORT_MAX = 1024 };

typedef struct {
    uint64_t id; /* the same in all its ranks, and another in every other job */
    int rank, size;
    int appnum;                          /* -1 if the launcher has none */
    int universe_size;                   /* -1 if the launcher has none */
    bool one_host;                       /* every rank is on this host */
    int local_size;                      /* ranks on this host */
    int socket;                          /* to a PMI-1 launcher, or -1 */
    const char *name;                    /* "none", "PMI-1" or "PMIx" */
    char parent_port[LAUNCHER_PORT_MAX]; /* empty unless MPI_Comm_spawn made this job */
} LauncherJob;

/* Fixed once launcher_start has succeeded. */
extern LauncherJob launcher_job;

/* Fails under a launcher that we cannot speak to. Does nothing after it has once succeeded. */
Result launcher_start(void);

/* Publishes this rank's card, which is printable, with no space, '=' or ';', and waits for nobody.
 * Unless `needs_all`, other ranks are free never to come. */
Result launcher_announce(const char *card, bool needs_all);

/* These wait until a rank, or every rank, has announced itself. No lock may be held. Without `progress` no
 * message moves meanwhile, and the thread takes no endpoint. */
Result launcher_await_rank(int rank);
Result launcher_await_all(bool progress);

/* The card of a rank that has announced itself. Any thread may call it, with locks held (it takes one of
 * LOCK_LEAF). */
Result launcher_card(int rank, char card[LAUNCHER_VALUE_MAX]);

/* A barrier of the whole job, after launcher_await_all. Messages move meanwhile. */
Result launcher_fence(void);

/* At the exit of a rank that has not called that: it does so if other ranks, or the launcher, need it to. */
void launcher_fence_if_awaited(void);

/* The same number, from 0, for ranks on the same host. It asks the launcher nothing. */
int launcher_node_of(int rank);

/* Has the launcher end the whole job with that exit status, and exits. The caller has printed why. Any
 * thread may call it at any time, also before launcher_start. */
_Noreturn void launcher_abort(int status);

/* Whether that is another launcher than our mpiexec. */
bool launcher_is_foreign(void);

/* Tells our mpiexec that the hang report for the job's time limit is out, so that it ends the job. Returns
 * false under any other launcher. Any thread may call it at any time. */
bool launcher_tell_reported(void);

/* While a rank rests, our mpiexec takes its exit as it would after launcher_finish, and barriers no longer
 * wait for it once it has gone. All the other calls still work. Other launchers take its exit
 * only after launcher_fence, since their barriers would wait for it for ever. */
void launcher_rest(bool resting);

/* Tells our mpiexec that this process is, or is no longer, connected to that job. Returns whether that is a
 * job of the same mpiexec, which then ends either if the other fails. */
bool launcher_tie(uint64_t job, bool tied);

/* Tells the launcher that this rank may exit; one that exits between start and finish fails the job. It is
 * for good, so where sessions may start again, call it at exit. It does nothing in a forked child. */
void launcher_finish(void);
