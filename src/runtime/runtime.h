#pragma once

#include "src/core/runtime.h"
