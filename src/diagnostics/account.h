#pragma once

/* Writes this rank's transport, binding, traffic and advice to standard error. */
void account_print(void);
