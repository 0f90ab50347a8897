/* What the library tells users about their program: hang reports, and the account at the end. */
#pragma once

/* Part of start-up: from now on waits report when STRAND_HANG_TIMEOUT or SIGURG says so. */
void diagnostics_start(void);

/* This rank is about to wait for the others to finish. Prints the account if STRAND_REPORT asks for it. */
void diagnostics_finish(void);

/* Call now and then during that last wait, which is the launcher's and not a Waiter's. */
void diagnostics_await_others(void);
