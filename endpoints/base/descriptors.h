/* The limit on open descriptors. */
#pragma once

#include <sys/resource.h>

/* For those who keep descriptors for each peer, and would soon reach the usual soft limit of 1024. */
static inline void descriptors_allow_all(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}
