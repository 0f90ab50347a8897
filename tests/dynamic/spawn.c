/* Spawning copies of this program, under mpiexec or alone. A child's first argument is its role. With the
 * argument "brief", only the first case runs. */
#include "tests/dynamic/exchange.h"

#include <limits.h>

static char self[PATH_MAX];

static int attribute(int keyval)
{
    int *value, found;
    MPI_Comm_get_attr(MPI_COMM_WORLD, keyval, &value, &found);
    CHECK(found);
    return *value;
}

static MPI_Comm spawn_role(char *role, int count, MPI_Comm comm)
{
    MPI_Comm children;
    CHECK_EQUAL(MPI_Comm_spawn(self, (char *[]){role, NULL}, count, MPI_INFO_NULL, 0, comm, &children,
                               MPI_ERRCODES_IGNORE),
                MPI_SUCCESS);
    return children;
}

static void check_settings(char **arguments)
{
    char here[PATH_MAX];
    CHECK(getcwd(here, sizeof here));
    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
    const char *first = getenv("FIRST"), *second = getenv("SECOND");
    CHECK_EQUAL(world_size, 3);
    CHECK_EQUAL(attribute(MPI_APPNUM), world_rank > 0);
    if (world_rank == 0) {
        CHECK(strcmp(here, "/") == 0 && handler == MPI_ERRORS_RETURN);
        CHECK(first && strcmp(first, "a, b=%") == 0 && second && strcmp(second, "") == 0);
        CHECK(strcmp(arguments[0], "") == 0 && strcmp(arguments[1], "two words,\n%41") == 0 && !arguments[2]);
    } else {
        CHECK(strcmp(here, arguments[0]) == 0 && !first && handler == MPI_ERRORS_ARE_FATAL);
    }
    MPI_Errhandler_free(&handler);
}

/* Three jobs in one communicator, in which the first and the last have never been introduced. */
static void check_generations(MPI_Comm elders, int elder_count)
{
    MPI_Comm inter = spawn_role("youngest", 1, elders);
    int size;
    MPI_Comm_size(elders, &size);
    CHECK_EQUAL(size, elder_count);
    check_and_disconnect(inter, 1);
    MPI_Comm_free(&elders);
}

static int be_child(MPI_Comm parent, char **argv)
{
    char name[MPI_MAX_OBJECT_NAME];
    int length, parents;
    MPI_Comm_get_name(parent, name, &length);
    CHECK(strcmp(name, "MPI_COMM_PARENT") == 0);
    MPI_Comm_remote_size(parent, &parents);
    CHECK(attribute(MPI_UNIVERSE_SIZE) >= parents + world_size);

    if (strcmp(argv[1], "settings") == 0)
        check_settings(argv + 2);
    if (strcmp(argv[1], "middle") == 0) {
        MPI_Comm merged;
        MPI_Intercomm_merge(parent, 1, &merged);
        check_generations(merged, parents + 1);
    }
    if (strcmp(argv[1], "hasty") == 0) {
        MPI_Send(&(int){42}, 1, MPI_INT, 0, 0, parent);
        return test_finish();
    }
    check_and_disconnect(parent, parents);
    CHECK_EQUAL(MPI_Comm_get_parent(&parent), MPI_SUCCESS);
    CHECK(parent == MPI_COMM_NULL);
    return test_finish();
}

static void only_the_root_needs_arguments(void)
{
    const int root = world_size - 1;
    int codes[] = {-1, -1};
    MPI_Comm children;
    CHECK_EQUAL(MPI_Comm_spawn(world_rank == root ? self : NULL, (char *[]){"plain", NULL}, 2, MPI_INFO_NULL,
                               root, MPI_COMM_WORLD, &children, codes),
                MPI_SUCCESS);
    CHECK(codes[0] == MPI_SUCCESS && codes[1] == MPI_SUCCESS);
    check_and_disconnect(children, 2);
}

static void programs_have_their_own_settings(void)
{
    char here[PATH_MAX], folder[PATH_MAX];
    CHECK(getcwd(here, sizeof here));
    char *base = strrchr(memcpy(folder, self, sizeof folder), '/');
    *base++ = '\0';
    MPI_Info infos[] = {info_with("wdir", "/"), info_with("path", folder)};
    MPI_Info_set(infos[0], "env", "FIRST=a, b=%\r\n\r\nSECOND=\n");
    MPI_Info_set(infos[0], "mpi_initial_errhandler", " MPI_ERRORS_RETURN");
    MPI_Info_set(infos[1], "host", "LocalHost");
    char **arguments[] = {(char *[]){"settings", "", "two words,\n%41", NULL},
                          (char *[]){"settings", here, NULL}};
    int codes[] = {-1, -1, -1};
    MPI_Comm children;
    CHECK_EQUAL(MPI_Comm_spawn_multiple(2, (char *[]){self, base}, arguments, (int[]){1, 2}, infos, 0,
                                        MPI_COMM_WORLD, &children, codes),
                MPI_SUCCESS);
    CHECK(codes[0] == MPI_SUCCESS && codes[1] == MPI_SUCCESS && codes[2] == MPI_SUCCESS);
    check_and_disconnect(children, 3);
    MPI_Info_free(&infos[0]);
    MPI_Info_free(&infos[1]);
}

