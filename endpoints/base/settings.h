/* The variables behind endpoints/base/settings.def. They hold their defaults until start-up sets them. */
#pragma once

#include <stdint.h>

#define SETTING_NUMBER(variable, ...) extern int64_t variable;
#define SETTING_CHOICE(variable, ...) extern int64_t variable;
#define SETTING_TEXT(variable, ...) extern const char *variable;
#include "endpoints/base/settings.def"
#undef SETTING_NUMBER
#undef SETTING_CHOICE
#undef SETTING_TEXT

enum { TRANSPORT_AUTO, TRANSPORT_OFI, TRANSPORT_UCX };
enum { SETTING_ON, SETTING_OFF };
