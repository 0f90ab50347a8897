/* MPI_Dims_create against a search of all factorings, and on its bad arguments. */
#include "tests/support/test.h"

#include <limits.h>

/* The least difference between `largest` and the smallest of `count` more factors, none above `most`. */
static int least_spread(int number, int count, int most, int largest)
{
    if (!count)
        return number == 1 ? largest - most : INT_MAX;
    int least = INT_MAX;
    for (int factor = 1; factor <= most && factor <= number; factor++) {
        const int spread = number % factor
                               ? INT_MAX
                               : least_spread(number / factor, count - 1, factor, largest ? largest : factor);
        least = spread < least ? spread : least;
    }
    return least;
}

/* Returns the spread. */
static int check_factors(int number, int count)
{
    int dims[40] = {0};
    int64_t product = 1;
    CHECK_EQUAL(MPI_Dims_create(number, count, dims), MPI_SUCCESS);
    for (int i = 0; i < count; i++) {
        CHECK(dims[i] > 0 && (!i || dims[i] <= dims[i - 1]));
        product *= dims[i];
    }
    CHECK_EQUAL(product, number);
    return dims[0] - dims[count - 1];
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    test_return_errors();
    for (int number = 1; number <= 600; number++)
        for (int count = 1; count <= 5; count++)
            CHECK_EQUAL(check_factors(number, count), least_spread(number, count, number, 0));
    CHECK_EQUAL(check_factors(INT_MAX, 3), INT_MAX - 1);
    CHECK_EQUAL(check_factors(1 << 30, 40), 1);
    CHECK_EQUAL(check_factors(2095133040, 40), 18); /* the int with the most divisors */
    check_factors(2095133040, 8);

    int partial[4] = {0, 7, 0, 0};
    CHECK_EQUAL(MPI_Dims_create(7 * 5040, 4, partial), MPI_SUCCESS);
    CHECK(partial[0] == 21 && partial[1] == 7 && partial[2] == 16 && partial[3] == 15);
    CHECK_EQUAL(MPI_Dims_create(1, 0, NULL), MPI_SUCCESS);
    CHECK_ERROR(MPI_Dims_create(7, 2, (int[]){0, 3}), MPI_ERR_DIMS, "not a multiple");
    CHECK_ERROR(MPI_Dims_create(12, 2, (int[]){2, 3}), MPI_ERR_DIMS, "makes 6");
    CHECK_ERROR(MPI_Dims_create(6, 2, (int[]){0, -3}), MPI_ERR_DIMS, "dims[1] is -3");
    CHECK_ERROR(MPI_Dims_create(6, -1, partial), MPI_ERR_DIMS, "ndims is -1");
    CHECK_ERROR(MPI_Dims_create(0, 1, partial), MPI_ERR_ARG, "nnodes is 0");
    return test_finish();
}
