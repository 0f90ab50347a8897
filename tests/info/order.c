/* Keys stay in the order of their first setting, with their last values, as an info object grows and shrinks.
 */
#include "tests/support/test.h"

enum { KEYS = 300, STEPS = 20000, PHASE = 2500 };

static int order[KEYS], values[KEYS], count;

static int place_of(int key)
{
    int place = 0;
    while (place < count && order[place] != key)
        place++;
    return place;
}

static void check_place(MPI_Info info, int place)
{
    char key[MPI_MAX_INFO_KEY], value[16];
    int flag;
    MPI_Info_get_nthkey(info, place, key);
    CHECK_EQUAL(strtol(key, NULL, 10), order[place]);
    MPI_Info_get_string(info, key, &(int){sizeof value}, value, &flag);
    CHECK(flag && strtol(value, NULL, 10) == values[order[place]]);
}

static void change(MPI_Info info, int key, bool setting, int value)
{
    char name[16], text[16];
    const int place = place_of(key);
    snprintf(name, sizeof name, "%d", key);
    snprintf(text, sizeof text, "%d", value);
    if (setting) {
        MPI_Info_set(info, name, text);
        values[key] = value;
        order[place] = key;
        count += place == count;
    } else if (place < count) {
        MPI_Info_delete(info, name);
        count--;
        memmove(&order[place], &order[place + 1], (count - place) * sizeof *order);
    }
}

int main(void)
{
    uint64_t random = test_seed();
    MPI_Info info, copy;
    MPI_Info_create(&info);
    for (int step = 0; step < STEPS; step++) {
        const bool setting = test_random(&random, 100) < (step / PHASE % 2 ? 80 : 1);
        int keys;
        change(info, (int)test_random(&random, KEYS), setting, step);
        MPI_Info_get_nkeys(info, &keys);
        CHECK_EQUAL(keys, count);
        if (count)
            check_place(info, (int)test_random(&random, count));
    }
    MPI_Info_dup(info, &copy);
    for (int place = 0; place < count; place++)
        check_place(copy, place);
    MPI_Info_free(&copy);
    return MPI_Info_free(&info);
}
