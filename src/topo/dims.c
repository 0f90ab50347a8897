/* MPI_Dims_create. Of all ways to factor the number it takes that whose largest and smallest factors are
 * closest, and among those the one whose smaller factors are largest. Any thread may enter. */
#include "src/core/api.h"

#include <limits.h>
#include <string.h>

enum {
    DIVISORS_MAX = 1600, /* that an int has */
    FACTORS_MAX = 31     /* more than an int has, so any further ones are 1 */
};

typedef struct {
    int divisors[DIVISORS_MAX], divisor_count; /* ascending */
    int length, spread;
    int trial[FACTORS_MAX], best[FACTORS_MAX]; /* descending */
} Search;

static void list_divisors(Search *search, int number)
{
    for (int divisor = 1; divisor <= number / divisor; divisor++)
        if (number % divisor == 0)
            search->divisors[search->divisor_count++] = divisor;
    for (int i = search->divisor_count - 1; i >= 0; i--)
        if (number / search->divisors[i] != search->divisors[i])
            search->divisors[search->divisor_count++] = number / search->divisors[i];
}

/* The power, or some number past INT_MAX. */
static int64_t power(int64_t base, int exponent)
{
    int64_t result = 1;
    while (exponent-- > 0 && result <= INT_MAX)
        result *= base;
    return result;
}

static bool trial_is_better(const Search *search)
{
    int at = search->length - 1;
    if (search->trial[0] - search->trial[at] != search->spread)
        return search->trial[0] - search->trial[at] < search->spread;
    while (at && search->trial[at] == search->best[at])
        at--;
    return search->trial[at] > search->best[at];
}

/* Tries the factors of `rest` from place `at` on, each one of the first `choices` divisors. */
static void search_from(Search *search, int at, int rest, int choices)
{
    const int left = search->length - at;
    if (!left) {
        if (rest == 1 && trial_is_better(search)) {
            search->spread = search->trial[0] - search->trial[at - 1];
            memcpy(search->best, search->trial, sizeof search->best);
        }
        return;
    }
    for (int i = 0; i < choices && search->divisors[i] <= rest; i++) {
        const int factor = search->trial[at] = search->divisors[i];
        if (rest % factor || power(factor, left) < rest)
            continue;
        /* To do as well, every later factor has to be at least this. */
        const int64_t least = (int64_t)search->trial[0] - search->spread;
        if (least > 1 && power(least, left - 1) > rest / factor)
            return;
        search_from(search, at + 1, rest / factor, i + 1);
    }
}

static int create_dims(int nnodes, int ndims, int dims[])
{
    if (nnodes <= 0)
        return error_new(MPI_ERR_ARG, "nnodes is %d, which is not positive", nnodes);
    if (ndims < 0)
        return error_new(MPI_ERR_DIMS, "ndims is %d, which is negative", ndims);
    if (ndims && !dims)
        return error_null("dims");
    int rest = nnodes, open = 0;
    for (int i = 0; i < ndims; i++) {
        if (dims[i] < 0)
            return error_new(MPI_ERR_DIMS, "dims[%d] is %d, which is negative", i, dims[i]);
        if (dims[i] && rest % dims[i])
            return error_new(MPI_ERR_DIMS, "nnodes is %d, which is not a multiple of the given dims", nnodes);
        rest /= dims[i] ? dims[i] : 1;
        open += !dims[i];
    }
    if (!open && rest != 1)
        return error_new(MPI_ERR_DIMS, "nnodes is %d, but dims has no 0 and makes %d", nnodes, nnodes / rest);
    if (!open)
        return MPI_SUCCESS;

    Search search = {.length = open < FACTORS_MAX ? open : FACTORS_MAX, .spread = INT_MAX};
    list_divisors(&search, rest);
    search_from(&search, 0, rest, search.divisor_count);
    for (int i = 0, next = 0; i < ndims; i++)
        if (!dims[i])
            dims[i] = next < search.length ? search.best[next++] : 1;
    return MPI_SUCCESS;
}

int PMPI_Dims_create(int nnodes, int ndims, int dims[])
{
    return error_raise(create_dims(nnodes, ndims, dims), __func__);
}
MPI_ALIAS(MPI_Dims_create);
