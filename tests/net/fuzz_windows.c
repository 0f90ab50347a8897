/* A libFuzzer target for what a window's owner parses: batches of one-sided steps, and the datatypes in them.
 *
 * An input is read as batches that this process has sent to its own window. Numbers take one byte unless it
 * is WIDE, so most are small enough to be plausible. The sanitizer guards the ends of the window. */
#include "endpoints/base/memory.h"
#include "endpoints/transport/packet.h"
#include "src/datatype/internal.h"
#include "src/rma/format.h"
#include "src/rma/window.h"

#include <mpi.h>

enum { WINDOW_BYTES = 100, BATCH_BYTES = 4096, STEP_DATA_MAX = 512, WIDE = 0x80 };

static const uint8_t *input, *input_end;

static unsigned next_byte(void)
{
    return input < input_end ? *input++ : 0;
}

static int64_t next_number(void)
{
    const unsigned first = next_byte();
    if (first != WIDE)
        return first < WIDE ? (int64_t)first : (int64_t)first - 256;
    uint64_t wide = 0;
    for (unsigned i = 0; i < sizeof wide; i++)
        wide = wide << 8 | next_byte();
    return (int64_t)wide;
}

/* Returns the bytes written, which are fewer than the step claims if it claims too many. */
static size_t write_step(char *start)
{
    Step *step = (Step *)start;
    const unsigned kind = next_byte();
    *step = (Step){.kind = kind & 15, .continues = kind >> 7};
    if (step->kind >= STEP_ACCUMULATE && step->kind <= STEP_SWAP) {
        step->kernel = (OpKernel)next_byte();
        step->kernel |= (OpKernel)(next_byte() << 8);
    }
    step->size = (uint32_t)next_number() * (kind & 64 ? sizeof(int64_t) : 1);
    step->place = next_number();
    const size_t size = step_padded(size_min(step_carries(step), STEP_DATA_MAX));
    int64_t *words = memset(step + 1, 1, size);
    for (size_t i = 0; step->kind >= STEP_OPEN && i < size / sizeof *words; i++)
        words[i] = next_number();

    /* A description may take up to DESCRIPTION_MAX, which is more than the fuzzer allows. */
    Opening *opening = (Opening *)words;
    if (step->kind == STEP_OPEN && size >= sizeof *opening && opening->description_size <= DESCRIPTION_MAX)
        opening->description_size %= BATCH_BYTES;
    return sizeof *step + size;
}

/* A well-framed long access with a type of up to two loops, which chance alone would seldom put together. */
static size_t write_long_access(char *start)
{
    struct {
        Step open;
        Opening opening;
        Step describe;
        int64_t words[];
    } *access = (void *)start;
    size_t count = 0;
    const int64_t token = next_byte() & 1, loops = next_byte() % 3;
    access->words[count++] = next_number();
    access->words[count++] = loops;
    for (int64_t i = 0; i < loops; i++) {
        const int64_t kind = next_byte() % 3, length = kind == LOOP_STRIDED ? next_number() : next_byte() % 4;
        access->words[count++] = kind;
        access->words[count++] = length;
        for (int64_t left = kind == LOOP_STRIDED ? 3
                            : kind == LOOP_LIST  ? 2 * length
                                                 : 2 + length;
             left; left--)
            access->words[count++] = next_number();
    }
    access->words[count++] = next_number();
    access->words[count++] = loops ? -loops : next_number();
    access->open = (Step){.kind = STEP_OPEN, .size = sizeof(Opening), .place = token};
    access->describe = (Step){.kind = STEP_DESCRIBE, .size = count * sizeof(int64_t), .place = token};
    access->opening.offset = next_number();
    access->opening.count = next_number();
    access->opening.size = (uint64_t)next_number();
    access->opening.description_size = access->describe.size;
    access->opening.done = next_byte() % 4 ? 0 : (uint64_t)next_number();
    return sizeof *access + access->describe.size;
}

static void deliver_batch(const Win *win)
{
    static _Alignas(uint64_t) char bytes[BATCH_BYTES];
    const unsigned choice = next_byte();
    *(Batch *)bytes = (Batch){
        .address = {window_id(win), choice == UINT8_MAX, (uint16_t)(next_byte() % 4 * 171), choice & 15}};
    size_t size = sizeof(Batch);
    for (unsigned steps = choice >> 4 & 7; steps; steps--)
        size += next_byte() & 1 ? write_long_access(bytes + size) : write_step(bytes + size);
    if (choice & 128)
        size -= next_byte() % (size + 1);

    void *exact = memcpy(memory_alloc_or_wait(size), bytes, size);
    Inlet inlet = {.peer = peer_self, .wanted = ENDPOINT_NONE};
    packet_deliver(&inlet, PACKET_RMA_BATCH, exact, size);
    inlet_finish_run(&inlet, 1);
    operations_resume();
    free(exact);
}

static PacketOutcome ignore_answer(UNUSED Inlet *inlet, UNUSED const void *body, UNUSED size_t size)
{
    return PACKET_HANDLED;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    return MPI_Init(argc, argv);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input = data;
    input_end = data + size;
    MPI_Win win;
    void *memory = memset(memory_alloc_or_wait(WINDOW_BYTES), 0, WINDOW_BYTES);
    MPI_Win_create(memory, WINDOW_BYTES, 1, MPI_INFO_NULL, MPI_COMM_SELF, &win);
    packet_register(PACKET_RMA_ANSWER, ignore_answer);
    while (input < input_end)
        deliver_batch(window_from(win));
    while (progress_poll(TOPIC_ANY_ENDPOINT))
        continue;
    MPI_Win_free(&win);
    free(memory);
    return 0;
}
