#include "src/core/call.h"

THREAD_LOCAL Call current_call;
FailedTestHook *_Atomic call_on_failed_test;
