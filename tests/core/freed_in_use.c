/* Whatever a call uses outlives it, though its handle is freed meanwhile, and is destroyed afterwards.
 *
 * Rank 0 makes each call, and rank 1 holds back its part until a second thread of rank 0 has freed the call's
 * objects and has had all unpinned objects destroyed. An object exists for as long as its integer names it.
 */
#include "src/core/call.h"
#include "src/core/integer.h"
#include "tests/support/test.h"

#include <sched.h>
#include <signal.h>
#include <sys/mman.h>

enum { ITEMS = 100, LONG_BYTES = 1 << 20 };

typedef enum { COMM = 1, TYPE = 2, OP = 4, GROUP = 8, INFO = 16 } Uses;

typedef struct {
    MPI_Comm comm;
    MPI_Datatype type; /* every other int */
    MPI_Op op;
    MPI_Group group;
    MPI_Info info;
} Objects;

static Objects objects;
static int in[4 * ITEMS], out[4 * ITEMS], integers[5];
static unsigned uses;
static MPI_File file;
static MPI_Win window;
static char file_name[32], port[MPI_MAX_PORT_NAME];
static const Call *callers_call;

static void add(void *from, void *to, int *count, MPI_Datatype *type)
{
    int size;
    MPI_Type_size(*type, &size);
    CHECK(*count == 1 && size == ITEMS * sizeof(int));
    for (int i = 0; i < 2 * ITEMS; i += 2)
        ((int *)to)[i] += ((int *)from)[i];
}

static void objects_make(void)
{
    MPI_Comm_dup(MPI_COMM_WORLD, &objects.comm);
    MPI_Type_vector(ITEMS, 1, 2, MPI_INT, &objects.type);
    MPI_Type_commit(&objects.type);
    MPI_Op_create(add, 1, &objects.op);
    MPI_Comm_group(MPI_COMM_WORLD, &objects.group);
    MPI_Info_create(&objects.info);
    const void *handles[] = {objects.comm, objects.type, objects.op, objects.group, objects.info};
    for (size_t i = 0; i < COUNT_OF(handles); i++)
        integers[i] = integer_of(handles[i]);
    for (int i = 0; i < 4 * ITEMS; i++) {
        in[i] = i;
        out[i] = -1;
    }
}

static void objects_free(void)
{
    Objects handles = objects;
    MPI_Comm_free(&handles.comm);
    MPI_Type_free(&handles.type);
    MPI_Op_free(&handles.op);
    MPI_Group_free(&handles.group);
    MPI_Info_free(&handles.info);
}

static unsigned objects_alive(void)
{
    const void *handles[] = {objects.comm, objects.type, objects.op, objects.group, objects.info};
    unsigned alive = 0;
    objects_collect();
    for (size_t i = 0; i < COUNT_OF(handles); i++)
        alive |= (unsigned)(integer_handle(integers[i]) == handles[i]) << i;
    return alive;
}

static void check_received(int times)
{
    for (int i = 0; i < 2 * ITEMS - 1; i++)
        CHECK_EQUAL(out[i], i % 2 ? -1 : times * i);
}

static void bcast(void)
{
    MPI_Bcast(world_rank ? in : out, 1, objects.type, 1, objects.comm);
    if (world_rank == 0)
        check_received(1);
}

static void allreduce(void)
{
    MPI_Allreduce(in, out, 1, objects.type, objects.op, objects.comm);
    check_received(2);
}

static void short_allreduce(void)
{
    MPI_Allreduce(&in[1], out, 1, MPI_INT, MPI_SUM, objects.comm);
    CHECK_EQUAL(out[0], 2);
}

static void warm_short_allreduce(void)
{
    for (int i = 0; i < 100; i++)
        short_allreduce();
}

static void alltoallw(void)
{
    const int counts[] = {1, 1}, places[] = {0, 2 * ITEMS * sizeof(int)}, starts[] = {0, 0};
    const MPI_Datatype types[] = {objects.type, objects.type};
    MPI_Alltoallw(in, counts, starts, types, out, counts, places, types, objects.comm);
    check_received(1);
    CHECK_EQUAL(out[2 * ITEMS + 2], 2);
}

static void sendrecv(void)
{
    MPI_Sendrecv(in, 1, objects.type, 1 - world_rank, 0, out, 1, objects.type, 1 - world_rank, 0,
                 objects.comm, MPI_STATUS_IGNORE);
    check_received(1);
}

static void probe(void)
{
    if (world_rank)
        MPI_Send(NULL, 0, MPI_INT, 0, 0, objects.comm);
    else
        MPI_Probe(1, 0, objects.comm, MPI_STATUS_IGNORE);
}

