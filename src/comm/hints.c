/* The info hints of communicators. Only the two that give up order across tags change how messages travel,
 * and only if every process gives one of them when the communicator is made. Any thread may enter. */
#include "src/comm/draft.h"
#include "src/environment/environment.h"

enum { HINTS_OF_DISORDER = 3 }; /* the bits of the first two keys */

static const char *const keys[] = {"mpi_assert_no_any_tag", "mpi_assert_allow_overtaking",
                                   "mpi_assert_no_any_source", "mpi_assert_exact_length",
                                   "mpi_assert_strict_persistent_collective_ordering"};

static void hints_read(Comm *comm, const Info *info)
{
    for (unsigned i = 0; info && i < COUNT_OF(keys); i++) {
        const unsigned bit = 1U << i;
        bool asserted;
        if (!info_get_bool(info, keys[i], &asserted))
            continue;
        if (asserted)
            comm->hints |= bit;
        else if (!(comm->unordered && bit & HINTS_OF_DISORDER)) /* order, once given up, cannot come back */
            comm->hints &= ~bit;
    }
}

void draft_add_hints(Draft *draft, const Info *info)
{
    if (draft->comm)
        hints_read(draft->comm, info);
}

bool hints_allow_disorder(const Comm *comm)
{
    return comm->hints & HINTS_OF_DISORDER;
}

int PMPI_Comm_set_info(MPI_Comm comm, MPI_Info info)
{
    Comm *found;
    Info *hints;
    int error = comm_check(comm, &found);
    if (!error)
        error = info_check(info, &hints);
    if (!error)
        hints_read(found, hints);
    return comm_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Comm_set_info);

int PMPI_Comm_get_info(MPI_Comm comm, MPI_Info *info_used)
{
    Comm *found;
    const int error = comm_check(comm, &found);
    if (error || !info_used)
        return comm_raise(found, error ? error : error_null("info_used"), __func__);
    Info *info = info_new();
    for (unsigned i = 0; i < COUNT_OF(keys); i++)
        info_put_bool(info, keys[i], found->hints >> i & 1);
    environment_put_memory_kinds(info);
    return comm_raise(found, info_finish(info, info_used), __func__);
}
MPI_ALIAS(MPI_Comm_get_info);
