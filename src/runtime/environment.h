#pragma once

#include "src/environment/environment.h"
