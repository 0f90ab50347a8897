/* Names, cards and the table of peers. Any thread may enter.
 *
 * A card is "HOST.ENDPOINTS.PID.DESCRIPTOR.COOKIE/NETWORK": numbers in hexadecimal, then net_card's text. */
#include "endpoints/peer.h"

#include "endpoints/base/memory.h"
#include "endpoints/endpoint.h"
#include "endpoints/net/net.h"
#include "endpoints/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    uint64_t host;
    unsigned endpoint_count;
    ArenaKey arena;
    const char *network;
} Card;

typedef struct {
    ProcessName name;
    char *_Atomic card; /* NULL until imported */
} Foreigner;

Peer *_Atomic *peers_reached;
int peer_self;

static uint64_t own_job, own_host;

static Lock foreign_lock;
static Foreigner *foreigners; /* by number, less the size of the job */
static int foreign_count;
static Map foreign_jobs; /* by job: a Map from ranks to foreigners */

static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3U;
    return hash;
}

/* Equal for processes that can open each other's descriptors, and that have been told to be one node. */
static uint64_t identify_host(void)
{
    struct {
        char boot[40], name[72];
        uint64_t pid_namespace, user, node;
    } facts = {.user = geteuid(), .node = (uint64_t)endpoints_config.node};
    FILE *boot = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (boot) {
        if (!fgets(facts.boot, sizeof facts.boot, boot))
            facts.boot[0] = 0;
        fclose(boot);
    }
    gethostname(facts.name, sizeof facts.name - 1);
    struct stat status;
    if (stat("/proc/self/ns/pid", &status) == 0)
        facts.pid_namespace = status.st_ino;
    return hash_bytes(0xcbf29ce484222325U, &facts, sizeof facts);
}

/* Address space only: a page takes memory once a peer on it is used. */
static void *sparse_table(size_t size)
{
    void *table =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (table == MAP_FAILED)
        return NULL;
    madvise(table, size, MADV_NOHUGEPAGE);
    sanitizer_scan_for_pointers(table, size);
    return table;
}

Result peers_start(void)
{
    peer_self = endpoints_config.rank;
    own_host = identify_host();
    peers_reached = sparse_table(((size_t)endpoints_config.size + PEERS_FOREIGN_MAX) * sizeof *peers_reached);
    foreigners = sparse_table(PEERS_FOREIGN_MAX * sizeof *foreigners);
    return peers_reached && foreigners ? RESULT_OK : RESULT_NO_MEMORY;
}

void peers_join(uint64_t job)
{
    own_job = job;
}

void endpoints_card(char card[CARD_MAX])
{
    char network[NET_CARD_MAX];
    net_card(network);
    snprintf(card, CARD_MAX, "%" PRIx64 ".%x.%x.%x.%" PRIx64 "/%s", own_host, endpoint_count,
             (unsigned)arena_self.key.pid, (unsigned)arena_self.key.descriptor, arena_self.key.cookie,
             network);
}

/* Reads a hexadecimal number and the character that has to follow it. */
static bool read_field(const char **text, char separator, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoull(*text, &end, 16);
    if (end == *text || *end != separator || errno)
        return false;
    *text = end + 1;
    return true;
}

static bool parse_card(const char *text, Card *card)
{
    uint64_t count, pid, descriptor;
    if (strlen(text) >= CARD_MAX || !read_field(&text, '.', &card->host) || !read_field(&text, '.', &count) ||
        !read_field(&text, '.', &pid) || !read_field(&text, '.', &descriptor) ||
        !read_field(&text, '/', &card->arena.cookie))
        return false;
    card->endpoint_count = (unsigned)count;
    card->arena.pid = (int)pid;
    card->arena.descriptor = (int)descriptor;
    card->network = text;
    return count >= 1 && count <= ENDPOINTS_MAX;
}

static Foreigner *foreigner_of(int number)
{
    return number < endpoints_config.size ? NULL : &foreigners[number - endpoints_config.size];
}

ProcessName peer_name(int number)
{
    const Foreigner *foreigner = foreigner_of(number);
    return foreigner ? foreigner->name : (ProcessName){own_job, number};
}

bool peer_has_card(int number)
{
    const Foreigner *foreigner = foreigner_of(number);
    return !foreigner || foreigner->card;
}

