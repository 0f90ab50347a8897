/* Steps in which a second thread frees the objects that the first is using. It does so only once it knows
 * that the call has begun: the call has returned a request, run a callback, or sent a message. */
#include "tests/soak/soak.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>

/* The objects to free, of which the unused are NULL, and the thread that frees them. */
typedef struct {
    MPI_Datatype type;
    MPI_Op op;
    MPI_Group group;
    MPI_Info info;
    MPI_Errhandler handler;
    MPI_Comm comm;

    pthread_t thread;
    sem_t allowed, finished;
    atomic_flag asked;
} Disposal;

static void ignore_operands(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)in, (void)inout, (void)count, (void)type;
}

/* Reuses the memory of any object that was destroyed too early. */
static void churn(void)
{
    for (int i = 0; i < 4; i++) {
        MPI_Datatype type;
        MPI_Op op;
        MPI_Type_vector(2, 1, 3, MPI_SHORT, &type);
        MPI_Op_create(ignore_operands, 1, &op);
        MPI_Type_free(&type);
        MPI_Op_free(&op);
    }
}

static void free_objects(Disposal *disposal)
{
    if (disposal->type)
        MPI_Type_free(&disposal->type);
    if (disposal->op)
        MPI_Op_free(&disposal->op);
    if (disposal->group)
        MPI_Group_free(&disposal->group);
    if (disposal->info)
        MPI_Info_free(&disposal->info);
    if (disposal->handler)
        MPI_Errhandler_free(&disposal->handler);
    if (disposal->comm)
        MPI_Comm_free(&disposal->comm);
    churn();
}

static void *free_when_allowed(void *argument)
{
    Disposal *disposal = argument;
    CHECK_EQUAL(TEMP_FAILURE_RETRY(sem_wait(&disposal->allowed)), 0);
    free_objects(disposal);
    sem_post(&disposal->finished);
    return NULL;
}

static void disposal_prepare(Disposal *disposal)
{
    sem_init(&disposal->allowed, 0, 0);
    sem_init(&disposal->finished, 0, 0);
    CHECK_EQUAL(pthread_create(&disposal->thread, NULL, free_when_allowed, disposal), 0);
}

/* The objects go while this thread carries on. */
static void disposal_start(Disposal *disposal)
{
    disposal_prepare(disposal);
    sem_post(&disposal->allowed);
}

/* For callbacks: the objects have gone when the first call returns. */
static void disposal_demand(Disposal *disposal)
{
    if (atomic_flag_test_and_set(&disposal->asked))
        return;
    sem_post(&disposal->allowed);
    CHECK_EQUAL(TEMP_FAILURE_RETRY(sem_wait(&disposal->finished)), 0);
}

static void disposal_finish(Disposal *disposal)
{
    sem_post(&disposal->allowed);
    pthread_join(disposal->thread, NULL);
    sem_destroy(&disposal->allowed);
    sem_destroy(&disposal->finished);
}

static MPI_Info new_hints(void)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
    return info;
}

static void check_and_free_hinted(Worker *self, MPI_Comm comm)
{
    MPI_Info info;
    char value[8];
    int length = sizeof value, found;
    MPI_Comm_get_info(comm, &info);
    MPI_Info_get_string(info, "mpi_assert_no_any_tag", &length, value, &found);
    CHECK(found && strcmp(value, "true") == 0);
    MPI_Info_free(&info);
    MPI_Sendrecv(self->out, self->size, MPI_BYTE, ring.right, self->tag, self->in, self->size, MPI_BYTE,
                 ring.left, self->tag, comm, MPI_STATUS_IGNORE);
    check_from(self, ring.left);
    MPI_Comm_free(&comm);
}

/* The operands of `add`. Their datatype leaves out the gap. */
typedef struct {
    long worker, gap, value;
} Term;

/* For each worker, what its callbacks demand, or NULL. Any thread may run an operation's function. */
static Disposal *_Atomic demanded[THREADS];

