#pragma once

#include "src/core/settings.h"
