/* The library's threads run the program's functions only under MPI_THREAD_MULTIPLE, and the helper reduces as
 * the program's thread would. Two ranks. */
#include "src/core/errhandler.h"
#include "tests/progress/outside.h"

#include <fenv.h>
#include <float.h>
#include <mpi-ext.h>
#include <poll.h>
#include <stdatomic.h>

enum { COUNT = 1024, STAY_AWAY_MICROSECONDS = 50000 };

static bool multiple;
static pthread_t main_thread;
static atomic_int calls_here, calls_elsewhere;
static int out[COUNT], in[COUNT];
static MPI_Op op;
static MPI_File file;
static MPI_Comm twin;

static void note_call(void)
{
    if (pthread_equal(pthread_self(), main_thread))
        calls_here++;
    else
        calls_elsewhere++;
}

/* Rank 0 starts first, and is still outside MPI when all that it waits for has arrived. Below
 * MPI_THREAD_MULTIPLE it cannot know when that is, so it stays away for long enough to tempt the helper. */
static void complete(void (*start)(MPI_Request *))
{
    MPI_Request request;
    calls_here = calls_elsewhere = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 1)
        outside_wait();
    start(&request);
    if (world_rank == 0) {
        outside_post(1);
        while (multiple && !calls_elsewhere)
            usleep(1000);
        if (!multiple)
            usleep(STAY_AWAY_MICROSECONDS);
    }
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    if (world_rank == 1)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    CHECK(multiple || (calls_here && !calls_elsewhere));
}

static void add(void *from, void *to, int *count, MPI_Datatype *type)
{
    CHECK(*type == MPI_INT);
    note_call();
    for (int i = 0; i < *count; i++)
        ((int *)to)[i] += ((int *)from)[i];
}

static void start_reduction(MPI_Request *request)
{
    MPI_Iallreduce(out, in, COUNT, MPI_INT, op, MPI_COMM_WORLD, request);
}

static int set_flag(int error, void *flag)
{
    *(bool *)flag = true;
    return error;
}

/* Rank 0 makes no call until its descriptor is readable, also if only its own thread may reduce. */
static void reduce_in_event_loop(void)
{
    MPI_Request continuations, request;
    struct pollfd watched = {.events = POLLIN};
    bool ended = false;
    OK(MPIX_Continue_init(0, 0, MPI_INFO_NULL, &continuations));
    OK(MPIX_Continue_get_fd(continuations, &watched.fd));
    if (world_rank == 1)
        outside_wait();
    start_reduction(&request);
    OK(MPIX_Continue(&request, set_flag, &ended, 0, MPI_STATUS_IGNORE, continuations));
    if (world_rank == 0)
        outside_post(1);
    while (!ended && poll(&watched, 1, -1) == 1)
        OK(MPI_Test(&continuations, &(int){0}, MPI_STATUS_IGNORE));
    CHECK(ended && poll(&watched, 1, 0) == 0);
    MPI_Request_free(&continuations);
}

static void operation(void)
{
    MPI_Op_create(add, true, &op);
    complete(start_reduction);
    CHECK_EQUAL(in[COUNT - 1], 2 * out[COUNT - 1]);
    reduce_in_event_loop();
    MPI_Op_free(&op);
}

static int encode(void *user, MPI_Datatype type, int count, void *stored, MPI_Offset position, void *state)
{
    CHECK(type == MPI_INT && !state);
    note_call();
    memcpy(stored, (int *)user + position, count * sizeof(int));
    return MPI_SUCCESS;
}

static int decode(void *user, MPI_Datatype type, int count, void *stored, MPI_Offset position, void *state)
{
    CHECK(type == MPI_INT && !state);
    note_call();
    memcpy((int *)user + position, stored, count * sizeof(int));
    return MPI_SUCCESS;
}

static int extent_of(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    CHECK(type == MPI_INT && !state);
    note_call();
    *extent = sizeof(int);
    return MPI_SUCCESS;
}

static void start_write(MPI_Request *request)
{
    OK(MPI_File_iwrite_at_all(file, 0, out, COUNT, MPI_INT, request));
}

static void start_read(MPI_Request *request)
{
    OK(MPI_File_iread_at_all(file, 0, in, COUNT, MPI_INT, request));
}

static void start_own_read(MPI_Request *request)
{
    OK(MPI_File_iread_at(file, 0, in, COUNT, MPI_INT, request));
}