static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    const Term *terms = in;
    Term *sums = inout;
    for (int i = 0; i < *count; i++) {
        Disposal *disposal = demanded[terms[i].worker];
        if (disposal)
            disposal_demand(disposal);
        sums[i].value += terms[i].value;
    }
}

static int term_count(const Worker *self)
{
    return 1 + self->size % 2000;
}

/* Also makes the datatype and the operation. */
static Term *terms_new(const Worker *self, Disposal *disposal)
{
    Term *terms = test_alloc(term_count(self) * sizeof *terms);
    for (int i = 0; i < term_count(self); i++)
        terms[i] = (Term){self->index, -1, i + ring.rank};
    MPI_Type_vector(2, 1, 2, MPI_LONG, &disposal->type);
    MPI_Type_commit(&disposal->type);
    MPI_Op_create(add, self->size % 2, &disposal->op);
    return terms;
}

static void check_and_free_sums(const Worker *self, Term *sums)
{
    for (int i = 0; i < term_count(self); i++) {
        CHECK_EQUAL(sums[i].value, i * ring.size + ring.size * (ring.size - 1) / 2);
        CHECK(sums[i].worker == self->index && sums[i].gap == -1);
    }
    free(sums);
}

static void during_a_blocking_reduction(Worker *self)
{
    Disposal disposal = {0};
    Term *terms = terms_new(self, &disposal);
    disposal_prepare(&disposal);
    demanded[self->index] = &disposal;
    MPI_Allreduce(MPI_IN_PLACE, terms, term_count(self), disposal.type, disposal.op, self->comm);
    demanded[self->index] = NULL;
    disposal_finish(&disposal);
    check_and_free_sums(self, terms);
}

static void during_a_nonblocking_reduction(Worker *self)
{
    Disposal disposal = {0};
    MPI_Request request;
    Term *terms = terms_new(self, &disposal);
    MPI_Comm_group(self->comm, &disposal.group);
    MPI_Comm_create(self->comm, disposal.group, &disposal.comm);
    MPI_Iallreduce(MPI_IN_PLACE, terms, term_count(self), disposal.type, disposal.op, disposal.comm,
                   &request);
    disposal_start(&disposal);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    disposal_finish(&disposal);
    check_and_free_sums(self, terms);
}

typedef struct {
    const Worker *worker;
    Disposal objects;
} BlockedReceive;

/* It hears that the call has begun from that call itself. ThreadSanitizer would not see an order that goes
 * through another process. */
static void *free_and_then_send(void *argument)
{
    BlockedReceive *blocked = argument;
    const Worker *self = blocked->worker;
    MPI_Request request;
    MPI_Send_init(self->out, 1, blocked->objects.type, ring.right, self->tag + 1, blocked->objects.comm,
                  &request);
    MPI_Recv(NULL, 0, MPI_BYTE, ring.rank, self->tag, blocked->objects.comm, MPI_STATUS_IGNORE);
    free_objects(&blocked->objects);
    /* Now the left may send. */
    MPI_Sendrecv(NULL, 0, MPI_BYTE, ring.left, self->tag, NULL, 0, MPI_BYTE, ring.right, self->tag,
                 self->comm, MPI_STATUS_IGNORE);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    return NULL;
}

static void during_a_blocking_receive(Worker *self)
{
    BlockedReceive blocked = {self, {.type = odd_bytes_first(self->size)}};
    pthread_t thread;
    MPI_Comm_dup(self->comm, &blocked.objects.comm);
    MPI_Datatype type = blocked.objects.type;
    MPI_Comm comm = blocked.objects.comm;
    CHECK_EQUAL(pthread_create(&thread, NULL, free_and_then_send, &blocked), 0);
    MPI_Sendrecv(NULL, 0, MPI_BYTE, ring.rank, self->tag, self->in, 1, type, ring.left, self->tag + 1, comm,
                 MPI_STATUS_IGNORE);
    pthread_join(thread, NULL);
    check_from(self, ring.left);
}

