/* Threads give integers to objects and release them at once. No integer stands for two objects, an object
 * that several threads convert gets one, and the table of high integers shrinks when the threads have gone.
 */
#include "src/core/integer.h"
#include "tests/support/check.h"

#include <malloc.h>

enum { THREADS = 4, OWN = 1500, SHARED = 2000, ROUNDS = 10, MOST_IN_USE = 2 * (THREADS * OWN + SHARED) };

static Object own[THREADS][OWN], shared[SHARED], fillers[LOW_INTEGERS];
static int fillers_end = INTEGER_FIRST_ASSIGNED;
static int seen[THREADS][SHARED];
static pthread_barrier_t barrier;

static void release(Object *object)
{
    CHECK(integer_handle(object->integer) == object);
    CHECK(object->integer < fillers_end + MOST_IN_USE); /* integers are used again */
    integer_release(atomic_exchange(&object->integer, 0));
}

/* Each thread releases what its neighbour has converted, while chunks come and go. */
static void churn(int thread)
{
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < OWN; i++)
            CHECK(integer_handle(integer_of(&own[thread][i])) == &own[thread][i]);
        for (int i = 0; i < SHARED; i++) {
            seen[thread][i] = integer_of(&shared[i]);
            CHECK(integer_handle(seen[thread][i]) == &shared[i]);
        }
        pthread_barrier_wait(&barrier);
        CHECK(!memcmp(seen[thread], seen[0], sizeof seen[0]));
        for (int i = thread; i < SHARED; i += THREADS)
            release(&shared[i]);
        for (int i = 0; i < OWN; i++) {
            Object passing = {0};
            release(&own[(thread + 1) % THREADS][i]);
            CHECK(integer_of(&passing) >= PREDEFINED_HANDLES);
            release(&passing);
        }
        pthread_barrier_wait(&barrier);
    }
}

/* What a thread does when another has converted the object first. */
static void lose_race(int thread)
{
    Object *object = &own[thread][0];
    const int integer = integer_of(object);
    for (int i = 0; i < OWN; i++)
        CHECK_EQUAL(strand_integer_assign(object), integer);
    release(object);
}

static void run_team(void)
{
    test_threads(THREADS, churn);
    test_threads(THREADS, lose_race);
    for (int integer = fillers_end; integer < fillers_end + MOST_IN_USE; integer++)
        CHECK(!integer_handle(integer));
}

static void fill_low_integers(UNUSED int thread)
{
    for (int i = 0; i < LOW_INTEGERS - INTEGER_FIRST_ASSIGNED; i++)
        CHECK(integer_of(&fillers[i]) < LOW_INTEGERS);
    fillers_end = LOW_INTEGERS;
}

int main(void)
{
    pthread_barrier_init(&barrier, NULL, THREADS);
    run_team();
    test_threads(1, fill_low_integers);
    const size_t before = mallinfo2().uordblks;
    for (int team = 0; team < 2; team++)
        run_team();
    CHECK(mallinfo2().uordblks < before + THREADS * OWN * sizeof(void *) / 2);
    return 0;
}
