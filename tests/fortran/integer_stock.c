/* Threads give integers to objects and release them at once. No integer stands for two objects, an object
 * that several threads convert gets one, and the table shrinks again when the threads have gone. */
#include "src/core/integer.h"
#include "tests/support/check.h"

enum { THREADS = 4, OWN = 3 * INTEGER_CHUNK, SHARED = 2000, ROUNDS = 10 };

static Object own[THREADS][OWN], shared[SHARED];
static int seen[THREADS][SHARED];
static pthread_barrier_t barrier;

static void release(Object *object)
{
    CHECK(integer_handle(object->integer) == object);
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

static void check_empty(void)
{
    int chunks = 0;
    for (int number = 0; number < INTEGER_CHUNKS; number++) {
        IntegerChunk *chunk = strand_integer_chunks[number];
        chunks += chunk != NULL;
        CHECK(!chunk || number < 2 * (THREADS * OWN + SHARED) / INTEGER_CHUNK); /* numbers are used again */
        for (int i = 0; chunk && i < INTEGER_CHUNK; i++)
            CHECK(!(*chunk)[i]);
    }
    CHECK_EQUAL(chunks, 1); /* the spare one */
}

int main(void)
{
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (int team = 0; team < 3; team++) {
        test_threads(THREADS, churn);
        test_threads(THREADS, lose_race);
        check_empty();
    }
    return 0;
}
