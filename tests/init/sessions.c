/* Sessions before, beside and after the world model, started by threads at once; and their process sets. */
#include "tests/init/sessions.h"

static void in_thread(int thread)
{
    const char stringtag[] = {(char)('a' + thread), '\0'};
    for (int round = 0; round < 3; round++)
        session_use("mpi://WORLD", stringtag, thread);
}

static void check_value(MPI_Info info, const char *key, const char *wanted)
{
    char value[64];
    int flag;
    MPI_Info_get_string(info, key, &(int){sizeof value}, value, &flag);
    CHECK(flag && strcmp(value, wanted) == 0);
    MPI_Info_free(&info);
}

/* The set has that size by every way of asking, and a split by its name gives the same processes. */
static void check_set(const Opened *world, int n, const char *wanted, int size)
{
    char name[MPI_MAX_PSET_NAME_LEN], number[16];
    int length = 0, result;
    MPI_Session_get_nth_pset(world->session, MPI_INFO_NULL, n, &length, NULL);
    CHECK_EQUAL(length, strlen(wanted) + 1);
    MPI_Session_get_nth_pset(world->session, MPI_INFO_NULL, n, &length, name);
    CHECK(strcmp(name, wanted) == 0);
    MPI_Info info;
    MPI_Session_get_pset_info(world->session, name, &info);
    snprintf(number, sizeof number, "%d", size);
    check_value(info, "mpi_size", number);

    MPI_Comm split;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_pset_name", name);
    MPI_Comm_split_type(world->comm, MPI_COMM_TYPE_RESOURCE_GUIDED, 0, info, &split);
    MPI_Info_free(&info);
    Opened set = session_open(name, "set");
    CHECK_EQUAL(set.size, size);
    MPI_Comm_compare(split, set.comm, &result);
    CHECK_EQUAL(result, MPI_CONGRUENT);
    MPI_Comm_free(&split);
    session_close(&set);
}

static void test_process_sets(void)
{
    Opened world = session_open("MPI://world", "sets");
    int count, initialized;
    MPI_Initialized(&initialized);
    CHECK(!initialized);
    MPI_Info info;
    MPI_Session_get_info(world.session, &info);
    check_value(info, "thread_level", "MPI_THREAD_MULTIPLE");
    MPI_Session_get_num_psets(world.session, MPI_INFO_NULL, &count);
    CHECK_EQUAL(count, 3);
    check_set(&world, 0, "mpi://WORLD", world.size);
    check_set(&world, 1, "mpi://SELF", 1);
    check_set(&world, 2, "strand://NODE", getenv("STRAND_SIMULATED_NODES") ? world.size / 2 : world.size);
    session_close(&world);
}

static void test_bad_arguments(void)
{
    MPI_Session session, null = MPI_SESSION_NULL;
    MPI_Info info;
    MPI_Group group;
    MPI_Comm comm;
    char text[MPI_MAX_STRINGTAG_LEN + 2] = {0};
    test_return_errors();
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "lots");
    CHECK_ERROR(MPI_Session_init(info, MPI_ERRORS_RETURN, &session), MPI_ERR_INFO_VALUE,
                "thread_level is 'lots'");
    CHECK_ERROR(MPI_Session_init(info, MPI_ERRHANDLER_NULL, &session), MPI_ERR_ERRHANDLER,
                "MPI_ERRHANDLER_NULL");
    MPI_Info_set(info, "thread_level", "mpi_thread_single ");
    CHECK_EQUAL(MPI_Session_init(info, MPI_ERRORS_RETURN, &session), MPI_SUCCESS);
    MPI_Info_free(&info);
    CHECK_ERROR(MPI_Session_get_nth_pset(session, info, 3, &(int){1}, text), MPI_ERR_ARG, "n is 3");
    CHECK_ERROR(MPI_Session_get_pset_info(session, "mpi://MOON", &info), MPI_ERR_ARG, "'mpi://MOON'");
    MPI_Group_from_session_pset(session, "mpi://SELF", &group);
    memset(text, 'x', sizeof text - 1);
    CHECK_ERROR(MPI_Comm_create_from_group(group, text, info, MPI_ERRORS_RETURN, &comm), MPI_ERR_ARG,
                "limit");
    MPI_Session stale = session;
    MPI_Session_finalize(&session);
    CHECK_ERROR(MPI_Session_finalize(&stale), MPI_ERR_SESSION, "not an open session");
    CHECK_ERROR(MPI_Session_finalize(&null), MPI_ERR_SESSION, "MPI_SESSION_NULL");
    MPI_Group_free(&group);
}

int main(void)
{
    test_threads(3, in_thread);
    test_process_sets();

    Opened kept = session_open("mpi://WORLD", "kept");
    test_start(MPI_THREAD_SINGLE);
    CHECK(kept.rank == world_rank && kept.size == world_size);
    test_bad_arguments();
    test_finish();
    CHECK_EQUAL(MPI_Barrier(kept.comm), MPI_SUCCESS);
    session_close(&kept);

    session_use("mpi://WORLD", "afterwards", 5);
    return 0;
}
