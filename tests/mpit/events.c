/* Events: their descriptions, delivery, dropping, and the end of a registration. */
#include "tests/support/test.h"

#include <stdatomic.h>

typedef struct {
    atomic_int delivered, freed;
    _Atomic MPI_Count elements[4];
} Record;

static MPI_Count dropped;

static void record(MPI_T_event_instance event, MPI_T_event_registration registration, MPI_T_cb_safety safety,
                   void *user_data)
{
    Record *seen = user_data;
    MPI_Count elements[4] = {0}, first, when, now;
    int source;
    CHECK(registration && safety == MPI_T_CB_REQUIRE_THREAD_SAFE && !seen->freed);
    MPI_T_event_copy(event, elements);
    MPI_T_event_read(event, 0, &first);
    CHECK_EQUAL(MPI_T_event_read(event, 4, &first), MPI_T_ERR_INVALID_INDEX);
    MPI_T_event_get_source(event, &source);
    MPI_T_event_get_timestamp(event, &when);
    MPI_T_source_get_timestamp(source, &now);
    CHECK(first == elements[0] && when > 0 && when <= now);
    for (int i = 0; i < 4; i++)
        seen->elements[i] = elements[i];
    seen->delivered++;
}

static void note_freed(MPI_T_event_registration registration, MPI_T_cb_safety safety, void *user_data)
{
    CHECK(registration && safety <= MPI_T_CB_REQUIRE_THREAD_SAFE);
    ((Record *)user_data)->freed++;
}

static void note_dropped(MPI_Count count, MPI_T_event_registration registration, int source,
                         MPI_T_cb_safety safety, void *user_data)
{
    CHECK(registration && source == 0 && safety == MPI_T_CB_REQUIRE_THREAD_SAFE && user_data);
    dropped += count;
}

static void free_at_once(MPI_T_event_instance event, MPI_T_event_registration registration,
                         MPI_T_cb_safety safety, void *user_data)
{
    CHECK_EQUAL(MPI_T_event_handle_free(registration, user_data, note_freed), MPI_SUCCESS);
    record(event, registration, safety, user_data);
}

static MPI_T_event_registration listen(const char *name, MPI_T_cb_safety safety, Record *seen,
                                       MPI_T_event_cb_function *callback)
{
    MPI_T_event_registration registration;
    int index;
    CHECK_EQUAL(MPI_T_event_get_index(name, &index), MPI_SUCCESS);
    CHECK_EQUAL(MPI_T_event_handle_alloc(index, NULL, MPI_INFO_NULL, &registration), MPI_SUCCESS);
    CHECK_EQUAL(MPI_T_event_register_callback(registration, safety, MPI_INFO_NULL, seen, callback),
                MPI_SUCCESS);
    return registration;
}

static void fail_a_call(void)
{
    CHECK(MPI_Send(NULL, 0, MPI_INT, 99, 0, MPI_COMM_WORLD) != MPI_SUCCESS);
}

