/* A program with known sharing, for the test of the audit. Its threads take strict turns. */
#include "locks/sanitizer.h"
#include "perf/sharing/recorder.h"

#include <pthread.h>
#include <semaphore.h>
#include <string.h>

enum { THREADS = 4, HALF_ROUNDS = 50 };

typedef struct {
    OWN_LINE long value;
} Line;

typedef struct {
    OWN_LINE char bytes[CACHE_LINE];
} Block;

/* These are not static, so that the compiler keeps every access. */
OWN_LINE _Atomic long shared_counter;
OWN_LINE long packed_counters[CACHE_LINE / sizeof(long)];
Line private_counters[THREADS], constant, published, moved, early, lock_word;
Block shared_block, private_blocks[THREADS];

static sem_t turns[THREADS];

static NOINLINE void count_shared(void)
{
    shared_counter++;
}

static NOINLINE void count_packed(int thread)
{
    packed_counters[thread]++;
}

static NOINLINE void count_private(int thread)
{
    private_counters[thread].value += constant.value + 1;
}

static NOINLINE void publish(int round)
{
    published.value = round;
}

static NOINLINE void observe(int thread)
{
    private_counters[thread].value += published.value;
}

static NOINLINE void count_moved(void)
{
    moved.value++;
}

static NOINLINE void count_early(void)
{
    early.value++;
}

static NOINLINE void copy_shared(int thread)
{
    memcpy(&shared_block, &private_blocks[thread], sizeof shared_block);
}

static NOINLINE void take_lock(void)
{
    sanitizer_acquire(&lock_word);
}

static void take_turn(int thread, int round)
{
    count_shared();
    count_packed(thread);
    count_private(thread);
    copy_shared(thread);
    take_lock();
    if (thread == 0)
        publish(round);
    else
        observe(thread);
    if (thread == (round > HALF_ROUNDS / 2) + (round > 3 * HALF_ROUNDS / 2))
        count_moved();
    if (round < HALF_ROUNDS / 2)
        count_early();
}

static void *run_thread(void *argument)
{
    const int thread = (int)(intptr_t)argument;
    for (int round = 0; round < 2 * HALF_ROUNDS; round++) {
        sem_wait(&turns[thread]);
        recorder_set(round < HALF_ROUNDS ? RECORDER_FIRST_HALF : RECORDER_SECOND_HALF);
        take_turn(thread, round);
        recorder_set(RECORDER_OFF);
        sem_post(&turns[(thread + 1) % THREADS]);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        sem_init(&turns[i], 0, i == 0);
    for (intptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, run_thread, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    recorder_save(argv[1], 0, 2L * HALF_ROUNDS * THREADS);
    return 0;
}
