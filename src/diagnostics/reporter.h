/* The reporter thread. It sleeps until this rank wishes for a hang report, or another rank is making one. */
#pragma once

/* Part of start-up, before any peer can send. Takes the signals that ask for a report. */
void reporter_prepare(void);

/* It runs while MPI does. One thread at a time calls these. */
void reporter_start(void);
void reporter_stop(void);
