/* Packing, unpacking and MPI_Reduce_local. */
#include "tests/arguments/calls.h"

#include <arpa/inet.h>

static void swap_bytes(const Side *side)
{
    for (int i = 0; i < side->length; i++)
        side->memory[i] = (int)htonl((uint32_t)side->memory[i]);
}

/* Where nothing is packed, the packed buffer is NULL too. */
static void try_packing(const Call *call, Manner manner)
{
    const bool packs = call_is(call, "pack*"), external = call_is(call, "*_external");
    const Side typed = side_make(DATA_AREA, manner, 1, SHORT_BLOCK, false);
    const Side packed = side_make(RESULT_AREA, typed.length ? ORDINARY : NO_ELEMENTS, 1, SHORT_BLOCK, false);
    Arguments arguments = {.data = packs ? typed : packed,
                           .result = packs ? packed : typed,
                           .comm = MPI_COMM_WORLD,
                           .datarep = "external32",
                           .packed_size = packed.length * (MPI_Count)sizeof(int)};
    arguments.data.type = typed.type;
    side_fill(&arguments.data, 0, own_rank, 0);
    if (external && !packs)
        swap_bytes(&packed);
    call_run(call, &arguments);
    if (external && packs)
        swap_bytes(&packed);
    side_expect(&arguments.result, 0, 1U << own_rank, 0);
    CHECK_EQUAL(arguments.position.ints + arguments.position.counts + arguments.position.addresses,
                arguments.packed_size);
}

static void try_reducing(const Call *call, Manner manner, MPI_Op op)
{
    Arguments arguments = {.data = side_make(DATA_AREA, manner, 1, SHORT_BLOCK, false),
                           .result = side_make(RESULT_AREA, manner, 1, SHORT_BLOCK, false),
                           .op = op};
    side_fill(&arguments.data, 0, 0, 0);
    side_fill(&arguments.result, 0, 1, 0);
    if (own_rank % 2)
        side_share_datatype(&arguments.data, &arguments.result);
    else
        side_share_datatype(&arguments.result, &arguments.data);
    call_run(call, &arguments);
    side_expect(&arguments.result, 0, 1U << 0 | 1U << 1, 0);
}

void test_local(void)
{
    for (const Call *call = calls; call < calls + call_count; call++) {
        for (Manner manner = 0; call->part == LOCAL && manner < MANNERS; manner++) {
            if (manner == BOTTOM_DISPLACED)
                continue;
            case_describe(call, "%s", manner_names[manner]);
            if (call_is(call, "?(un)pack?(_external)"))
                try_packing(call, manner);
            if (call_is(call, "reduce_local")) {
                try_reducing(call, manner, MPI_SUM);
                try_reducing(call, manner, user_sum);
            }
        }
    }
}
