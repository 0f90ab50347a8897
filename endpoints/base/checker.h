/* Tools that check the program at run time: Valgrind's Memcheck, and the sanitizers of a program that was
 * built with one while the library was not. Any thread may call these, with or without a checker.
 *
 * ThreadSanitizer sees what the library asks of the C library, but none of its locks or atomics. So the
 * library hides all that it does, and src/checkers tells what each MPI call means in its place. */
#pragma once

#include "locks/compiler.h"

typedef enum { CHECKER_NONE, CHECKER_MEMCHECK, CHECKER_THREADS } Checker;

/* Fixed before any other constructor of the library runs. */
extern Checker checker;

/* Between these two ThreadSanitizer sees neither the thread's accesses nor its synchronisation. They nest.
 * The second takes what the first returned. */
bool checker_hide(void);
void checker_unhide(bool was_hidden);
bool checker_is_hidden(void);

/* Round a callback, to show the program's code again. It is ordered through `checker_objects`. */
bool checker_enter_callback(void);
void checker_leave_callback(bool was_hidden);

/* Round a reduction of the program's. Its accesses stay hidden, since any thread may run it on any buffer. */
bool checker_enter_reduction(void);
void checker_leave_reduction(bool was_hidden);

/* _exit, which ThreadSanitizer would turn into an error of its own in a hidden thread. */
_Noreturn void checker_exit(int status);

/* What precedes a release of a point happens before what follows a later acquisition of it. */
typedef uint64_t OrderPoint;
extern OrderPoint checker_objects;

/* These are for a hidden thread. Reports name `code` as the place of an access, below the frames that have
 * been pushed. */
void checker_release(OrderPoint *point);
void checker_acquire(OrderPoint *point);
void checker_access(void *base, size_t size, bool writing, const void *code);
void checker_push_frame(void *return_address);
void checker_pop_frame(void);

/* Memcheck keeps a validity bit for each bit of memory, and sees no write by another process or a card. */
bool memcheck_is_defined(const void *base, size_t size);
void memcheck_save_validity(const void *base, size_t size, void *bits);
void memcheck_restore_validity(const void *base, size_t size, const void *bits);
COLD void memcheck_define_slowly(const void *base, size_t size);

/* Leaves alone the bytes that the program has no right to. */
static ALWAYS_INLINE void memcheck_define(const void *base, size_t size)
{
    if (UNLIKELY(checker == CHECKER_MEMCHECK))
        memcheck_define_slowly(base, size);
}

/* The same for a mapping, and much faster. */
void memcheck_define_mapping(const void *base, size_t size);

/* For LeakSanitizer: what a mapping points to is not leaked. */
void checker_scan_for_pointers(const void *base, size_t size);
