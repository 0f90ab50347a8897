/* After a burst, the heap and the resident size return to what they were, with no further call. Each burst
 * ends with a block that outlives it, so that the heap cannot just be cut at its top. */
#include "tests/support/test.h"

#include <malloc.h>

enum { MIB = 1 << 20, REQUESTS = 100000, SMALL = 150000, COMMS = 25000, PINS_MAX = 16 };

static MPI_Request requests[REQUESTS];
static MPI_Info infos[SMALL];
static MPI_Comm comms[COMMS];
static int numbers[SMALL];
static void *outliving[PINS_MAX];
static int outliving_count;

static long heap_bytes(void)
{
    const struct mallinfo2 info = mallinfo2();
    return (long)(info.uordblks + info.hblkhd);
}

static long resident_bytes(void)
{
    char line[128];
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fgets(line, sizeof line, file));
    fclose(file);
    return strtol(strchr(line, ' '), NULL, 10) * sysconf(_SC_PAGESIZE);
}

static void outlive(void)
{
    outliving[outliving_count++] = test_alloc(100000);
}

static void check_given_back(const char *name, void (*burst)(void))
{
    malloc_trim(0);
    const long heap = heap_bytes(), resident = resident_bytes();
    burst();
    const long heap_kept = heap_bytes() - heap, resident_kept = resident_bytes() - resident;
    printf("%s: %ld KiB of heap and %ld KiB resident are kept\n", name, heap_kept >> 10, resident_kept >> 10);
    fflush(stdout);
    CHECK(heap_kept < 5L * MIB && resident_kept < 12L * MIB);
}

static void make_requests(int thread)
{
    for (int i = 0; i < REQUESTS; i++) {
        MPI_Recv_init(NULL, 0, MPI_INT, 0, thread, MPI_COMM_SELF, &requests[i]);
        numbers[i] = MPI_Request_toint(requests[i]);
    }
    outlive();
}

/* In an order that leaves no slab whole until late. */
static void free_requests(int thread)
{
    for (long i = 0; i < REQUESTS; i++) {
        const long index = (i * 7919 + thread) % REQUESTS;
        CHECK(MPI_Request_fromint(numbers[index]) == requests[index]);
        MPI_Request_free(&requests[index]);
    }
}

static void requests_of_one_thread(void)
{
    make_requests(0);
    free_requests(0);
}

static void requests_of_a_thread_that_has_exited(void)
{
    test_threads(1, make_requests);
    free_requests(0);
}

static void large_types_beside_live_requests(void)
{
    enum { BLOCKS = 20000, TYPES = 40 };
    static int lengths[BLOCKS], places[BLOCKS];
    uint64_t random = 1;
    for (int i = 0; i < BLOCKS; i++) {
        lengths[i] = 1 + (int)test_random(&random, 3);
        places[i] = 8 * i + (int)test_random(&random, 4);
    }
    make_requests(0);
    const long heap = heap_bytes();
    for (int i = 0; i < TYPES; i++) {
        MPI_Datatype type;
        MPI_Type_indexed(BLOCKS, lengths, places, MPI_DOUBLE, &type);
        MPI_Type_commit(&type);
        MPI_Type_free(&type);
    }
    CHECK(heap_bytes() - heap < MIB);
    free_requests(0);
}

static void infos_with_integers(void)
{
    for (int i = 0; i < SMALL; i++) {
        MPI_Info_create(&infos[i]);
        numbers[i] = MPI_Info_toint(infos[i]);
    }
    outlive();
    for (int i = 0; i < SMALL; i++)
        MPI_Info_free(&infos[i]);
}

static void communicators(void)
{
    for (int i = 0; i < COMMS; i++) {
        MPI_Comm_dup(MPI_COMM_SELF, &comms[i]);
        MPI_Sendrecv(NULL, 0, MPI_INT, 0, 0, NULL, 0, MPI_INT, 0, 0, comms[i], MPI_STATUS_IGNORE);
    }
    outlive();
    for (long i = 0; i < COMMS; i++)
        MPI_Comm_free(&comms[i * 7919 % COMMS]);
}

static void attributes(void)
{
    for (int i = 0; i < SMALL; i++) {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &numbers[i], NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, numbers[i], NULL);
    }
    outlive();
    for (int i = 0; i < SMALL; i++) {
        MPI_Comm_delete_attr(MPI_COMM_SELF, numbers[i]);
        MPI_Comm_free_keyval(&numbers[i]);
    }
}

/* The newest always stays, so the numbers keep rising. */
static void error_classes(void)
{
    int older, newer;
    MPI_Add_error_class(&older);
    for (int i = 0; i < 2 * SMALL; i++, older = newer) {
        MPI_Add_error_class(&newer);
        MPI_Remove_error_class(older);
    }
    MPI_Remove_error_class(older);
}

int main(void)
{
    memset(requests, 1, sizeof requests);
    memset(infos, 1, sizeof infos);
    memset(numbers, 1, sizeof numbers);
    check_given_back("info objects before MPI_Init", infos_with_integers);
    test_start(MPI_THREAD_MULTIPLE);
    check_given_back("requests", requests_of_one_thread);
    check_given_back("requests of another thread", requests_of_a_thread_that_has_exited);
    check_given_back("large datatypes", large_types_beside_live_requests);
    check_given_back("communicators", communicators);
    check_given_back("attributes", attributes);
    check_given_back("error classes", error_classes);
    while (outliving_count)
        free(outliving[--outliving_count]);
    return test_finish();
}
