/* The shared file pointer: a counter in a window, or in this process if the file has one rank. */
#include "src/io/shared_pointer.h"

#include "src/rma/counter.h"

int shared_pointer_open(SharedPointer *pointer, Comm *comm)
{
    return comm->size > 1 ? window_counter_open(comm, &pointer->window) : MPI_SUCCESS;
}

int shared_pointer_close(SharedPointer *pointer)
{
    return window_counter_close(pointer->window);
}

int shared_pointer_add(SharedPointer *pointer, int64_t amount, int64_t *before)
{
    if (amount != 0)
        atomic_store_explicit(&pointer->moved, true, memory_order_relaxed);
    if (pointer->window)
        return window_counter_update(pointer->window, MPI_SUM, amount, before);
    *before = atomic_fetch_add(&pointer->alone, amount);
    return MPI_SUCCESS;
}

int shared_pointer_set(SharedPointer *pointer, int64_t value)
{
    int64_t before;
    atomic_store_explicit(&pointer->moved, true, memory_order_relaxed);
    if (pointer->window)
        return window_counter_update(pointer->window, MPI_REPLACE, value, &before);
    atomic_store(&pointer->alone, value);
    return MPI_SUCCESS;
}
