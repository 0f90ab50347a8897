/* The program that started this process: our mpiexec, Hydra or Slurm by PMI-1, PRRTE or Slurm by PMIx, or
 * none, which makes a world of one. Start-up is launcher_start, puts, launcher_fence; then gets. */
#pragma once

#include "endpoints/endpoints.h"

enum { LAUNCHER_KEY_MAX = 24, LAUNCHER_VALUE_MAX = CARD_MAX, LAUNCHER_PORT_MAX = 1024 };

typedef struct {
    int rank, size;
    int appnum;                          /* -1 if the launcher has none */
    int universe_size;                   /* -1 if the launcher has none */
    bool one_host;                       /* every rank is on this host */
    int local_size;                      /* ranks on this host */
    const char *name;                    /* "none", "PMI-1" or "PMIx" */
    char parent_port[LAUNCHER_PORT_MAX]; /* empty unless MPI_Comm_spawn made this job */
} LauncherJob;

/* Fixed once launcher_start has succeeded. */
extern LauncherJob launcher_job;

/* Fails under a launcher that we cannot speak to. Does nothing after it has once succeeded. */
Result launcher_start(void);

/* Publishes a value of this rank, which any rank can get after the next fence. A key is a short lower-case
 * word and is put once; a value is printable, with no space, '=' or ';', and shorter than LAUNCHER_VALUE_MAX.
 */
Result launcher_put(const char *key, const char *value);

/* A barrier of the whole job. While it waits it calls `idle`, unless that is NULL, with no lock held: again
 * at once if that returned true, else within 10 ms. `idle` and other threads may call launcher_get.
 */
Result launcher_fence(bool (*idle)(void));

/* What `rank` put. Any thread may call it, with locks held (it takes one of LOCK_LEAF). */
Result launcher_get(int rank, const char *key, char value[LAUNCHER_VALUE_MAX]);

/* The same number, from 0, for ranks on the same host. It asks the launcher nothing. */
int launcher_node_of(int rank);

/* Has the launcher end the whole job with that exit status, and exits. The caller has printed why. Any
 * thread may call it at any time, also before launcher_start. */
_Noreturn void launcher_abort(int status);

/* While a rank rests, our mpiexec takes its exit as it would after launcher_finish, and barriers no longer
 * wait for it once it has gone. All the other calls still work. Other launchers are told nothing. */
void launcher_rest(bool resting);

/* Tells the launcher that this rank may exit; one that exits between start and finish fails the job. It is
 * for good, so where sessions may start again, call it at exit. It does nothing in a forked child. */
void launcher_finish(void);