static void three_generations(void)
{
    MPI_Comm children = spawn_role("middle", 1, MPI_COMM_WORLD), merged;
    MPI_Intercomm_merge(children, 0, &merged);
    check_generations(merged, world_size + 1);
    check_and_disconnect(children, 1);
}

static void a_child_may_finalise_without_disconnecting(void)
{
    MPI_Comm child = spawn_role("hasty", 1, MPI_COMM_SELF);
    int answer = 0;
    MPI_Recv(&answer, 1, MPI_INT, 0, 0, child, MPI_STATUS_IGNORE);
    CHECK_EQUAL(answer, 42);
    MPI_Comm_free(&child);
}

static MPI_Comm thread_comms[3];

static void spawn_from_thread(int thread)
{
    check_and_disconnect(spawn_role("plain", 1, thread_comms[thread]), 1);
}

static void threads_spawn_at_once(void)
{
    for (int i = 0; i < 3; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &thread_comms[i]);
    test_threads(3, spawn_from_thread);
    for (int i = 0; i < 3; i++)
        MPI_Comm_free(&thread_comms[i]);
}

static int try_spawn(const char *command, int count, const char *key, const char *value)
{
    MPI_Info info = info_with(key, value);
    MPI_Comm children = MPI_COMM_WORLD;
    int code = MPI_SUCCESS;
    const int error = MPI_Comm_spawn(command, MPI_ARGV_NULL, count, info, 0, MPI_COMM_WORLD, &children,
                                     count == 1 ? &code : MPI_ERRCODES_IGNORE);
    CHECK(children == MPI_COMM_NULL && (count != 1 || code == error));
    MPI_Info_free(&info);
    return error;
}

static void failures_reach_every_parent(void)
{
    test_return_errors();
    CHECK_ERROR(try_spawn("no such program", 1, "soft", "1"), MPI_ERR_SPAWN, "cannot run 'no such program'");
    CHECK_ERROR(try_spawn("true", 2, "soft", "2"), MPI_ERR_SPAWN, "without calling MPI_Init");
    CHECK_ERROR(try_spawn("false", 1, "soft", "1"), MPI_ERR_SPAWN, "exited with status 1");
    CHECK_ERROR(try_spawn(self, 5000, "soft", "1"), MPI_ERR_SPAWN, "5000 ranks are more than");
    CHECK_ERROR(try_spawn(self, -1, "soft", "1"), MPI_ERR_ARG, "maxprocs is -1");
    CHECK_ERROR(try_spawn(NULL, 1, "soft", "1"), MPI_ERR_ARG, "is NULL");
    CHECK_ERROR(try_spawn(self, 1, "wdir", "/no/such/folder"), MPI_ERR_SPAWN, "cannot work in");
    CHECK_ERROR(try_spawn(self, 1, "host", "elsewhere"), MPI_ERR_SPAWN, "host is 'elsewhere'");
    CHECK_ERROR(try_spawn(self, 1, "env", "A"), MPI_ERR_INFO_VALUE, "not NAME=value");
    MPI_Comm children;
    CHECK_ERROR(MPI_Comm_spawn(self, NULL, 1, MPI_INFO_NULL, world_size, MPI_COMM_WORLD, &children, NULL),
                MPI_ERR_ROOT, "root is");
    CHECK_ERROR(MPI_Comm_get_parent(NULL), MPI_ERR_ARG, "parent is NULL");
}

int main(int argc, char **argv)
{
    CHECK(realpath("/proc/self/exe", self));
    test_start(MPI_THREAD_MULTIPLE);
    MPI_Comm parent;
    CHECK_EQUAL(MPI_Comm_get_parent(&parent), MPI_SUCCESS);
    if (parent != MPI_COMM_NULL)
        return be_child(parent, argv);

    only_the_root_needs_arguments();
    if (argc == 1) {
        failures_reach_every_parent();
        programs_have_their_own_settings();
        three_generations();
        a_child_may_finalise_without_disconnecting();
        threads_spawn_at_once();
    }
    return test_finish();
}
