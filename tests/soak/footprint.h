/* What the process holds, and whether that grows. */
#pragma once

/* Call between epochs, with the quarter of the run that is under way, from 0. */
enum { QUARTERS = 4 };
void footprint_sample(int quarter);
void footprint_print(void);

/* For a run long enough that pools have reached their high-water marks in the first half. */
void footprint_check_growth(void);

/* For a run of any length: the process comes back to the files that it had open or mapped at the mark, those
 * of shared memory included. Sockets do not count, since endpoints connect as they need. */
void footprint_mark(void);
void footprint_check_return(void);
