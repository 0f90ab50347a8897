/* Sends and receives in all their modes, each against a plain partner. */
#include "tests/arguments/calls.h"

static bool sends(const Call *call)
{
    return call_is(call, "?([bsrp])send");
}

/* The other end of a call that only sends or only receives. */
static MPI_Request start_partner(const Call *call, const Arguments *given, const Side *side)
{
    MPI_Request request;
    const int count = (int)side->count, partner = given->rank;
    if (call_is(call, "psend"))
        ACCEPTED(MPI_Precv_init(side->base, 1, count, side->type, partner, 0, given->comm, MPI_INFO_NULL,
                                &request));
    else if (call_is(call, "precv"))
        ACCEPTED(MPI_Psend_init(side->base, 1, count, side->type, partner, 0, given->comm, MPI_INFO_NULL,
                                &request));
    else if (sends(call))
        ACCEPTED(MPI_Irecv(side->base, count, side->type, partner, 0, given->comm, &request));
    else
        ACCEPTED(MPI_Isend(side->base, count, side->type, partner, 0, given->comm, &request));
    if (call_is(call, "psend|precv"))
        ACCEPTED(MPI_Start(&request));
    if (call_is(call, "precv"))
        ACCEPTED(MPI_Pready(0, request));
    return request;
}

static void run(const Call *call, Arguments *arguments)
{
    if (call_is(call, "mrecv"))
        ACCEPTED(MPI_Mprobe(arguments->source, 0, arguments->comm, &arguments->message, MPI_STATUS_IGNORE));
    call_begin(call, arguments);
    if (call_is(call, "psend"))
        ACCEPTED(MPI_Pready(0, arguments->request));
    call_end(call, arguments);
}

static void exchange(const Call *call, Manner manner, int length)
{
    const int partner = own_rank ^ 2;
    Arguments arguments = {.data = side_make(DATA_AREA, manner, 1, length, false),
                           .result = side_make(RESULT_AREA, manner, 1, length, false),
                           .rank = partner,
                           .source = partner,
                           .partitions = 1,
                           .comm = MPI_COMM_WORLD};
    const bool receives_data = call_is(call, "?([mp])recv|sendrecv_replace");
    case_describe(call, "%s, for %d integers", manner_names[manner], length);
    side_fill(call_is(call, "?([mp])recv") ? &arguments.result : &arguments.data, 0, own_rank, 0);
    MPI_Request other =
        call_is(call, "sendrecv*") ? MPI_REQUEST_NULL : start_partner(call, &arguments, &arguments.result);
    if (call_is(call, "rsend"))
        MPI_Barrier(MPI_COMM_WORLD);
    run(call, &arguments);
    ACCEPTED(MPI_Wait(&other, MPI_STATUS_IGNORE));
    if (other != MPI_REQUEST_NULL)
        MPI_Request_free(&other);
    side_expect(receives_data ? &arguments.data : &arguments.result, 0, 1U << partner, 0);
}

static void exchange_with_nobody(const Call *call)
{
    const Side absent = {.count = SHORT_BLOCK, .type = MPI_INT};
    Arguments arguments = {.data = absent,
                           .result = absent,
                           .rank = MPI_PROC_NULL,
                           .source = MPI_PROC_NULL,
                           .partitions = 1,
                           .comm = MPI_COMM_WORLD};
    case_describe(call, "NULL for MPI_PROC_NULL");
    run(call, &arguments);
    if (!sends(call) && !call_is(call, "precv"))
        CHECK_EQUAL(arguments.status.MPI_SOURCE, MPI_PROC_NULL);
}

void test_point_to_point(void)
{
    void *attached;
    int size;
    ACCEPTED(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, -7));
    for (const Call *call = calls; call < calls + call_count; call++) {
        if (call->part != POINT_TO_POINT)
            continue;
        for (Manner manner = 0; manner < MANNERS; manner++)
            if (manner != BOTTOM_DISPLACED)
                exchange(call, manner, SHORT_BLOCK);
        exchange(call, manner_for_long_block(call), LONG_BLOCK);
        exchange_with_nobody(call);
    }
    ACCEPTED(MPI_Buffer_detach(&attached, &size));
    CHECK(attached == MPI_BUFFER_AUTOMATIC);
}
