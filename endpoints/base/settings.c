/* Defines the settings of this layer, at their defaults. */
#include "endpoints/base/settings.h"

#define SETTING_NUMBER(variable, name, audience, initial, ...) int64_t variable = initial;
#define SETTING_CHOICE(variable, ...) int64_t variable;
#define SETTING_TEXT(variable, name, audience, initial, ...) const char *variable = initial;
#include "endpoints/base/settings.def"
