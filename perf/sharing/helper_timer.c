/* Holds what the helper thread does by its timer during a recording. The linker puts these in front of the
 * library's functions.
 *
 * A thread that loses its core between two sends would have its batch sent by that timer, and the functions
 * of every send would be reported, the more often the slower the machine. A poll still sends the batch.
 * Likewise the looks at what is under way would have the functions that count it reported. */
#include "endpoints/assist.h"
#include "endpoints/helper.h"
#include "endpoints/progress/helper_signal.h"
#include "endpoints/transport/net/service.h"
#include "perf/sharing/recorder.h"

bool __real_net_flush_batches(WorkerSet set);

bool __wrap_net_flush_batches(WorkerSet set)
{
    return recorder_state == RECORDER_OFF && __real_net_flush_batches(set);
}

static HelperChore *_Atomic chore;

static bool chore_unless_recording(void)
{
    HelperChore *function = chore;
    return recorder_state == RECORDER_OFF && function();
}

void __real_helper_set_chore(HelperChore *function);

void __wrap_helper_set_chore(HelperChore *function)
{
    chore = function;
    __real_helper_set_chore(chore_unless_recording);
}

uint64_t __real_assist_serve(Assist *assist, uint64_t now);

uint64_t __wrap_assist_serve(Assist *assist, uint64_t now)
{
    if (recorder_state == RECORDER_OFF)
        return __real_assist_serve(assist, now);
    if (!helper_signal.awaiting) /* as it is while callbacks keep coming */
        helper_signal.awaiting = true;
    return HELPER_TICK_LONG;
}
