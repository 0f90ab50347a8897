#pragma once

#include "src/core/request.h"
