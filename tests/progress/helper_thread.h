/* What the kernel shows of the helper thread. */
#pragma once

#include "endpoints/base/text.h"
#include "tests/support/test.h"

#include <glob.h>

/* The number that follows `label` in its status. */
static inline long helper_status(const char *label)
{
    glob_t threads;
    long value = -1;
    CHECK(glob("/proc/self/task/*/status", 0, NULL, &threads) == 0);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        char text[8192] = "";
        text_read_file(threads.gl_pathv[i], text, sizeof text);
        if (strstr(text, "helper\n"))
            value = strtol(strstr(text, label) + strlen(label), NULL, 10);
    }
    globfree(&threads);
    CHECK(value >= 0);
    return value;
}
