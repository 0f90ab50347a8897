/* Control and performance variables, their enumerations and their categories. */
#include "tests/support/test.h"

enum { ENDPOINTS = 5, ENDPOINTS_MOST = 64, MESSAGES = 10 };

static MPI_T_cvar_handle control(const char *name)
{
    MPI_T_cvar_handle handle;
    int index, count;
    CHECK_EQUAL(MPI_T_cvar_get_index(name, &index), MPI_SUCCESS);
    CHECK_EQUAL(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count), MPI_SUCCESS);
    CHECK_EQUAL(count, 1);
    return handle;
}

static void initialisation_is_counted(void)
{
    int provided, count;
    CHECK_EQUAL(MPI_T_cvar_get_num(&count), MPI_T_ERR_NOT_INITIALIZED);
    CHECK_EQUAL(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
    CHECK_EQUAL(MPI_T_init_thread(17, &provided), MPI_T_ERR_INVALID);
    MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided);
    CHECK_EQUAL(provided, MPI_THREAD_MULTIPLE);
    MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided);
    MPI_T_finalize();
    CHECK_EQUAL(MPI_T_cvar_get_num(&count), MPI_SUCCESS);
    CHECK_EQUAL(MPI_T_cvar_get_num(NULL), MPI_T_ERR_INVALID);
}

