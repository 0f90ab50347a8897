/* Calls on one thing cost about the same beside a crowd of others. Costs are the thread's processor time, and
 * a call that went through the crowd would cost hundreds of times more. */
#include "tests/support/test.h"

#include <time.h>

enum { CROWD = 20000, REPEATS = 200, TRIES = 5, RATIO_MAX = 20 };

typedef struct {
    const char *name;
    void (*add)(int index), (*use)(void), (*remove)(int index); /* `use` works on the thing of index 0 */
} Kind;

static int keyvals[CROWD];
static MPI_Info info;
static MPI_T_pvar_session tool_sessions[CROWD];
static MPI_T_pvar_handle variables[CROWD];
static MPI_T_event_registration registrations[CROWD];
static MPI_Request requests[CROWD];
static MPI_Comm comms[CROWD], parent;

static double cost_of(void (*use)(void))
{
    double least = 1e18;
    for (int attempt = 0; attempt < TRIES; attempt++) {
        struct timespec start, end;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
        for (int i = 0; i < REPEATS; i++)
            use();
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
        const double cost = (double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec);
        least = cost < least ? cost : least;
    }
    return least / REPEATS;
}

static void check_kind(Kind kind)
{
    kind.add(0);
    const double alone = cost_of(kind.use);
    for (int i = 1; i < CROWD; i++)
        kind.add(i);
    const double crowded = cost_of(kind.use);
    printf("%s: %.0f ns alone, %.0f ns in a crowd\n", kind.name, alone, crowded);
    fflush(stdout);
    CHECK(crowded <= RATIO_MAX * (alone + 50));
    if (kind.remove)
        for (int i = 0; i < CROWD; i++)
            kind.remove(i);
}

static void add_attribute(int index)
{
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keyvals[index], NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, keyvals[index], &keyvals[index]);
}

static void use_attribute(void)
{
    int *value, flag;
    MPI_Comm_get_attr(MPI_COMM_SELF, keyvals[0], &value, &flag);
    CHECK(flag && value == &keyvals[0]);
}

static void remove_attribute(int index)
{
    MPI_Comm_delete_attr(MPI_COMM_SELF, keyvals[index]);
    MPI_Comm_free_keyval(&keyvals[index]);
}

static void add_key(int index)
{
    char key[16];
    snprintf(key, sizeof key, "%d", index);
    MPI_Info_set(info, key, "value");
}

static void rotate_keys(void)
{
    char key[MPI_MAX_INFO_KEY];
    MPI_Info_get_nthkey(info, 0, key);
    MPI_Info_delete(info, key);
    MPI_Info_set(info, key, "value");
}

static void add_variable(int index)
{
    MPI_T_pvar_session_create(&tool_sessions[index]);
    MPI_T_pvar_handle_alloc(tool_sessions[0], 0, NULL, &variables[index], &(int){0});
}

static void use_variable(void)
{
    CHECK_EQUAL(MPI_T_pvar_reset(tool_sessions[0], variables[0]), MPI_SUCCESS);
}

static void add_registration(int index)
{
    MPI_T_event_handle_alloc(0, NULL, MPI_INFO_NULL, &registrations[index]);
}

static void use_registration(void)
{
    CHECK_EQUAL(MPI_T_event_set_dropped_handler(registrations[0], NULL), MPI_SUCCESS);
}

static void remove_registration(int index)
{
    CHECK_EQUAL(MPI_T_event_handle_free(registrations[index], NULL, NULL), MPI_SUCCESS);
}

static void add_request_on_freed_communicator(int index)
{
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Recv_init(NULL, 0, MPI_INT, 0, 0, comm, &requests[index]);
    MPI_Comm_free(&comm);
}

static void use_new_communicator(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Sendrecv(NULL, 0, MPI_INT, 0, 0, NULL, 0, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
}

static void remove_request(int index)
{
    MPI_Request_free(&requests[index]);
}

static void add_duplication(int index)
{
    MPI_Comm_idup(parent, &comms[index], &requests[index]);
}

static void test_duplication(void)
{
    int flag;
    MPI_Test(&requests[0], &flag, MPI_STATUS_IGNORE);
    CHECK(!flag);
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    MPI_Comm_dup(MPI_COMM_WORLD, &parent);
    if (world_rank == 0) {
        MPI_Info_create(&info);
        MPI_T_init_thread(MPI_THREAD_MULTIPLE, &(int){0});
        check_kind((Kind){"attributes", add_attribute, use_attribute, remove_attribute});
        check_kind((Kind){"info keys", add_key, rotate_keys, NULL});
        check_kind((Kind){"performance variables", add_variable, use_variable, NULL});
        check_kind((Kind){"event registrations", add_registration, use_registration, remove_registration});
        check_kind(
            (Kind){"requests", add_request_on_freed_communicator, use_new_communicator, remove_request});
        check_kind((Kind){"pending duplications", add_duplication, test_duplication, NULL});
        MPI_T_finalize();
        MPI_Info_free(&info);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; world_rank && i < CROWD; i++)
        add_duplication(i);
    MPI_Waitall(CROWD, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < CROWD; i++)
        MPI_Comm_free(&comms[i]);
    MPI_Comm_free(&parent);
    return test_finish();
}
