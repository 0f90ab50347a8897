/* Hydra kills the job when a rank's socket closes without "finalize", and closes the socket when it gets one.
 * But after MPI_Finalize a program may leave by _exit or exec, or may start a session that needs Hydra again.
 * So a shell holds the socket meanwhile, and finalises for this process if it is gone. One thread at a time
 * calls these. */
#pragma once

/* Without a shell it does nothing. */
void deputy_start(int pmi_socket);

/* The deputy, if there is one, leaves without a word. */
void deputy_dismiss(void);
