#include "endpoints/progress/helper_signal.h"

#include <sys/eventfd.h>

HelperSignal helper_signal = {.descriptor = -1};
THREAD_LOCAL bool thread_is_helper;
THREAD_LOCAL bool helper_kicked_itself;

void helper_kick(void)
{
    const int descriptor = atomic_load(&helper_signal.descriptor);
    if (thread_is_helper)
        helper_kicked_itself = true;
    else if (descriptor >= 0)
        eventfd_write(descriptor, 1);
}

static void cut_short(HelperSleep least)
{
    if (UNLIKELY(atomic_load(&helper_signal.sleep) >= least) && !thread_is_helper &&
        atomic_exchange(&helper_signal.sleep, HELPER_SLEEP_SHORT) != HELPER_SLEEP_SHORT)
        helper_kick();
}

void helper_nudge(void)
{
    cut_short(HELPER_SLEEP_LONG);
}

void helper_remind(void)
{
    cut_short(HELPER_SLEEP_DEEP);
}
