/* Message contents that tell one message, and one place in it, from another. */
#pragma once

#include "tests/support/test.h"

static inline unsigned char pattern_byte(unsigned serial, size_t offset)
{
    return (unsigned char)(serial * 131 + (serial >> 8) + offset * 7 + (offset >> 8));
}

static inline unsigned char *pattern_new(unsigned serial, size_t size)
{
    unsigned char *bytes = test_alloc(size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = pattern_byte(serial, i);
    return bytes;
}

static inline bool pattern_holds(const unsigned char *bytes, unsigned serial, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != pattern_byte(serial, i))
            return false;
    return true;
}

static inline bool status_is(const MPI_Status *status, int source, int tag, int bytes)
{
    int count;
    MPI_Get_count(status, MPI_BYTE, &count);
    return status->MPI_SOURCE == source && status->MPI_TAG == tag && count == bytes;
}