static void split(void)
{
    MPI_Comm made;
    MPI_Comm_split_type(objects.comm, MPI_COMM_TYPE_SHARED, 0, objects.info, &made);
    MPI_Comm_free(&made);
}

static void create_group(void)
{
    MPI_Comm made;
    MPI_Comm_create_group(objects.comm, objects.group, 0, &made);
    MPI_Comm_free(&made);
}

static void create_from_group(void)
{
    MPI_Comm made;
    MPI_Comm_create_from_group(objects.group, "tag", objects.info, MPI_ERRORS_ARE_FATAL, &made);
    MPI_Comm_free(&made);
}

static void dist_graph(void)
{
    MPI_Comm made;
    MPI_Dist_graph_create(objects.comm, 1, &world_rank, &(int){1}, &(int){1 - world_rank}, MPI_UNWEIGHTED,
                          objects.info, 0, &made);
    MPI_Comm_free(&made);
}

static void file_open(void)
{
    CHECK_EQUAL(MPI_File_open(objects.comm, file_name,
                              MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, objects.info,
                              &file),
                MPI_SUCCESS);
}

static void file_set_view(void)
{
    CHECK_EQUAL(MPI_File_set_view(file, 0, MPI_INT, objects.type, "native", objects.info), MPI_SUCCESS);
    CHECK_EQUAL(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL), MPI_SUCCESS);
}