static void events_and_sources_are_described(void)
{
    MPI_Datatype types[2] = {MPI_DATATYPE_NULL, MPI_DATATYPE_NULL};
    MPI_Aint offsets[2];
    MPI_T_enum names;
    MPI_Info info;
    MPI_Count rate;
    char name[16];
    int index, count = 1, length = sizeof name;
    MPI_T_event_get_index("strand_communicator_created", &index);
    MPI_T_event_get_info(index, NULL, NULL, NULL, types, offsets, &count, &names, &info, NULL, NULL, NULL);
    CHECK(count == 4 && types[0] == MPI_COUNT && offsets[0] == 0 && types[1] == MPI_DATATYPE_NULL);
    MPI_Info_free(&info);
    MPI_T_enum_get_item(names, 1, NULL, name, &length);
    CHECK(strcmp(name, "size") == 0);
    MPI_T_source_get_num(&count);
    MPI_T_source_get_info(count - 1, NULL, NULL, NULL, NULL, NULL, &rate, NULL, NULL);
    CHECK_EQUAL(rate, 1000000000);
    CHECK_EQUAL(MPI_T_source_get_timestamp(count, &rate), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQUAL(MPI_T_event_get_timestamp(NULL, &rate), MPI_T_ERR_INVALID_HANDLE);
}

static void communicators_raise_events(void)
{
    Record made = {0}, freed = {0};
    MPI_T_event_registration first =
        listen("strand_communicator_created", MPI_T_CB_REQUIRE_THREAD_SAFE, &made, record);
    MPI_T_event_registration second =
        listen("strand_communicator_freed", MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE, &freed, record);
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    CHECK(made.delivered == 1 && made.elements[1] == world_size && made.elements[2] == world_rank);
    MPI_Comm_free(&comm);
    CHECK(freed.delivered == 1 && freed.elements[0] == made.elements[0]);
    MPI_T_event_handle_free(first, &made, note_freed);
    MPI_T_event_handle_free(second, NULL, NULL);
    CHECK_EQUAL(made.freed, 1);
    CHECK_EQUAL(MPI_T_event_handle_free(first, NULL, NULL), MPI_T_ERR_INVALID_HANDLE);
}

static void sleeping_raises_an_event(void)
{
    Record seen = {0};
    MPI_T_event_registration registration =
        listen("strand_thread_sleeping", MPI_T_CB_REQUIRE_THREAD_SAFE, &seen, record);
    for (int slept = false, tries = 0; !slept; tries++) {
        CHECK(tries < 500);
        if (world_rank == 1)
            usleep(20000);
        MPI_Barrier(MPI_COMM_WORLD);
        slept = seen.delivered > 0;
        MPI_Bcast(&slept, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    MPI_T_event_handle_free(registration, NULL, NULL);
    CHECK(world_rank != 0 || seen.elements[0] > 0);
}

static void unsafe_callbacks_lose_events(void)
{
    Record seen = {0};
    MPI_T_event_registration registration =
        listen("strand_error_raised", MPI_T_CB_REQUIRE_NONE, &seen, record);
    MPI_T_event_set_dropped_handler(registration, note_dropped);
    fail_a_call();
    fail_a_call();
    MPI_T_event_register_callback(registration, MPI_T_CB_REQUIRE_THREAD_SAFE, MPI_INFO_NULL, &seen, record);
    fail_a_call();
    CHECK(dropped == 2 && seen.delivered == 1 && seen.elements[0] == MPI_ERR_RANK);

    MPI_Info info;
    int keys;
    CHECK_EQUAL(MPI_T_event_handle_set_info(registration, MPI_INFO_ENV), MPI_SUCCESS);
    CHECK_EQUAL(MPI_T_event_handle_get_info(registration, &info), MPI_SUCCESS);
    CHECK_EQUAL(MPI_T_event_callback_set_info(registration, (MPI_T_cb_safety)2, info), MPI_T_ERR_INVALID);
    MPI_Info_free(&info);
    CHECK_EQUAL(MPI_T_event_callback_get_info(registration, MPI_T_CB_REQUIRE_NONE, &info), MPI_SUCCESS);
    MPI_Info_get_nkeys(info, &keys);
    CHECK_EQUAL(keys, 0);
    MPI_Info_free(&info);
    MPI_T_event_handle_free(registration, NULL, NULL);
}

static void a_callback_may_end_its_registration(void)
{
    Record seen = {0};
    listen("strand_error_raised", MPI_T_CB_REQUIRE_THREAD_SAFE, &seen, free_at_once);
    fail_a_call();
    fail_a_call();
    CHECK(seen.delivered == 1 && seen.freed == 1);
}

static void registrations_race_with_events(int thread)
{
    for (int i = 0; i < 50 + thread; i++) {
        Record seen = {0};
        MPI_T_event_registration registration =
            listen("strand_error_raised", MPI_T_CB_REQUIRE_THREAD_SAFE, &seen, record);
        fail_a_call();
        MPI_T_event_handle_free(registration, &seen, note_freed);
        while (!seen.freed)
            sched_yield();
        CHECK(seen.delivered >= 1);
    }
}

static void a_late_tool_finds_settings_read_only(void)
{
    int scope;
    CHECK_EQUAL(MPI_T_cvar_get_info(0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, &scope), MPI_SUCCESS);
    CHECK_EQUAL(scope, MPI_T_SCOPE_READONLY);
}

int main(void)
{
    int provided;
    MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided);
    events_and_sources_are_described();
    test_start(MPI_THREAD_MULTIPLE);
    test_return_errors();
    a_late_tool_finds_settings_read_only();
    communicators_raise_events();
    sleeping_raises_an_event();
    unsafe_callbacks_lose_events();
    a_callback_may_end_its_registration();
    test_threads(3, registrations_race_with_events);
    MPI_T_finalize();
    return test_finish();
}
