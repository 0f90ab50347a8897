/* The backtrace of a rank that crashes. */
#pragma once

/* Takes the signals of crashes that the program has left at their defaults. */
void crashes_start(void);
