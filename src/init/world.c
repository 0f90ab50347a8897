/* The world model: MPI_Init, MPI_Finalize and what they make known. Any thread may ask at any time. */
#include "src/comm/draft.h"
#include "src/core/call.h"
#include "src/core/runtime.h"
#include "src/dynamic/dynamic.h"
#include "src/environment/environment.h"
#include "src/init/start.h"
#include "src/launcher/mismatch.h"

#include <stdio.h>

static int thread_level;
static pthread_t main_thread;

static int initialize(int required, const char *function)
{
    mismatch_check(); /* for code that dlopen has added, before its arguments are read */
    if (!thread_level_name(required))
        return error_new(MPI_ERR_ARG, "required is %d, which is not a thread level", required);
    WorldStage found = WORLD_NEW;
    if (!atomic_compare_exchange_strong(&runtime.world, &found, WORLD_STARTING))
        return error_new(MPI_ERR_OTHER, found == WORLD_FINALIZED
                                            ? "MPI cannot be initialised again after MPI_Finalize"
                                            : "MPI is initialised already");
    const int error = runtime_acquire(required, true);
    if (error) {
        runtime.world = WORLD_NEW;
        return error;
    }
    thread_level = required;
    main_thread = pthread_self();
    environment_publish(required);
    comms_publish(true);
    runtime.world = WORLD_ACTIVE;
    call_note(function, comm_describe_collective, &comm_world);
    return dynamic_start();
}

int PMPI_Init(UNUSED int *argc, UNUSED char ***argv)
{
    return error_raise(initialize(MPI_THREAD_SINGLE, __func__), __func__);
}
MPI_ALIAS(MPI_Init);

int PMPI_Init_thread(UNUSED int *argc, UNUSED char ***argv, int required, int *provided)
{
    const int error = provided ? initialize(required, __func__) : error_null("provided");
    if (!error)
        *provided = required;
    return error_raise(error, __func__);
}
MPI_ALIAS(MPI_Init_thread);

/* A callback that fails is reported, but does not keep the other ranks waiting. */
static int delete_attributes(Comm *comm, const char *function)
{
    const int error = attributes_delete_all(&comm->attributes, comm_handle(comm));
    attributes_discard(&comm->attributes);
    return comm_raise(comm, error, function);
}

int PMPI_Finalize(void)
{
    WorldStage found = WORLD_ACTIVE;
    if (!atomic_compare_exchange_strong(&runtime.world, &found, WORLD_FINALIZING))
        return error_raise(error_new(MPI_ERR_OTHER, "the call is %s", runtime_world_absence()), __func__);
    const int self_error = delete_attributes(&comm_self, __func__);
    const int world_error = delete_attributes(&comm_world, __func__);
    call_note(__func__, comm_describe_collective, &comm_world);
    const int error = runtime_release(NULL);
    comms_publish(false);
    runtime.world = WORLD_FINALIZED;
    return self_error ? self_error : world_error ? world_error : error;
}
MPI_ALIAS(MPI_Finalize);

int PMPI_Initialized(int *flag)
{
    if (!flag)
        return error_raise(error_null("flag"), __func__);
    *flag = runtime.world >= WORLD_ACTIVE;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Initialized);

int PMPI_Finalized(int *flag)
{
    if (!flag)
        return error_raise(error_null("flag"), __func__);
    *flag = runtime.world == WORLD_FINALIZED;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Finalized);

static bool world_active(void)
{
    return runtime.world == WORLD_ACTIVE || runtime.world == WORLD_FINALIZING;
}

int PMPI_Query_thread(int *provided)
{
    const int error = provided ? runtime_check() : error_null("provided");
    if (!error)
        *provided = world_active() ? thread_level : MPI_THREAD_MULTIPLE;
    return error_raise(error, __func__);
}
MPI_ALIAS(MPI_Query_thread);

int PMPI_Is_thread_main(int *flag)
{
    const int error = flag ? runtime_check() : error_null("flag");
    if (!error)
        *flag = world_active() && pthread_equal(main_thread, pthread_self());
    return error_raise(error, __func__);
}
MPI_ALIAS(MPI_Is_thread_main);

int PMPI_Abort(UNUSED MPI_Comm comm, int errorcode)
{
    char cause[64];
    snprintf(cause, sizeof cause, "MPI_Abort was called with error code %d", errorcode);
    /* An exit status has eight bits, and a failure must not come out as a success. */
    const int status = errorcode & 0xff;
    runtime_abort(status || !errorcode ? status : 1, cause);
}
MPI_ALIAS(MPI_Abort);
