/* Errors that end the program give their class as its exit status, and a line that names the cause. Each case
 * runs in a child, as a world of one. */
#include "tests/support/test.h"

#include <sys/wait.h>

static void send_before_init(void)
{
    MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
}

static void arrival_before_init(void)
{
    MPI_Parrived(MPI_REQUEST_NULL, 0, &(int){0});
}

static void barrier_after_finalize(void)
{
    test_start(MPI_THREAD_SINGLE);
    test_return_errors();
    test_finish();
    MPI_Barrier(MPI_COMM_WORLD);
}

static void init_twice(void)
{
    MPI_Init(NULL, NULL);
    MPI_Init(NULL, NULL);
}

static void init_after_finalize(void)
{
    MPI_Init(NULL, NULL);
    MPI_Finalize();
    MPI_Init(NULL, NULL);
}

static void finalize_first(void)
{
    MPI_Finalize();
}

static void bad_thread_level(void)
{
    test_start(-3);
}

static void bad_rank(void)
{
    test_start(MPI_THREAD_SINGLE);
    printf("kept ");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ABORT);
    MPI_Send(NULL, 0, MPI_INT, 5, 0, MPI_COMM_WORLD);
}

static void added_code(void)
{
    int code;
    test_start(MPI_THREAD_SINGLE);
    MPI_Add_error_code(MPI_ERR_IO, &code);
    MPI_Add_error_string(code, "tape %s jammed");
    MPI_Comm_call_errhandler(MPI_COMM_WORLD, code);
}

static void world_in_a_session(void)
{
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void unknown_initial_handler(void)
{
    setenv("MPIEXEC_INITIAL_ERRHANDLER", "shrug", 1);
    MPI_Init(NULL, NULL);
}

static void abort_with_42(void)
{
    test_start(MPI_THREAD_SINGLE);
    MPI_Abort(MPI_COMM_WORLD, 42);
}

static void abort_with_256(void)
{
    MPI_Abort(MPI_COMM_WORLD, 256);
}

static void check_ending(void (*body)(void), int wanted, const char *words)
{
    int ends[2], status;
    CHECK_EQUAL(pipe(ends), 0);
    const pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        body();
        _exit(0);
    }
    close(ends[1]);
    char text[2048] = {0};
    FILE *output = fdopen(ends[0], "r");
    CHECK(output && fread(text, 1, sizeof text - 1, output) > 0);
    fclose(output);
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    fputs(text, stderr);
    CHECK(WIFEXITED(status) && strstr(text, words));
    CHECK_EQUAL(WEXITSTATUS(status), wanted);
}

int main(void)
{
    check_ending(send_before_init, MPI_ERR_OTHER,
                 "MPI_Send: MPI_ERR_OTHER: MPI is not initialised: the call is before MPI_Init");
    check_ending(arrival_before_init, MPI_ERR_OTHER, "before MPI_Init");
    check_ending(barrier_after_finalize, MPI_ERR_OTHER, "after MPI_Finalize");
    check_ending(init_twice, MPI_ERR_OTHER, "initialised already");
    check_ending(init_after_finalize, MPI_ERR_OTHER, "again after MPI_Finalize");
    check_ending(finalize_first, MPI_ERR_OTHER, "before MPI_Init");
    check_ending(bad_thread_level, MPI_ERR_ARG, "required is -3");
    check_ending(bad_rank, MPI_ERR_RANK, "kept Strand: rank 0: MPI_Send: MPI_ERR_RANK: dest is 5");
    check_ending(added_code, MPI_ERR_IO, "tape %s jammed");
    check_ending(world_in_a_session, MPI_ERR_COMM, "a session does not make valid");
    check_ending(unknown_initial_handler, MPI_ERR_ARG, "MPIEXEC_INITIAL_ERRHANDLER is 'shrug'");
    check_ending(abort_with_42, 42, "error code 42");
    check_ending(abort_with_256, 1, "error code 256");
    return 0;
}