static void representation(const char *two_phases)
{
    file = open_world("file", SCRATCH);
    set_hint(file, "collective_buffering", two_phases);
    set_cyclic_view(file, MPI_INT, "plain");
    memset(in, 0, sizeof in);
    complete(start_write);
    complete(start_read);
    CHECK(memcmp(in, out, sizeof in) == 0);
    complete(start_own_read);
    OK(MPI_File_close(&file));
}

static void hear(MPI_T_event_instance event, MPI_T_event_registration registration, MPI_T_cb_safety safety,
                 void *data)
{
    CHECK(event && registration && !data);
    CHECK(safety == (multiple ? MPI_T_CB_REQUIRE_THREAD_SAFE : MPI_T_CB_REQUIRE_MPI_RESTRICTED));
    note_call();
}

static void start_duplicate(MPI_Request *request)
{
    MPI_Comm_idup(MPI_COMM_WORLD, &twin, request);
}

/* By now the helper has turned locks on, which does not raise the level that callbacks need. */
static void event(int level)
{
    int provided, index;
    MPI_T_event_registration registration;
    OK(MPI_T_init_thread(level, &provided));
    OK(MPI_T_event_get_index("strand_communicator_created", &index));
    OK(MPI_T_event_handle_alloc(index, NULL, MPI_INFO_NULL, &registration));
    OK(MPI_T_event_register_callback(registration, MPI_T_CB_REQUIRE_THREAD_SAFE, MPI_INFO_NULL, NULL, hear));
    complete(start_duplicate);
    OK(MPI_T_event_handle_free(registration, NULL, NULL));
    OK(MPI_T_finalize());
    MPI_Comm_free(&twin);
}

enum { REALS = 1 << 15 };
static double terms[REALS], sums[REALS];

static void start_sum(MPI_Request *request)
{
    MPI_Iallreduce(terms, sums, REALS, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, request);
}

/* Each rank adds one half, and rank 0 does so outside MPI. */
static void floating_point(void)
{
    MPI_Request request;
    for (int i = 0; i < REALS; i++)
        terms[i] = world_rank ? DBL_MIN : 1;
    fesetround(FE_UPWARD);
    complete_outside(start_sum, &request);
    fesetround(FE_TONEAREST);
    for (int i = 0; i < REALS; i++)
        CHECK(sums[i] == 1 + DBL_EPSILON);

    for (int i = 0; i < REALS; i++)
        terms[i] = DBL_MAX;
    feclearexcept(FE_ALL_EXCEPT);
    complete_outside(start_sum, &request);
    CHECK(fetestexcept(FE_OVERFLOW));
}

static void release_state(UNUSED void *state)
{
    note_call();
}

static int ignore_error(UNUSED void *state, UNUSED void *handle, int code)
{
    return code;
}

static void start_buffered(MPI_Request *request)
{
    if (world_rank == 0) {
        MPI_Bsend(terms, REALS, MPI_DOUBLE, 1, 0, twin);
        MPI_Buffer_iflush(request);
    } else {
        MPI_Irecv(sums, REALS, MPI_DOUBLE, 0, 0, twin, request);
    }
    MPI_Comm_free(&twin);
}

/* Under MPICH's ABI a handler's state may have a destructor. The end of a buffered send releases this one. */
static void destructor(void)
{
    MPI_Errhandler handler;
    MPI_Request request;
    void *buffer;
    int size, flag;
    OK(errhandler_create(OBJECT_COMM, ignore_error, (ProxyState){.release = release_state}, &handler));
    MPI_Comm_dup(MPI_COMM_WORLD, &twin);
    MPI_Comm_set_errhandler(twin, handler);
    MPI_Errhandler_free(&handler);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    calls_here = calls_elsewhere = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    start_buffered(&request);
    if (world_rank == 0)
        usleep(STAY_AWAY_MICROSECONDS);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    while (!calls_here && !calls_elsewhere)
        MPI_Iprobe(0, 0, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE);
    CHECK(multiple || !calls_elsewhere);
    MPI_Buffer_detach((void *)&buffer, &size);
}

int main(int argc, char **argv)
{
    const int level = outside_start(argc, argv);
    multiple = level == MPI_THREAD_MULTIPLE;
    main_thread = pthread_self();
    for (int i = 0; i < COUNT; i++)
        out[i] = i;
    floating_point();
    operation();
    OK(MPI_Register_datarep("plain", decode, encode, extent_of, NULL));
    representation("true");
    representation("false");
    event(level);
    destructor();
    return outside_finish();
}
