/* Each thread keeps the datatypes of its last array sections, while other threads use and free the datatype
 * that they are made from. A thread lets go of them when it exits, even after MPI has ended.
 * A staged section goes back when its request is ended, by whichever thread. */
#include "src/binding/sections.h"
#include "src/core/integer.h"
#include "tests/support/test.h"

enum { THREADS = 4, ELEMENTS = 6, STRIDES = 50 };

static MPI_Datatype pair;
static MPI_Comm comms[THREADS];
static pthread_barrier_t barrier;

static ArraySection section_of(int *base, int stride)
{
    return (ArraySection){(char *)base, sizeof(int), 1, {{ELEMENTS, stride * (int64_t)sizeof(int)}}};
}

/* Returns the datatype that has stood for the section. */
static MPI_Datatype send_section(MPI_Comm comm, int stride, MPI_Count count, MPI_Datatype type)
{
    int sent[ELEMENTS * (STRIDES + 2)], got[ELEMENTS] = {0};
    for (int i = 0; i < ELEMENTS * stride; i++)
        sent[i] = i;
    const ArraySection section = section_of(sent, stride);
    Sections sections = {0};
    MPI_Request request;
    strand_section_describe(&sections, &section, 1, &count, &type);
    CHECK(!sections.error && integer_handle(integer_of(type)) == type);
    MPI_Issend_c(sent, count, type, 0, 0, comm, &request);
    strand_sections_end(&sections, request);
    MPI_Recv(got, ELEMENTS, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < ELEMENTS; i++)
        CHECK_EQUAL(got[i], i * stride);
    return type;
}

static void use_many_shapes(int thread)
{
    /* One that is used often outlasts those that come and go. */
    const int kept = integer_of(send_section(comms[thread], 2, ELEMENTS / 2, pair));
    MPI_Type_set_name(integer_handle(kept), "kept");
    for (int i = 0; i < 3 * STRIDES; i++) {
        send_section(comms[thread], 3 + i % (STRIDES - 1), ELEMENTS / 2, pair);
        char name[MPI_MAX_OBJECT_NAME];
        int length;
        MPI_Type_get_name(send_section(comms[thread], 2, ELEMENTS / 2, pair), name, &length);
        CHECK(!strcmp(name, "kept"));
    }
    if (pthread_barrier_wait(&barrier))
        MPI_Type_free(&pair);
}

static MPI_Request staged[THREADS];
static int totals[THREADS][2 * ELEMENTS];

/* Every rank has the same threads, and any thread's progress may complete the operation. */
static void start_staged(int thread)
{
    for (int i = 0; i < 2 * ELEMENTS; i++)
        totals[thread][i] = i;
    const ArraySection section = section_of(totals[thread], 2);
    Sections sections = {0};
    void *data = strand_section_stage(&sections, &section, true);
    MPI_Iallreduce(MPI_IN_PLACE, data, ELEMENTS, MPI_INT, MPI_SUM, comms[thread], &staged[thread]);
    strand_sections_end(&sections, staged[thread]);
}

static void end_staged_of_neighbour(int thread)
{
    const int next = (thread + 1) % THREADS;
    for (int round = 0; round < 50; round++) {
        start_staged(thread);
        pthread_barrier_wait(&barrier);
        MPI_Wait(&staged[next], MPI_STATUS_IGNORE);
        for (int i = 0; i < 2 * ELEMENTS; i++)
            CHECK_EQUAL(totals[next][i], i % 2 ? i : i * world_size);
        pthread_barrier_wait(&barrier);
    }
}

static void make_comms(MPI_Comm parent)
{
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(parent, &comms[i]);
}

static void free_comms(void)
{
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&comms[i]);
}

static void *outlive_mpi(void *both)
{
    send_section(MPI_COMM_SELF, 2, ELEMENTS, MPI_INT);
    pthread_barrier_wait(both);
    pthread_barrier_wait(both);
    return NULL;
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    pthread_barrier_init(&barrier, NULL, THREADS);
    make_comms(MPI_COMM_WORLD);
    test_threads(THREADS, end_staged_of_neighbour);
    free_comms();

    make_comms(MPI_COMM_SELF);
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    const int integer = integer_of(pair);
    test_threads(THREADS, use_many_shapes);
    objects_collect();
    CHECK(!integer_handle(integer));
    free_comms();

    pthread_t late;
    pthread_barrier_t both;
    pthread_barrier_init(&both, NULL, 2);
    CHECK_EQUAL(pthread_create(&late, NULL, outlive_mpi, &both), 0);
    pthread_barrier_wait(&both);
    test_finish();
    pthread_barrier_wait(&both);
    return pthread_join(late, NULL);
}
