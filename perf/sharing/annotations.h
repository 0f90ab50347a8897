/* Read before every source file of the audited library.
 *
 * In locks/ an acquire or release annotation stands for a write that is made in assembly, and the recorder
 * counts it as one. Elsewhere it describes an order that arises through other processes, and writes nothing.
 */
#pragma once

#include "locks/sanitizer.h"

#define ANNOTATES_A_WRITE \
    (__builtin_strncmp(__FILE__, AUDIT_LOCKS_FOLDER, sizeof AUDIT_LOCKS_FOLDER - 1) == 0)
#define sanitizer_acquire(address) (ANNOTATES_A_WRITE ? sanitizer_acquire(address) : (void)(address))
#define sanitizer_release(address) (ANNOTATES_A_WRITE ? sanitizer_release(address) : (void)(address))
