#include "src/core/truth.h"

_Atomic unsigned truth_unusual_sizes;
