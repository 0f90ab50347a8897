#include "src/core/call.h"

THREAD_LOCAL Call current_call;
