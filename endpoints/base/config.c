#include "endpoints/base/config.h"

EndpointsConfig endpoints_config;
