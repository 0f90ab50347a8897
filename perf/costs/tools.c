/* Crowds of MPI_T's handles, and of threads that have used MPI and are idle. */
#include "perf/costs/costs.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

static MPI_T_pvar_session session;
static int control_index, counter_index; /* the first variables that are bound to no object */

static void require(int code)
{
    if (code != MPI_SUCCESS)
        fail("a call of MPI_T failed");
}

static void start_tools(int count)
{
    (void)count;
    int provided, binding;
    require(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided));
    require(MPI_T_pvar_session_create(&session));
    control_index = counter_index = -1;
    do
        require(
            MPI_T_cvar_get_info(++control_index, NULL, NULL, NULL, NULL, NULL, NULL, NULL, &binding, NULL));
    while (binding != MPI_T_BIND_NO_OBJECT);
    do
        require(MPI_T_pvar_get_info(++counter_index, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, &binding,
                                    NULL, NULL, NULL));
    while (binding != MPI_T_BIND_NO_OBJECT);
}

static void end_tools(void)
{
    require(MPI_T_pvar_session_free(&session));
    require(MPI_T_finalize());
}

static void add_control(Member *member)
{
    require(MPI_T_cvar_handle_alloc(control_index, NULL, &member->control, &member->value));
}

static void free_control(Member *member)
{
    require(MPI_T_cvar_handle_free(&member->control));
}

static void add_counter(Member *member)
{
    require(MPI_T_pvar_handle_alloc(session, counter_index, NULL, &member->counter, &member->value));
}

static void free_counter(Member *member)
{
    require(MPI_T_pvar_handle_free(session, &member->counter));
}

static void add_session(Member *member)
{
    require(MPI_T_pvar_session_create(&member->tool_session));
}

static void free_session(Member *member)
{
    require(MPI_T_pvar_session_free(&member->tool_session));
}

static void use_counter(void)
{
    Member member;
    add_counter(&member);
    long double *values = allocate((size_t)member.value, sizeof *values); /* the widest type */
    require(MPI_T_pvar_read(session, member.counter, values));
    free(values);
    free_counter(&member);
}

static const Operation on_tools[] = {{"read-counter", use_counter}, {0}};

typedef struct {
    pthread_t thread;
    sem_t is_idle, may_end;
    int tag;
} IdleThread;

static void *communicate_and_idle(void *argument)
{
    IdleThread *self = argument;
    MPI_Sendrecv(NULL, 0, MPI_BYTE, peer, self->tag, NULL, 0, MPI_BYTE, peer, self->tag, side_comm,
                 MPI_STATUS_IGNORE);
    sem_post(&self->is_idle);
    while (sem_wait(&self->may_end))
        continue;
    return NULL;
}

static void add_thread(Member *member)
{
    IdleThread *idle = member->memory = allocate(1, sizeof *idle);
    idle->tag = TAG_CROWD + member->index;
    sem_init(&idle->is_idle, 0, 0);
    sem_init(&idle->may_end, 0, 0);
    if (pthread_create(&idle->thread, NULL, communicate_and_idle, idle))
        fail("cannot start another thread");
    while (sem_wait(&idle->is_idle))
        continue;
}

static void end_thread(Member *member)
{
    IdleThread *idle = member->memory;
    sem_post(&idle->may_end);
    pthread_join(idle->thread, NULL);
    sem_destroy(&idle->is_idle);
    sem_destroy(&idle->may_end);
    free(idle);
}

const Crowd tool_crowds[] = {
    {"cvar-handles", 2000, add_control, free_control, on_tools, start_tools, end_tools, false},
    {"pvar-handles", 2000, add_counter, free_counter, on_tools, start_tools, end_tools, false},
    {"pvar-sessions", 2000, add_session, free_session, on_tools, start_tools, end_tools, false},
    {"idle-threads", 20, add_thread, .remove = end_thread},
    {0}};