static int demand_on_copy(MPI_Comm comm, int key, void *disposal, void *in, void *out, int *copied)
{
    (void)comm, (void)key, (void)in, (void)out;
    disposal_demand(disposal);
    *copied = 0;
    return MPI_SUCCESS;
}

static void during_a_blocking_duplication(Worker *self)
{
    Disposal disposal = {.info = new_hints()};
    MPI_Comm copy;
    int key;
    MPI_Comm_create_keyval(demand_on_copy, MPI_COMM_NULL_DELETE_FN, &key, &disposal);
    MPI_Comm_set_attr(self->comm, key, NULL);
    disposal_prepare(&disposal);
    MPI_Comm_dup_with_info(self->comm, disposal.info, &copy);
    disposal_finish(&disposal);
    MPI_Comm_delete_attr(self->comm, key);
    MPI_Comm_free_keyval(&key);
    check_and_free_hinted(self, copy);
}

static void during_a_nonblocking_duplication(Worker *self)
{
    Disposal disposal = {.info = new_hints()};
    MPI_Comm copy;
    MPI_Request request;
    MPI_Comm_dup(self->comm, &disposal.comm);
    MPI_Comm_idup_with_info(disposal.comm, disposal.info, &copy, &request);
    disposal_start(&disposal);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    disposal_finish(&disposal);
    check_and_free_hinted(self, copy);
}

static _Thread_local Disposal *demanded_on_error;

static void demand_on_error(MPI_Comm *comm, int *code, ...)
{
    (void)code;
    MPI_Comm_set_errhandler(*comm, MPI_ERRORS_ARE_FATAL);
    disposal_demand(demanded_on_error);
    demanded_on_error = NULL;
}

/* The message is a byte too long. */
static void during_an_error(Worker *self)
{
    Disposal disposal = {.type = odd_bytes_first(self->size)};
    unsigned char *longer = pattern_new(self->serial + ring.rank, self->size + 1);
    MPI_Request request;
    MPI_Comm_create_errhandler(demand_on_error, &disposal.handler);
    MPI_Isend(longer, self->size + 1, MPI_BYTE, ring.right, self->tag, self->comm, &request);
    MPI_Comm_set_errhandler(self->comm, disposal.handler);
    disposal_prepare(&disposal);
    demanded_on_error = &disposal;
    CHECK_ERROR(MPI_Recv(self->in, 1, disposal.type, ring.left, self->tag, self->comm, MPI_STATUS_IGNORE),
                MPI_ERR_TRUNCATE, "");
    CHECK(!demanded_on_error);
    disposal_finish(&disposal);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    free(longer);
}

static void during_an_epoch(Worker *self)
{
    Disposal disposal = {.type = odd_bytes_first(self->size)};
    MPI_Win_get_group(self->window, &disposal.group);
    MPI_Win_post(disposal.group, 0, self->window);
    MPI_Win_start(disposal.group, 0, self->window);
    MPI_Put(self->out, 1, disposal.type, ring.right, 0, 1, disposal.type, self->window);
    disposal_start(&disposal);
    MPI_Win_complete(self->window);
    MPI_Win_wait(self->window);
    disposal_finish(&disposal);
    CHECK(pattern_holds(self->exposed, self->serial + ring.left, self->size));
}

static void during_a_file_access(Worker *self)
{
    Disposal disposal = {.type = odd_bytes_first(self->size)};
    MPI_Request request;
    const MPI_Offset place = (MPI_Offset)ring.rank * BYTES_MAX;
    MPI_File_write_at(self->file, place, self->out, 1, disposal.type, MPI_STATUS_IGNORE);
    MPI_File_iread_at_all(self->file, place, self->in, 1, disposal.type, &request);
    disposal_start(&disposal);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    disposal_finish(&disposal);
    check_from(self, ring.rank);
}

Step *const freeing_steps[] = {during_a_blocking_reduction,
                               during_a_nonblocking_reduction,
                               during_a_blocking_receive,
                               during_a_blocking_duplication,
                               during_a_nonblocking_duplication,
                               during_an_error,
                               during_an_epoch,
                               during_a_file_access,
                               NULL};
