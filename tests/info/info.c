/* Info objects against a plain list, before MPI_Init, in threads and after MPI_Finalize; and MPI_INFO_ENV. */
#include "tests/support/test.h"

enum { KEYS = 12, THREADS = 4 };

static MPI_Info shared;

static bool holds(MPI_Info info, const char *key, const char *wanted)
{
    char value[MPI_MAX_INFO_VAL + 1];
    int flag;
    CHECK_EQUAL(MPI_Info_get_string(info, key, &(int){sizeof value}, value, &flag), MPI_SUCCESS);
    return wanted ? flag && strcmp(value, wanted) == 0 : !flag;
}

typedef struct {
    char key[16], value[24];
} Pair;

static void check_pairs(MPI_Info info, const Pair *pairs, int count)
{
    int found;
    MPI_Info_get_nkeys(info, &found);
    CHECK_EQUAL(found, count);
    for (int i = 0; i < count; i++) {
        char key[MPI_MAX_INFO_KEY];
        MPI_Info_get_nthkey(info, i, key);
        CHECK(strcmp(key, pairs[i].key) == 0 && holds(info, key, pairs[i].value));
    }
}

static void test_against_a_list(uint64_t seed)
{
    Pair pairs[KEYS], next;
    int count = 0;
    MPI_Info info, copy;
    MPI_Info_create(&info);
    for (int step = 0; step < 1000; step++) {
        snprintf(next.key, sizeof next.key, "%c%u", "kK"[step % 2], test_random(&seed, KEYS / 2));
        snprintf(next.value, sizeof next.value, " %%s %d ", step);
        int place = 0;
        while (place < count && strcmp(pairs[place].key, next.key) != 0)
            place++;
        if (place < count && test_random(&seed, 2)) {
            MPI_Info_delete(info, next.key);
            CHECK(holds(info, next.key, NULL));
            memmove(&pairs[place], &pairs[place + 1], (--count - place) * sizeof *pairs);
        } else {
            MPI_Info_set(info, next.key, next.value);
            pairs[place] = next;
            count += place == count;
        }
        MPI_Info_dup(info, &copy);
        MPI_Info_free(&info);
        CHECK(info == MPI_INFO_NULL);
        info = copy;
        check_pairs(info, pairs, count);
    }
    MPI_Info_free(&info);
}

static void test_lengths(void)
{
    MPI_Info info;
    char value[8] = "unset";
    int length = 0, flag;
    MPI_Info_create(&info);
    MPI_Info_set(info, "word", "lengthy");
    MPI_Info_get_string(info, "word", &length, value, &flag);
    CHECK(flag && length == 8 && strcmp(value, "unset") == 0);
    length = 4;
    MPI_Info_get_string(info, "other", &length, value, &flag);
    CHECK(!flag && length == 4);
    MPI_Info_get_string(info, "word", &length, value, &flag);
    CHECK(flag && length == 8 && strcmp(value, "len") == 0);
    MPI_Info_get(info, "word", 4, value, &flag);
    CHECK(flag && strcmp(value, "leng") == 0);
    MPI_Info_get_valuelen(info, "word", &length, &flag);
    CHECK(flag && length == 7);
    MPI_Info_set(info, "word", "");
    CHECK(holds(info, "word", ""));
    MPI_Info_free(&info);
}

static void share(int thread)
{
    const char key[] = {(char)('a' + thread), '\0'};
    for (int round = 0; round < 300; round++) {
        MPI_Info copy;
        MPI_Info_set(shared, key, key);
        MPI_Info_dup(shared, &copy);
        CHECK(holds(copy, key, key));
        MPI_Info_free(&copy);
        MPI_Info_delete(shared, key);
    }
}

static void test_threads_share_one(void)
{
    MPI_Info_create(&shared);
    test_threads(THREADS, share);
    check_pairs(shared, NULL, 0);
    MPI_Info_free(&shared);
}

static void test_environment(const char *command)
{
    CHECK(holds(MPI_INFO_ENV, "command", command) && holds(MPI_INFO_ENV, "argv", "first second"));
    CHECK(holds(MPI_INFO_ENV, "maxprocs", "1") && holds(MPI_INFO_ENV, "thread_level", "MPI_THREAD_FUNNELED"));
    CHECK(holds(MPI_INFO_ENV, "mpi_initial_errhandler", "mpi_errors_are_fatal"));
    MPI_Info info;
    MPI_Info_create_env(0, NULL, &info);
    CHECK(holds(info, "command", command) && holds(info, "thread_level", NULL));
    MPI_Info_free(&info);
}

static void test_limits(void)
{
    MPI_Info info, environment = MPI_INFO_ENV;
    char text[MPI_MAX_INFO_VAL + 2] = {0}, key[MPI_MAX_INFO_KEY];
    const char *end = (char *)memset(text, 'x', sizeof text - 1) + sizeof text - 1;
    const char *longest_key = end - (MPI_MAX_INFO_KEY - 1), *longest_value = end - MPI_MAX_INFO_VAL;
    int number;
    test_return_errors();
    MPI_Info_create(&info);
    CHECK_EQUAL(MPI_Info_set(info, longest_key, longest_value), MPI_SUCCESS);
    MPI_Info_get_nthkey(info, 0, key);
    CHECK(holds(info, key, longest_value));
    CHECK_ERROR(MPI_Info_set(info, longest_key - 1, ""), MPI_ERR_INFO_KEY, "the limit is 255");
    CHECK_ERROR(MPI_Info_set(info, "key", longest_value - 1), MPI_ERR_INFO_VALUE, "the limit is 1024");
    CHECK_ERROR(MPI_Info_set(info, "", "value"), MPI_ERR_INFO_KEY, "key is empty");
    CHECK_ERROR(MPI_Info_set(info, "key", NULL), MPI_ERR_INFO_VALUE, "value is NULL");
    CHECK_ERROR(MPI_Info_delete(info, "%n"), MPI_ERR_INFO_NOKEY, "key is '%n'");
    CHECK_ERROR(MPI_Info_get_nthkey(info, 1, key), MPI_ERR_ARG, "n is 1");
    CHECK_ERROR(MPI_Info_get(info, key, -1, text, &number), MPI_ERR_ARG, "valuelen is -1");
    CHECK_ERROR(MPI_Info_get_nkeys(MPI_INFO_NULL, &number), MPI_ERR_INFO, "MPI_INFO_NULL");
    CHECK_ERROR(MPI_Info_free(&environment), MPI_ERR_INFO, "cannot be freed");
    MPI_Info_free(&info);
}

int main(int argc, char **argv)
{
    const uint64_t seed = test_seed();
    test_against_a_list(seed);
    test_threads_share_one();
    MPI_Info early;
    MPI_Info_create_env(argc - 1, argv + 1, &early);
    test_start(MPI_THREAD_FUNNELED);
    test_lengths();
    test_environment(argv[0]);
    test_limits();
    test_finish();
    CHECK(holds(early, "command", "first") && holds(early, "argv", "second") &&
          holds(early, "maxprocs", NULL));
    MPI_Info_free(&early);
    test_against_a_list(seed + 1);
    return 0;
}
