#include "endpoints/base/checker.h"

#include "locks/sanitizer.h"

#include <sys/syscall.h>
#include <unistd.h>

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define VALGRIND_GET_VBITS(base, bits, size) ((void)(base), (void)(bits), (void)(size), 0)
#define VALGRIND_SET_VBITS VALGRIND_GET_VBITS
#define VALGRIND_CHECK_MEM_IS_DEFINED(base, size) VALGRIND_GET_VBITS(base, 0, size)
#define VALGRIND_MAKE_MEM_DEFINED VALGRIND_CHECK_MEM_IS_DEFINED
#define VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE VALGRIND_CHECK_MEM_IS_DEFINED
#define VALGRIND_DISABLE_ERROR_REPORTING
#define VALGRIND_ENABLE_ERROR_REPORTING
#endif

/* The sanitizers' run times have these. Compilers know some of the names, with types that vary. */
#define FROM_SANITIZER(name) __asm__(name) __attribute__((weak))
void tsan_ignore_accesses(const char *file, int line) FROM_SANITIZER("AnnotateIgnoreWritesBegin");
void tsan_heed_accesses(const char *file, int line) FROM_SANITIZER("AnnotateIgnoreWritesEnd");
void tsan_ignore_order(const char *file, int line) FROM_SANITIZER("AnnotateIgnoreSyncBegin");
void tsan_heed_order(const char *file, int line) FROM_SANITIZER("AnnotateIgnoreSyncEnd");
void tsan_release(void *point) FROM_SANITIZER("__tsan_release");
void tsan_acquire(void *point) FROM_SANITIZER("__tsan_acquire");
void tsan_read(void *base, size_t size, const void *code) FROM_SANITIZER("__tsan_read_range_pc");
void tsan_write(void *base, size_t size, const void *code) FROM_SANITIZER("__tsan_write_range_pc");
void tsan_push_frame(void *return_address) FROM_SANITIZER("__tsan_func_entry");
void tsan_pop_frame(void) FROM_SANITIZER("__tsan_func_exit");
void lsan_scan(const void *base, size_t size) FROM_SANITIZER("__lsan_register_root_region");

Checker checker;
OrderPoint checker_objects;

static THREAD_LOCAL bool hidden;

/* A library that was built with ThreadSanitizer is itself what is being checked. Of Valgrind's tools only
 * Memcheck answers, so profilers measure the library as it normally runs. */
__attribute__((constructor(101))) static void find_checker(void)
{
    char byte = 0, bits;
    if (VALGRIND_GET_VBITS(&byte, &bits, 1) == 1)
        checker = CHECKER_MEMCHECK;
#ifndef STRAND_THREAD_SANITIZER
    if (tsan_read)
        checker = CHECKER_THREADS;
#endif
}

static void ignore(void)
{
    tsan_ignore_accesses(__FILE__, __LINE__);
    tsan_ignore_order(__FILE__, __LINE__);
}

static void heed(void)
{
    tsan_heed_order(__FILE__, __LINE__);
    tsan_heed_accesses(__FILE__, __LINE__);
}

bool checker_hide(void)
{
    if (checker != CHECKER_THREADS)
        return false;
    const bool was_hidden = hidden;
    hidden = true;
    ignore();
    return was_hidden;
}

void checker_unhide(bool was_hidden)
{
    if (checker != CHECKER_THREADS)
        return;
    heed();
    hidden = was_hidden;
}

bool checker_is_hidden(void)
{
    return hidden;
}

bool checker_enter_callback(void)
{
    if (!hidden)
        return false;
    checker_acquire(&checker_objects);
    checker_unhide(false);
    return true;
}

void checker_leave_callback(bool was_hidden)
{
    if (!was_hidden)
        return;
    checker_hide();
    checker_release(&checker_objects);
}

bool checker_enter_reduction(void)
{
    if (!hidden)
        return false;
    tsan_heed_order(__FILE__, __LINE__);
    hidden = false;
    return true;
}

void checker_leave_reduction(bool was_hidden)
{
    if (!was_hidden)
        return;
    hidden = true;
    tsan_ignore_order(__FILE__, __LINE__);
}

_Noreturn void checker_exit(int status)
{
    if (checker == CHECKER_THREADS)
        syscall(SYS_exit_group, status);
    _exit(status);
}

static void order_through(OrderPoint *point, void (*step)(void *))
{
    if (!hidden)
        return;
    tsan_heed_order(__FILE__, __LINE__);
    step(point);
    tsan_ignore_order(__FILE__, __LINE__);
}

void checker_release(OrderPoint *point)
{
    order_through(point, tsan_release);
}

void checker_acquire(OrderPoint *point)
{
    order_through(point, tsan_acquire);
}

void checker_access(void *base, size_t size, bool writing, const void *code)
{
    if (!hidden)
        return;
    tsan_heed_accesses(__FILE__, __LINE__);
    (writing ? tsan_write : tsan_read)(base, size, (const char *)code + 4); /* as a return address in it */
    tsan_ignore_accesses(__FILE__, __LINE__);
}

void checker_push_frame(void *return_address)
{
    if (hidden)
        tsan_push_frame(return_address);
}

void checker_pop_frame(void)
{
    if (hidden)
        tsan_pop_frame();
}

bool memcheck_is_defined(const void *base, size_t size)
{
    VALGRIND_DISABLE_ERROR_REPORTING;
    const bool defined = !VALGRIND_CHECK_MEM_IS_DEFINED(base, size);
    VALGRIND_ENABLE_ERROR_REPORTING;
    return defined;
}

void memcheck_save_validity(const void *base, size_t size, void *bits)
{
    (void)VALGRIND_GET_VBITS(base, bits, size);
}

void memcheck_restore_validity(const void *base, size_t size, const void *bits)
{
    (void)VALGRIND_SET_VBITS(base, bits, size);
}

void memcheck_define_slowly(const void *base, size_t size)
{
    (void)VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(base, size);
}

void memcheck_define_mapping(const void *base, size_t size)
{
    enum { QUIET_BYTES = 128 << 20 }; /* it warns of a much larger range */
    for (size_t at = 0; at < size; at += QUIET_BYTES)
        (void)VALGRIND_MAKE_MEM_DEFINED((const char *)base + at, size_min(size - at, QUIET_BYTES));
}

void checker_scan_for_pointers(const void *base, size_t size)
{
    if (lsan_scan)
        lsan_scan(base, size);
}
