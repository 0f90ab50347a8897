/* What the library tells users about their program: hang reports, and the account at the end. */
#pragma once

/* Part of start-up: from now on waits report when STRAND_HANG_TIMEOUT or SIGURG says so. */
void diagnostics_start(void);

/* This rank has finished. Prints the account if STRAND_REPORT asks for it. */
void diagnostics_finish(void);
