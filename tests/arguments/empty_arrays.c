/* The calls that move no data take NULL for an array of no elements. */
#include "tests/arguments/calls.h"

static void test_requests(void)
{
    int flag = false, index = 0, count = 0;
    MPI_Status status;
    ACCEPTED(MPI_Startall(0, NULL));
    ACCEPTED(MPI_Waitall(0, NULL, NULL));
    ACCEPTED(MPI_Waitany(0, NULL, &index, &status));
    CHECK(index == MPI_UNDEFINED && status.MPI_SOURCE == MPI_ANY_SOURCE);
    ACCEPTED(MPI_Waitsome(0, NULL, &count, NULL, NULL));
    CHECK_EQUAL(count, MPI_UNDEFINED);
    ACCEPTED(MPI_Testall(0, NULL, &flag, NULL));
    CHECK(flag);
    ACCEPTED(MPI_Testany(0, NULL, &index, &flag, MPI_STATUS_IGNORE));
    CHECK(flag && index == MPI_UNDEFINED);
    ACCEPTED(MPI_Testsome(0, NULL, &count, NULL, MPI_STATUSES_IGNORE));
    CHECK_EQUAL(count, MPI_UNDEFINED);
    ACCEPTED(MPI_Request_get_status_all(0, NULL, &flag, NULL));
    CHECK(flag);
    ACCEPTED(MPI_Request_get_status_any(0, NULL, &index, &flag, &status));
    CHECK(flag && index == MPI_UNDEFINED);
    ACCEPTED(MPI_Request_get_status_some(0, NULL, &count, NULL, NULL));
    CHECK_EQUAL(count, MPI_UNDEFINED);
    ACCEPTED(MPI_Status_set_elements(&status, MPI_INT, 0));
    ACCEPTED(MPI_Status_set_elements_c(&status, MPI_INT, 0));
    ACCEPTED(MPI_Status_set_elements_x(&status, MPI_INT, 0));
    ACCEPTED(MPI_Get_count(&status, MPI_INT, &count));
    CHECK_EQUAL(count, 0);

    MPI_Request request;
    MPI_Psend_init(&count, 1, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    ACCEPTED(MPI_Pready_list(0, NULL, request));
    ACCEPTED(MPI_Pready(0, request));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}

static void test_memory(void)
{
    void *address = &address;
    int size = -1;
    MPI_Count large = -1;
    MPI_Aint bottom = -1;
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    ACCEPTED(MPI_Buffer_attach(NULL, 0));
    ACCEPTED(MPI_Buffer_detach(&address, &size));
    ACCEPTED(MPI_Buffer_attach_c(NULL, 0));
    ACCEPTED(MPI_Buffer_detach_c(&address, &large));
    ACCEPTED(MPI_Comm_attach_buffer(MPI_COMM_WORLD, NULL, 0));
    ACCEPTED(MPI_Comm_detach_buffer(MPI_COMM_WORLD, &address, &size));
    ACCEPTED(MPI_Comm_attach_buffer_c(MPI_COMM_WORLD, NULL, 0));
    ACCEPTED(MPI_Comm_detach_buffer_c(MPI_COMM_WORLD, &address, &large));
    ACCEPTED(MPI_Session_attach_buffer(session, NULL, 0));
    ACCEPTED(MPI_Session_detach_buffer(session, &address, &size));
    ACCEPTED(MPI_Session_attach_buffer_c(session, NULL, 0));
    ACCEPTED(MPI_Session_detach_buffer_c(session, &address, &large));
    CHECK(!address && size == 0 && large == 0);
    MPI_Session_finalize(&session);
    ACCEPTED(MPI_Alloc_mem(0, MPI_INFO_NULL, &address));
    ACCEPTED(MPI_Free_mem(address));
    ACCEPTED(MPI_Get_address(MPI_BOTTOM, &bottom));
    CHECK_EQUAL(bottom, 0);
}

static void test_sizes(void)
{
    int size = -1;
    MPI_Count large = -1, external_large = -1;
    MPI_Aint external = -1;
    ACCEPTED(MPI_Pack_size(0, MPI_INT, MPI_COMM_WORLD, &size));
    ACCEPTED(MPI_Pack_size_c(0, MPI_INT, MPI_COMM_WORLD, &large));
    ACCEPTED(MPI_Pack_external_size("external32", 0, MPI_INT, &external));
    ACCEPTED(MPI_Pack_external_size_c("external32", 0, MPI_INT, &external_large));
    CHECK(size == 0 && large == 0 && external == 0 && external_large == 0);
}

static void test_datatypes(void)
{
    MPI_Datatype made[20], *next = made, inner;
    const int block[] = {MPI_DISTRIBUTE_BLOCK}, by_default[] = {MPI_DISTRIBUTE_DFLT_DARG};
    ACCEPTED(MPI_Type_create_struct(0, NULL, NULL, NULL, next++));
    ACCEPTED(MPI_Type_create_struct_c(0, NULL, NULL, NULL, next++));
    ACCEPTED(MPI_Type_contiguous(0, MPI_INT, next++));
    ACCEPTED(MPI_Type_contiguous_c(0, MPI_INT, next++));
    ACCEPTED(MPI_Type_vector(0, 0, 0, MPI_INT, next++));
    ACCEPTED(MPI_Type_vector_c(3, 0, -1, MPI_INT, next++));
    ACCEPTED(MPI_Type_create_hvector(3, 0, -1, MPI_INT, next++));
    ACCEPTED(MPI_Type_create_hvector_c(0, 0, 0, MPI_INT, next++));
    ACCEPTED(MPI_Type_indexed(0, NULL, NULL, MPI_INT, next++));
    ACCEPTED(MPI_Type_indexed_c(0, NULL, NULL, MPI_INT, next++));
    ACCEPTED(MPI_Type_create_hindexed(0, NULL, NULL, MPI_INT, next++));
    ACCEPTED(MPI_Type_create_hindexed_c(0, NULL, NULL, MPI_INT, next++));
    ACCEPTED(MPI_Type_create_indexed_block(0, 1, NULL, MPI_INT, next++));
    ACCEPTED(MPI_Type_create_indexed_block_c(0, 0, NULL, MPI_INT, next++));
    ACCEPTED(MPI_Type_create_hindexed_block(0, 0, NULL, MPI_INT, next++));
    ACCEPTED(MPI_Type_create_hindexed_block_c(0, 1, NULL, MPI_INT, next++));
    ACCEPTED(MPI_Type_create_subarray(1, (int[]){4}, (int[]){0}, (int[]){0}, MPI_ORDER_C, MPI_INT, next++));
    ACCEPTED(MPI_Type_create_subarray_c(1, (MPI_Count[]){4}, (MPI_Count[]){0}, (MPI_Count[]){4},
                                        MPI_ORDER_FORTRAN, MPI_INT, next++));
    ACCEPTED(MPI_Type_create_darray(2, 1, 1, (int[]){1}, block, by_default, (int[]){2}, MPI_ORDER_C, MPI_INT,
                                    next++));
    ACCEPTED(MPI_Type_create_darray_c(2, 1, 1, (MPI_Count[]){1}, block, by_default, (int[]){2}, MPI_ORDER_C,
                                      MPI_INT, next++));
    int count = -1;
    MPI_Count large = -1;
    ACCEPTED(MPI_Type_get_contents(made[0], 1, 0, 0, &count, NULL, NULL));
    ACCEPTED(MPI_Type_get_contents_c(made[3], 0, 0, 1, 1, NULL, NULL, &large, &inner));
    CHECK(count == 0 && large == 0 && inner == MPI_INT);
    while (next-- > made) {
        ACCEPTED(MPI_Type_commit(next));
        ACCEPTED(MPI_Type_size(*next, &count));
        CHECK_EQUAL(count, 0);
        ACCEPTED(MPI_Bcast(NULL, 2, *next, 0, MPI_COMM_WORLD));
        MPI_Type_free(next);
    }
}

static void test_groups(void)
{
    MPI_Group world, made[4];
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    ACCEPTED(MPI_Group_incl(world, 0, NULL, &made[0]));
    ACCEPTED(MPI_Group_excl(world, 0, NULL, &made[1]));
    ACCEPTED(MPI_Group_range_incl(world, 0, NULL, &made[2]));
    ACCEPTED(MPI_Group_range_excl(world, 0, NULL, &made[3]));
    ACCEPTED(MPI_Group_translate_ranks(world, 0, NULL, MPI_GROUP_EMPTY, NULL));
    for (int i = 0, size; i < 4; i++) {
        MPI_Group_size(made[i], &size);
        CHECK_EQUAL(size, i % 2 ? RANKS : 0);
        ACCEPTED(MPI_Group_free(&made[i]));
    }
    MPI_Group_free(&world);
}

static void test_grids(void)
{
    MPI_Comm point, slice;
    int rank = -1;
    ACCEPTED(MPI_Dims_create(1, 0, NULL));
    ACCEPTED(MPI_Cart_map(MPI_COMM_SELF, 0, NULL, NULL, &rank));
    ACCEPTED(MPI_Cart_create(MPI_COMM_SELF, 0, NULL, NULL, false, &point));
    ACCEPTED(MPI_Cart_get(point, 0, NULL, NULL, NULL));
    ACCEPTED(MPI_Cart_coords(point, 0, 0, NULL));
    ACCEPTED(MPI_Cart_rank(point, NULL, &rank));
    CHECK_EQUAL(rank, 0);
    ACCEPTED(MPI_Cart_sub(point, NULL, &slice));
    MPI_Comm_free(&slice);
    MPI_Comm_free(&point);
}

static void test_graphs(void)
{
    MPI_Comm graph;
    int rank = -1, end = 0;
    ACCEPTED(MPI_Graph_map(MPI_COMM_WORLD, 0, NULL, NULL, &rank));
    ACCEPTED(MPI_Graph_create(MPI_COMM_WORLD, 0, NULL, NULL, false, &graph));
    CHECK(rank == MPI_UNDEFINED && graph == MPI_COMM_NULL);
    ACCEPTED(MPI_Graph_create(MPI_COMM_SELF, 1, &end, NULL, false, &graph));
    ACCEPTED(MPI_Graph_get(graph, 1, 0, &end, NULL));
    ACCEPTED(MPI_Graph_neighbors(graph, 0, 0, NULL));
    MPI_Comm_free(&graph);
    int *const no_weights[] = {NULL, MPI_WEIGHTS_EMPTY, MPI_UNWEIGHTED};
    for (int i = 0; i < 3; i++) {
        ACCEPTED(MPI_Dist_graph_create(MPI_COMM_WORLD, 0, NULL, NULL, NULL, no_weights[i], MPI_INFO_NULL,
                                       false, &graph));
        ACCEPTED(MPI_Dist_graph_neighbors(graph, 0, NULL, no_weights[i], 0, NULL, no_weights[i]));
        MPI_Comm_free(&graph);
        ACCEPTED(MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 0, NULL, no_weights[i], 0, NULL,
                                                no_weights[i], MPI_INFO_NULL, false, &graph));
        MPI_Comm_free(&graph);
    }
}

static void test_info_and_tools(void)
{
    int provided, events;
    MPI_Info info;
    ACCEPTED(MPI_Info_create_env(0, NULL, &info));
    int length = 0, found = false;
    MPI_Info_set(info, "key", "value");
    ACCEPTED(MPI_Info_get_string(info, "key", &length, NULL, &found));
    CHECK(found && length == sizeof "value");
    MPI_Info_free(&info);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    ACCEPTED(MPI_T_category_get_categories(0, 0, NULL));
    ACCEPTED(MPI_T_category_get_cvars(0, 0, NULL));
    ACCEPTED(MPI_T_category_get_pvars(0, 0, NULL));
    ACCEPTED(MPI_T_category_get_events(0, 0, NULL));
    MPI_T_event_get_num(&events);
    for (int i = 0; i < events; i++)
        ACCEPTED(MPI_T_event_get_info(i, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
    MPI_T_finalize();
}

void test_empty_arrays(void)
{
    case_describe(NULL, "empty arrays");
    test_requests();
    test_memory();
    test_sizes();
    test_datatypes();
    test_groups();
    test_grids();
    test_graphs();
    test_info_and_tools();
}
