#include "src/diagnostics/diagnostics.h"

#include "src/core/settings.h"
#include "src/diagnostics/account.h"
#include "src/diagnostics/crash.h"
#include "src/diagnostics/reporter.h"
#include "src/diagnostics/stack.h"

void diagnostics_start(void)
{
    stacks_start();
    crashes_start();
    reporter_prepare();
    reporter_start();
    if (setting_report == REPORT_ON)
        account_start();
}

void diagnostics_rest(bool resting)
{
    resting ? reporter_stop() : reporter_start();
}

void diagnostics_finish(void)
{
    if (setting_report == REPORT_ON)
        account_print();
}
