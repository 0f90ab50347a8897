#pragma once

/* Writes this rank's transport, binding, traffic and advice to standard error. */
/* Has the endpoints note where threads meet. */
void account_start(void);

void account_print(void);