static void file_write_ordered(void)
{
    CHECK_EQUAL(MPI_File_write_ordered(file, in, 1, objects.type, MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK_EQUAL(
        MPI_File_read_at(file, (MPI_Offset)world_rank * ITEMS, out, ITEMS, MPI_INT, MPI_STATUS_IGNORE),
        MPI_SUCCESS);
    CHECK_EQUAL(out[ITEMS - 1], 2 * (ITEMS - 1));
}

static void port_open(void)
{
    if (world_rank == 0)
        MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
    MPI_Comm_free(&objects.comm);
    MPI_Comm_dup(MPI_COMM_SELF, &objects.comm);
    integers[0] = integer_of(objects.comm);
}

static void accept_or_connect(void)
{
    MPI_Comm made;
    (world_rank ? MPI_Comm_connect : MPI_Comm_accept)(port, objects.info, 0, objects.comm, &made);
    MPI_Comm_disconnect(&made);
    if (world_rank == 0)
        MPI_Close_port(port);
}

static void window_allocate(void)
{
    int *base;
    MPI_Win_allocate(sizeof out, sizeof(int), objects.info, objects.comm, &base, &window);
}

/* A call notes itself for hang reports just before it waits, which tells another thread that it has begun. */
static void await_call(void)
{
    while (!atomic_load(&callers_call->function))
        sched_yield();
}

static void *free_meanwhile(void *unused)
{
    await_call();
    objects_free();
    CHECK_EQUAL(objects_alive(), uses);
    MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    return unused;
}

static void run_blocked(void (*prepare)(void), void (*call)(void), unsigned used)
{
    objects_make();
    if (prepare)
        prepare();
    if (world_rank) {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        call();
        objects_free();
    } else {
        pthread_t thread;
        uses = used;
        call_note(NULL, NULL, NULL);
        CHECK_EQUAL(pthread_create(&thread, NULL, free_meanwhile, NULL), 0);
        call();
        pthread_join(thread, NULL);
    }
    CHECK_EQUAL(objects_alive(), 0);
}

static void free_in_operation(void *from, void *to, int *count, MPI_Datatype *type)
{
    objects_free();
    CHECK_EQUAL(objects_alive(), TYPE | OP);
    add(from, to, count, type);
}

static void reduce_local_frees_its_own_arguments(void)
{
    objects_make();
    MPI_Op_free(&objects.op);
    MPI_Op_create(free_in_operation, 1, &objects.op);
    integers[2] = integer_of(objects.op);
    MPI_Reduce_local(in, out, 1, objects.type, objects.op);
    CHECK_EQUAL(out[2], 1);
    CHECK_EQUAL(objects_alive(), 0);
}

static int free_in_copy(MPI_Comm comm, int keyval, void *extra, void *value, void *copy, int *flag)
{
    (void)comm, (void)keyval, (void)extra, (void)value, (void)copy;
    objects_free();
    CHECK_EQUAL(objects_alive(), COMM | INFO);
    *flag = 0;
    return MPI_SUCCESS;
}

static void duplication_frees_its_own_arguments(void)
{
    int keyval;
    MPI_Comm made;
    objects_make();
    MPI_Comm_create_keyval(free_in_copy, MPI_COMM_NULL_DELETE_FN, &keyval, NULL);
    MPI_Comm_set_attr(objects.comm, keyval, NULL);
    MPI_Comm_dup_with_info(objects.comm, objects.info, &made);
    CHECK_EQUAL(objects_alive(), 0);
    MPI_Comm_free(&made);
    MPI_Comm_free_keyval(&keyval);
}

static void *free_during_flush(void *unused)
{
    await_call();
    MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    objects_free(); /* which flushes too */
    objects_collect();
    return unused;
}

static void flush_outlives_the_buffer(void)
{
    static char message[LONG_BYTES];
    objects_make();
    if (world_rank) {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(message, LONG_BYTES, MPI_BYTE, 0, 0, objects.comm, MPI_STATUS_IGNORE);
        objects_free();
    } else {
        pthread_t thread;
        MPI_Comm_attach_buffer(objects.comm, MPI_BUFFER_AUTOMATIC, 0);
        MPI_Bsend(message, LONG_BYTES, MPI_BYTE, 1, 0, objects.comm);
        call_note(NULL, NULL, NULL);
        CHECK_EQUAL(pthread_create(&thread, NULL, free_during_flush, NULL), 0);
        MPI_Comm_flush_buffer(objects.comm);
        pthread_join(thread, NULL);
    }
    CHECK_EQUAL(objects_alive(), 0);
}

/* A call that only copies is held up by a fault on its buffer. */
static int *guarded;
static _Atomic bool faulted, freed;

static void on_fault(UNUSED int number)
{
    faulted = true;
    while (!freed)
        sched_yield();
}

static void *free_during_fault(void *unused)
{
    while (!faulted)
        sched_yield();
    objects_free();
    CHECK_EQUAL(objects_alive(), uses);
    mprotect(guarded, sizeof in, PROT_READ);
    freed = true;
    return unused;
}

static void run_faulting(void (*call)(void), unsigned used)
{
    struct sigaction before;
    pthread_t thread;
    objects_make();
    guarded = mmap(NULL, sizeof in, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(guarded != MAP_FAILED);
    memcpy(guarded, in, sizeof in);
    mprotect(guarded, sizeof in, PROT_NONE);
    uses = used;
    faulted = freed = false;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault}, &before);
    CHECK_EQUAL(pthread_create(&thread, NULL, free_during_fault, NULL), 0);
    call();
    pthread_join(thread, NULL);
    sigaction(SIGSEGV, &before, NULL);
    munmap(guarded, sizeof in);
    CHECK_EQUAL(objects_alive(), 0);
}

static void pack(void)
{
    MPI_Pack(guarded, 1, objects.type, out, sizeof out, &(int){0}, objects.comm);
    CHECK_EQUAL(out[ITEMS - 1], 2 * (ITEMS - 1));
}

static void window_put(void)
{
    int copy[ITEMS];
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1 - world_rank, 0, window);
    MPI_Put(guarded, 1, objects.type, 1 - world_rank, 0, 1, objects.type, window);
    MPI_Win_flush(1 - world_rank, window);
    MPI_Get(copy, ITEMS, MPI_INT, 1 - world_rank, 0, ITEMS, MPI_INT, window);
    MPI_Win_unlock(1 - world_rank, window);
    CHECK_EQUAL(copy[ITEMS - 2], ITEMS - 2);
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    callers_call = &current_call;
    run_blocked(NULL, bcast, COMM | TYPE);
    run_blocked(NULL, allreduce, COMM | TYPE | OP);
    run_blocked(warm_short_allreduce, short_allreduce, COMM);
    run_blocked(NULL, alltoallw, COMM | TYPE);
    run_blocked(NULL, sendrecv, COMM | TYPE);
    run_blocked(NULL, probe, COMM);
    run_blocked(NULL, split, COMM | INFO);
    run_blocked(NULL, create_group, COMM | GROUP);
    run_blocked(NULL, create_from_group, GROUP | INFO);
    run_blocked(NULL, dist_graph, COMM | INFO);
    snprintf(file_name, sizeof file_name, "freed_in_use.%d", (int)getpid());
    MPI_Bcast(file_name, sizeof file_name, MPI_CHAR, 0, MPI_COMM_WORLD);
    run_blocked(NULL, file_open, COMM | INFO);
    run_blocked(NULL, file_set_view, TYPE | INFO);
    run_blocked(NULL, file_write_ordered, TYPE);
    MPI_File_close(&file);
    run_blocked(port_open, accept_or_connect, COMM | INFO);
    run_blocked(NULL, window_allocate, COMM | INFO);
    run_faulting(window_put, TYPE);
    MPI_Win_free(&window);
    run_faulting(pack, COMM | TYPE);
    reduce_local_frees_its_own_arguments();
    duplication_frees_its_own_arguments();
    flush_outlives_the_buffer();
    return test_finish();
}
