/* Which process is the rank. All that a rank starts inherit its launcher's variables, so the first MPI
 * program among them claims the rank, and the MPI programs that it starts in turn see the claim. One thread
 * at a time claims. */
#pragma once

#include <stdbool.h>

typedef enum {
    STANDING_ALONE, /* no launcher that we speak to has started it */
    STANDING_PMI,   /* it is a rank under such a launcher */
    STANDING_PMIX,
    STANDING_CHILD /* an MPI program that is a rank has started it */
} Standing;

/* Claims the rank for this process, unless another has. The claim ends with the process. */
Standing claim_rank(void);

/* Whether that has given STANDING_CHILD. Any thread may ask. */
bool claim_is_anothers(void);
