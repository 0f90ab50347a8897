/* The hooks for one width of access. hooks.c includes it once for each, with BYTES and BITS defined.
 *
 * Atomics are at least as strong as was asked for. One that fails to swap still takes the line. */

#define WORD JOIN(uint, BITS, _t)
#define ATOMIC(operation) JOIN(__tsan_atomic, BITS, operation)

void JOIN(__tsan_read, BYTES, )(const void *address)
{
    recorder_access(address, BYTES, false);
}

void JOIN(__tsan_write, BYTES, )(const void *address)
{
    recorder_access(address, BYTES, true);
}

#if BYTES > 1
void JOIN(__tsan_unaligned_read, BYTES, )(const void *address)
{
    recorder_access(address, BYTES, false);
}

void JOIN(__tsan_unaligned_write, BYTES, )(const void *address)
{
    recorder_access(address, BYTES, true);
}
#endif

#if BYTES <= 8
WORD ATOMIC(_load)(_Atomic WORD *word, UNUSED int order)
{
    recorder_access(word, BYTES, false);
    return atomic_load(word);
}

void ATOMIC(_store)(_Atomic WORD *word, WORD value, int order)
{
    recorder_access(word, BYTES, true);
    if (order == __ATOMIC_SEQ_CST)
        atomic_store(word, value);
    else
        atomic_store_explicit(word, value, memory_order_release);
}

WORD ATOMIC(_exchange)(_Atomic WORD *word, WORD value, UNUSED int order)
{
    recorder_access(word, BYTES, true);
    return atomic_exchange(word, value);
}

WORD ATOMIC(_fetch_add)(_Atomic WORD *word, WORD value, UNUSED int order)
{
    recorder_access(word, BYTES, true);
    return atomic_fetch_add(word, value);
}

WORD ATOMIC(_fetch_sub)(_Atomic WORD *word, WORD value, UNUSED int order)
{
    recorder_access(word, BYTES, true);
    return atomic_fetch_sub(word, value);
}

WORD ATOMIC(_fetch_and)(_Atomic WORD *word, WORD value, UNUSED int order)
{
    recorder_access(word, BYTES, true);
    return atomic_fetch_and(word, value);
}

WORD ATOMIC(_fetch_or)(_Atomic WORD *word, WORD value, UNUSED int order)
{
    recorder_access(word, BYTES, true);
    return atomic_fetch_or(word, value);
}

WORD ATOMIC(_fetch_xor)(_Atomic WORD *word, WORD value, UNUSED int order)
{
    recorder_access(word, BYTES, true);
    return atomic_fetch_xor(word, value);
}

int ATOMIC(_compare_exchange_strong)(_Atomic WORD *word, WORD *expected, WORD value, UNUSED int order,
                                     UNUSED int failure_order)
{
    recorder_access(word, BYTES, true);
    return atomic_compare_exchange_strong(word, expected, value);
}

int ATOMIC(_compare_exchange_weak)(_Atomic WORD *word, WORD *expected, WORD value, UNUSED int order,
                                   UNUSED int failure_order)
{
    recorder_access(word, BYTES, true);
    return atomic_compare_exchange_weak(word, expected, value);
}

WORD ATOMIC(_compare_exchange_val)(_Atomic WORD *word, WORD expected, WORD value, UNUSED int order,
                                   UNUSED int failure_order)
{
    recorder_access(word, BYTES, true);
    atomic_compare_exchange_strong(word, &expected, value);
    return expected;
}
#endif

#undef ATOMIC
#undef WORD
#undef BITS
#undef BYTES