static Foreigner *meet_locked(ProcessName name)
{
    Map *ranks = map_find(&foreign_jobs, name.job);
    Foreigner *foreigner = ranks ? map_find(ranks, (uint64_t)name.rank) : NULL;
    if (foreigner || foreign_count == PEERS_FOREIGN_MAX)
        return foreigner;
    if (!ranks) {
        ranks = memory_lines_or_wait(sizeof *ranks);
        map_put_or_wait(&foreign_jobs, name.job, ranks);
    }
    foreigner = &foreigners[foreign_count++];
    foreigner->name = name;
    map_put_or_wait(ranks, (uint64_t)name.rank, foreigner);
    return foreigner;
}

int peer_number(ProcessName name)
{
    if (name.rank < 0)
        return -1;
    if (name.job == own_job)
        return name.rank < endpoints_config.size ? name.rank : -1;
    lock_acquire(&foreign_lock, LOCK_LEAF);
    const Foreigner *foreigner = meet_locked(name);
    lock_release(&foreign_lock);
    return foreigner ? endpoints_config.size + (int)(foreigner - foreigners) : -1;
}

static Result get_card(int number, char card[CARD_MAX])
{
    const Foreigner *foreigner = foreigner_of(number);
    const Peer *reached = peers_reached[number];
    if (number == peer_self)
        endpoints_card(card);
    else if (foreigner && !foreigner->card)
        return result_fail("it belongs to another job, and has not been introduced to this process");
    else if (foreigner || reached)
        snprintf(card, CARD_MAX, "%s", foreigner ? foreigner->card : reached->card);
    else
        return endpoints_config.fetch_card(number, card);
    return RESULT_OK;
}

static Result connect_peer(Peer *peer)
{
    const Result result = get_card(peer->number, peer->card);
    if (result != RESULT_OK)
        return result;
    Card card;
    if (!parse_card(peer->card, &card))
        return result_fail("its address is malformed");
    peer->endpoint_count = card.endpoint_count;
    peer->endpoint_magic = remainder_magic(card.endpoint_count);
    peer->net_card = card.network;
    peer->local = peer->number == peer_self || (card.host == own_host && setting_transport == TRANSPORT_AUTO);
    if (peer->local)
        return (peer->shm = arena_attach(&card.arena)) ? RESULT_OK : RESULT_FAILED;
    if (!*card.network)
        return result_fail("it shares no memory with this process and has no network; if the two are in "
                           "separate containers, set STRAND_TRANSPORT=ofi");
    return RESULT_OK;
}

Peer *peer_reach(int number)
{
    /* Threads that race here each make a peer; only the first is published. */
    Peer *peer = memory_lines_or_wait(sizeof *peer + CARD_MAX), *first = NULL;
    peer->number = number;
    peer->name = peer_name(number);
    peer->card = (char *)(peer + 1);
    const Result result = connect_peer(peer);
    if (result != RESULT_OK)
        result_fatal("cannot reach rank %d: %s", peer->name.rank,
                     result == RESULT_NO_MEMORY ? "out of memory" : result_cause());
    if (atomic_compare_exchange_strong(&peers_reached[number], &first, peer))
        return peer;
    free(peer);
    return first;
}

Result peer_describe(int number, char description[PEER_DESCRIPTION_MAX])
{
    char card[CARD_MAX];
    const Result result = get_card(number, card);
    const ProcessName name = peer_name(number);
    if (result == RESULT_OK)
        snprintf(description, PEER_DESCRIPTION_MAX, "%" PRIx64 ":%x:%s", name.job, (unsigned)name.rank, card);
    return result;
}

Result peer_import(const char *description, int *number)
{
    uint64_t job, rank;
    Card card;
    if (!read_field(&description, ':', &job) || !read_field(&description, ':', &rank) || rank > INT32_MAX ||
        !parse_card(description, &card))
        return result_fail("the description of a process is malformed");
    *number = peer_number((ProcessName){job, (int)rank});
    if (*number < 0)
        return result_fail("rank %d of a job does not exist, or is past the limit of %d connected processes",
                           (int)rank, PEERS_FOREIGN_MAX);
    if (peer_has_card(*number))
        return RESULT_OK;
    char *copy = memory_copy_text(description), *none = NULL;
    if (!copy)
        return RESULT_NO_MEMORY;
    if (!atomic_compare_exchange_strong(&foreigner_of(*number)->card, &none, copy))
        free(copy);
    return RESULT_OK;
}