static void choices_are_enumerations(void)
{
    char name[8];
    int index, length = sizeof name, needed = 0, count, value, scope;
    MPI_Datatype type;
    MPI_T_enum choices;
    MPI_T_cvar_get_index("STRAND_TRANSPORT", &index);
    MPI_T_cvar_get_info(index, name, &length, NULL, &type, &choices, NULL, &needed, NULL, &scope);
    CHECK(strcmp(name, "STRAND_") == 0 && length == sizeof name && needed > 20);
    CHECK(type == MPI_INT && scope == MPI_T_SCOPE_ALL_EQ);
    MPI_T_enum_get_info(choices, &count, NULL, NULL);
    CHECK_EQUAL(count, 3);
    MPI_T_enum_get_item(choices, 1, &value, name, &length);
    CHECK(value == 1 && strcmp(name, "ofi") == 0 && length == 4);
    CHECK_EQUAL(MPI_T_enum_get_item(choices, 3, &value, name, &length), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQUAL(MPI_T_enum_get_info(MPI_T_ENUM_NULL, &count, NULL, NULL), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQUAL(MPI_T_cvar_write(control("STRAND_TRANSPORT"), &count), MPI_T_ERR_INVALID);
}

static int verbosity_of(const char *name)
{
    int index, verbosity = -1;
    MPI_T_cvar_get_index(name, &index);
    MPI_T_cvar_get_info(index, NULL, NULL, &verbosity, NULL, NULL, NULL, NULL, NULL, NULL);
    return verbosity;
}

static void verbosity_tells_the_audience(void)
{
    CHECK_EQUAL(verbosity_of("STRAND_HANG_TIMEOUT"), MPI_T_VERBOSITY_USER_BASIC);
    CHECK_EQUAL(verbosity_of("STRAND_COLL_BCAST"), MPI_T_VERBOSITY_TUNER_BASIC);
    CHECK_EQUAL(verbosity_of("STRAND_FAIL_POST"), MPI_T_VERBOSITY_MPIDEV_BASIC);
}

static void settings_are_written_before_init(void)
{
    MPI_T_cvar_handle endpoints = control("STRAND_ENDPOINTS");
    int value;
    MPI_Count large;
    MPI_T_cvar_read(control("STRAND_HANG_TIMEOUT"), &value);
    CHECK_EQUAL(value, 1000);
    MPI_T_cvar_read(control("STRAND_SHM_BYTES"), &large);
    CHECK(large >= 16 << 20);
    CHECK_EQUAL(MPI_T_cvar_write(endpoints, &value), MPI_T_ERR_INVALID);
    CHECK_EQUAL(MPI_T_cvar_write(endpoints, &(int){ENDPOINTS}), MPI_SUCCESS);
    MPI_T_cvar_handle_free(&endpoints);
    CHECK_EQUAL(MPI_T_cvar_read(endpoints, &value), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQUAL(MPI_T_cvar_get_index("STRAND_NOTHING", &value), MPI_T_ERR_INVALID_NAME);
    CHECK_EQUAL(MPI_T_cvar_handle_alloc(-1, NULL, &endpoints, &value), MPI_T_ERR_INVALID_INDEX);
}

static void categories_hold_everything(void)
{
    int categories, root, children[8], members[2], stamp, again, totals[3] = {0}, counts[3];
    MPI_T_category_changed(&stamp);
    MPI_T_category_get_num(&categories);
    MPI_T_category_get_index("strand", &root);
    CHECK_EQUAL(MPI_T_category_get_categories(root, 8, children), MPI_SUCCESS);
    for (int i = 0; i < categories - 1; i++) {
        MPI_T_category_get_info(children[i], NULL, NULL, NULL, NULL, &counts[0], &counts[1], NULL);
        MPI_T_category_get_num_events(children[i], &counts[2]);
        members[0] = members[1] = -1;
        MPI_T_category_get_cvars(children[i], 1, members);
        MPI_T_category_get_pvars(children[i], 1, members);
        MPI_T_category_get_events(children[i], 1, members);
        CHECK(members[0] == 0 && members[1] == -1);
        for (int kind = 0; kind < 3; kind++)
            totals[kind] += counts[kind];
    }
    MPI_T_cvar_get_num(&counts[0]);
    MPI_T_pvar_get_num(&counts[1]);
    MPI_T_event_get_num(&counts[2]);
    MPI_T_category_changed(&again);
    CHECK(memcmp(totals, counts, sizeof counts) == 0 && stamp == again);
    CHECK_EQUAL(MPI_T_category_get_cvars(categories, 1, members), MPI_T_ERR_INVALID_INDEX);
}

static MPI_T_pvar_handle counter(MPI_T_pvar_session session, const char *name, int class)
{
    MPI_T_pvar_handle handle;
    MPI_Datatype type;
    int index, count, continuous;
    CHECK_EQUAL(MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_TIMER, &index), MPI_T_ERR_INVALID_NAME);
    CHECK_EQUAL(MPI_T_pvar_get_index(name, class, &index), MPI_SUCCESS);
    MPI_T_pvar_get_info(index, NULL, NULL, NULL, NULL, &type, NULL, NULL, NULL, NULL, NULL, &continuous,
                        NULL);
    CHECK_EQUAL(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count), MPI_SUCCESS);
    CHECK(type == MPI_UNSIGNED_LONG_LONG && !continuous && count == ENDPOINTS);
    return handle;
}

static int first_tag;
static pthread_barrier_t together;

static void exchange_on(int tag)
{
    double out = 0, in;
    const int other = 1 - world_rank;
    for (int i = 0; i < MESSAGES; i++)
        MPI_Sendrecv(&out, 1, MPI_DOUBLE, other, tag, &in, 1, MPI_DOUBLE, other, tag, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
}

static void exchange_in_thread(int thread)
{
    exchange_on(first_tag + 1 + thread);
    pthread_barrier_wait(&together); /* so that no thread inherits an endpoint */
}

/* Each thread, and so each endpoint, sends MESSAGES of 8 bytes. A tag that was used before might be bound to
 * another endpoint. */
static void exchange(void)
{
    exchange_on(first_tag);
    pthread_barrier_init(&together, NULL, ENDPOINTS - 1);
    test_threads(ENDPOINTS - 1, exchange_in_thread);
    pthread_barrier_destroy(&together);
    first_tag += ENDPOINTS;
}

static void check_all(MPI_T_pvar_session session, MPI_T_pvar_handle handle, int wanted)
{
    unsigned long long values[ENDPOINTS];
    CHECK_EQUAL(MPI_T_pvar_read(session, handle, values), MPI_SUCCESS);
    for (int i = 0; i < ENDPOINTS; i++)
        CHECK_EQUAL(values[i], wanted);
}

static void counters_follow_each_endpoint(void)
{
    MPI_T_pvar_session session, second;
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_session_create(&second);
    MPI_T_pvar_handle messages = counter(session, "strand_messages_sent", MPI_T_PVAR_CLASS_COUNTER);
    MPI_T_pvar_handle bytes = counter(session, "strand_bytes_sent", MPI_T_PVAR_CLASS_AGGREGATE);
    MPI_T_pvar_handle unaffected = counter(second, "strand_messages_sent", MPI_T_PVAR_CLASS_COUNTER);
    MPI_T_pvar_start(second, unaffected);
    exchange();
    check_all(session, messages, 0);
    MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
    exchange();
    MPI_T_pvar_stop(session, bytes);
    exchange();
    check_all(session, messages, 2 * MESSAGES);
    check_all(session, bytes, 8 * MESSAGES);

    unsigned long long values[ENDPOINTS];
    MPI_T_pvar_readreset(session, messages, values);
    check_all(session, messages, 0);
    MPI_T_pvar_write(session, messages, values);
    exchange();
    check_all(session, messages, 3 * MESSAGES);
    MPI_T_pvar_reset(session, MPI_T_PVAR_ALL_HANDLES);
    check_all(session, bytes, 0);
    check_all(second, unaffected, 4 * MESSAGES);

    CHECK_EQUAL(MPI_T_pvar_read(second, messages, values), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQUAL(MPI_T_pvar_read(session, MPI_T_PVAR_ALL_HANDLES, values), MPI_T_ERR_INVALID_HANDLE);
    MPI_T_pvar_handle_free(session, &bytes);
    CHECK(bytes == MPI_T_PVAR_HANDLE_NULL);
    MPI_T_pvar_session freed = session;
    MPI_T_pvar_session_free(&session);
    CHECK_EQUAL(MPI_T_pvar_start(freed, messages), MPI_T_ERR_INVALID_SESSION);
}

/* The number of endpoints is not known yet, so the handle has room for the most. */
static MPI_T_pvar_handle start_counting_before_init(MPI_T_pvar_session *session)
{
    MPI_T_pvar_handle handle;
    int index, count;
    MPI_T_pvar_session_create(session);
    MPI_T_pvar_get_index("strand_messages_sent", MPI_T_PVAR_CLASS_COUNTER, &index);
    CHECK_EQUAL(MPI_T_pvar_handle_alloc(*session, index, NULL, &handle, &count), MPI_SUCCESS);
    CHECK_EQUAL(count, ENDPOINTS_MOST);
    CHECK_EQUAL(MPI_T_pvar_start(*session, handle), MPI_SUCCESS);
    return handle;
}

static void counts_outlast_finalize(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    unsigned long long values[ENDPOINTS_MOST];
    CHECK_EQUAL(MPI_T_pvar_read(session, handle, values), MPI_SUCCESS);
    for (int i = 0; i < ENDPOINTS_MOST; i++)
        CHECK(i < ENDPOINTS ? values[i] >= 4 * MESSAGES : values[i] == 0);
}

static void threads_have_sessions(int thread)
{
    for (int i = 0; i < 100 + thread; i++) {
        int provided;
        MPI_T_pvar_session session;
        MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided);
        MPI_T_pvar_session_create(&session);
        check_all(session, counter(session, "strand_sleeps", MPI_T_PVAR_CLASS_COUNTER), 0);
        CHECK_EQUAL(MPI_T_pvar_session_free(&session), MPI_SUCCESS);
        MPI_T_finalize();
    }
}

int main(void)
{
    initialisation_is_counted();
    choices_are_enumerations();
    verbosity_tells_the_audience();
    settings_are_written_before_init();
    categories_hold_everything();
    MPI_T_pvar_session early;
    MPI_T_pvar_handle sent = start_counting_before_init(&early);
    test_start(MPI_THREAD_MULTIPLE);
    CHECK_EQUAL(MPI_T_cvar_write(control("STRAND_ENDPOINTS"), &(int){2}), MPI_T_ERR_CVAR_SET_NEVER);
    counters_follow_each_endpoint();
    test_threads(4, threads_have_sessions);
    test_finish();
    counts_outlast_finalize(early, sent);
    return MPI_T_finalize();
}
