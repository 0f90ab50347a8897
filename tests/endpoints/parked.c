/* Polls do not call a parked operation. The end of a child does, once, whichever thread ends it. */
#include "tests/endpoints/inside.h"

enum { PARENTS = 1000, CHILDREN = 3 };

typedef struct {
    Operation operation, children[CHILDREN];
    int calls;
} Parent;

static Parent parents[PARENTS];

static Advance advance(Operation *operation)
{
    Parent *parent = (Parent *)operation;
    parent->calls++;
    for (int i = 0; i < CHILDREN; i++)
        if (!operation_done(&parent->children[i]))
            return ADVANCE_PARKED;
    operation_finish(operation, RESULT_OK);
    return ADVANCE_FINISHED;
}

static void end_children_or_wait(int thread)
{
    for (Parent *parent = parents; parent < parents + PARENTS; parent++) {
        if (thread < CHILDREN)
            operation_finish(&parent->children[thread], RESULT_OK);
        else
            operation_wait(&parent->operation);
    }
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    for (Parent *parent = parents; parent < parents + PARENTS; parent++) {
        operation_start(&parent->operation);
        for (int i = 0; i < CHILDREN; i++)
            operation_start_for(&parent->children[i], &parent->operation);
        operation_drive(&parent->operation, advance);
    }
    for (int polls = 0; polls < 100; polls++)
        progress_poll(TOPIC_NONE);
    for (int i = 0; i < PARENTS; i++)
        CHECK_EQUAL(parents[i].calls, 1);
    test_threads(CHILDREN + 2, end_children_or_wait);
    for (int i = 0; i < PARENTS; i++)
        CHECK(parents[i].calls >= 2 && parents[i].calls <= 1 + CHILDREN);
    return test_finish();
}
