/* Holds the helper thread's timer for batches during a recording. The linker puts this in front of the
 * library's function.
 *
 * A thread that loses its core between two sends would have its batch sent by that timer, and the functions
 * of every send would be reported, the more often the slower the machine. A poll still sends the batch. */
#include "endpoints/transport/net/service.h"
#include "perf/sharing/recorder.h"

bool __real_net_flush_batches(WorkerSet set);

bool __wrap_net_flush_batches(WorkerSet set)
{
    return recorder_state == RECORDER_OFF && __real_net_flush_batches(set);
}
