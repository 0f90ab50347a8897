/* The calls of src/p2p, for the requests that it leaves to this folder. Any thread may enter. */
#pragma once

#include "src/continue/types.h"

extern const HeldCalls continuation_calls;
