/* The connect handshake. Threads may run it on different communicators at once.
 *
 * The roots swap a summary, from which all decide whether they need the network; then each process describes
 * itself, and imports the other side. Every process takes every step until an agreement says to stop. */
#include "src/dynamic/handshake.h"

#include "endpoints/base/memory.h"
#include "endpoints/base/text.h"
#include "endpoints/endpoints.h"
#include "endpoints/transport/shm/shm.h"
#include "endpoints/transport/stranger.h"
#include "src/coll/coll.h"
#include "src/core/runtime.h"
#include "src/core/settings.h"
#include "src/dynamic/connection.h"
#include "src/dynamic/socket.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Processes that agree in all of these can use shared memory. */
enum { TRAIT_TRANSPORT, TRAIT_HOST, TRAIT_MEMORY, TRAIT_JOB, TRAITS };

typedef struct {
    char version[24];
    int64_t size;
    int64_t most[TRAITS], negated_least[TRAITS]; /* over the group, by one maximum */
    CommId id;
} Summary;

/* Those of a group's processes. */
typedef struct {
    int64_t room; /* for each: that of the longest */
    char *texts;
} Descriptions;

ConnectHandshake handshake_of(Comm *comm, int root, int error_class)
{
    return (ConnectHandshake){.comm = comm, .root = root, .error_class = error_class, .fd = -1};
}

int handshake_begin(ConnectHandshake *handshake, MPI_Comm handle, int root, int error_class,
                    MPI_Comm *newcomm)
{
    Comm *comm;
    const int error = comm_check_intra(handle, &comm);
    *handshake = handshake_of(comm, root, error_class);
    if (newcomm)
        *newcomm = MPI_COMM_NULL;
    if (error)
        return error;
    if (root < 0 || root >= comm->size)
        return error_new(MPI_ERR_ROOT, "root is %d, and the communicator has %d ranks", root, comm->size);
    return newcomm ? MPI_SUCCESS : error_null("the pointer for the new communicator");
}

bool handshake_fail(ConnectHandshake *handshake, int error_class, const char *format, ...)
{
    if (handshake->news.error_class)
        return false;
    handshake->news.error_class = error_class;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(handshake->news.text, sizeof handshake->news.text, format, arguments);
    va_end(arguments);
    return false;
}

bool handshake_check(ConnectHandshake *handshake, Result result)
{
    if (result == RESULT_NO_MEMORY)
        return handshake_fail(handshake, MPI_ERR_NO_MEM, "out of memory");
    return result == RESULT_OK || handshake_fail(handshake, handshake->error_class, "%s", result_cause());
}

static int64_t mix(int64_t key, const void *data, size_t size)
{
    uint64_t hash = key;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)data)[i]) * 0x100000001b3U;
    return (int64_t)(hash >> 1);
}

static int64_t mix_namespace(int64_t key, const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? mix(key, &status.st_ino, sizeof status.st_ino) : key;
}

int64_t handshake_host_key(void)
{
    char boot[40] = "", name[HOST_NAME_MAX + 1] = "";
    text_read_file("/proc/sys/kernel/random/boot_id", boot, sizeof boot);
    gethostname(name, sizeof name);
    return mix_namespace(mix(mix(1, boot, sizeof boot), name, strlen(name)), "/proc/self/ns/net");
}

/* A group of one skips the collectives: MPI_Comm_join may use MPI_COMM_SELF in several threads at once. */
static int group_maximum(const ConnectHandshake *handshake, int64_t *values, int count)
{
    return handshake->comm->size == 1 ? MPI_SUCCESS
                                      : coll_allreduce_int64(handshake->comm, values, count, MPI_MAX);
}

static int group_tell(const ConnectHandshake *handshake, void *data, size_t size)
{
    return handshake->comm->size == 1 ? MPI_SUCCESS
                                      : coll_bcast_bytes(handshake->comm, data, size, handshake->root);
}

/* The root swaps with the other root, and the whole group learns what came, or why nothing did. */
static int exchange(ConnectHandshake *handshake, const void *out, size_t out_size, void *in, size_t in_size)
{
    if (handshake_is_root(handshake) && !handshake->news.error_class &&
        socket_swap(handshake->fd, out, out_size, in, in_size, &(ExternalWait){0}) != RESULT_OK)
        handshake_fail(handshake, handshake->error_class, "the other group was lost while connecting: %s",
                       result_cause());
    const int error = group_tell(handshake, &handshake->news, sizeof handshake->news);
    if (error)
        return error;
    if (handshake->news.error_class)
        return error_new(handshake->news.error_class, "%s", handshake->news.text);
    return group_tell(handshake, in, in_size);
}

/* Fails everywhere if `error` is one anywhere. In passing, *own becomes its maximum over this group, and
 * *other that over the other group. */
static int agree(ConnectHandshake *handshake, int error, int64_t *own, int64_t *other)
{
    int64_t here[] = {error ? error_class_of(error) : 0, *own}, there[] = {0, 0};
    int outcome = group_maximum(handshake, here, COUNT_OF(here));
    if (!outcome)
        outcome = exchange(handshake, here, sizeof here, there, sizeof there);
    if (!outcome && (*here || *there))
        outcome = error_new(*here == MPI_ERR_NO_MEM || *there == MPI_ERR_NO_MEM ? MPI_ERR_NO_MEM
                                                                                : handshake->error_class,
                            "a process of %s group could not connect", *here ? "this" : "the other");
    *own = here[1];
    *other = there[1];
    return error ? error : outcome;
}

static int swap_summaries(ConnectHandshake *handshake, Summary *own, Summary *other)
{
    const int64_t host = handshake_host_key();
    int64_t traits[2 * TRAITS] = {[TRAIT_TRANSPORT] = setting_transport,
                                  [TRAIT_HOST] = host,
                                  [TRAIT_MEMORY] = mix(host, &(uint64_t){shm_host()}, sizeof(uint64_t)),
                                  [TRAIT_JOB] = (int64_t)(peer_name(peer_self).job >> 1)};
    for (int i = 0; i < TRAITS; i++)
        traits[TRAITS + i] = -traits[i];
    int error = group_maximum(handshake, traits, 2 * TRAITS);
    if (error)
        return error;

    *own = (Summary){.version = "Strand " STRAND_VERSION, .size = handshake->comm->size};
    memcpy(own->most, traits, sizeof own->most);
    memcpy(own->negated_least, traits + TRAITS, sizeof own->negated_least);
    if (handshake_is_root(handshake))
        own->id = comm_new_id();
    error = group_tell(handshake, &own->id, sizeof own->id);
    if (!error)
        error = exchange(handshake, own, sizeof *own, other, sizeof *other);
    if (!error && (memcmp(own->version, other->version, sizeof own->version) != 0 || other->size < 1 ||
                   other->size > PEERS_FOREIGN_MAX))
        return error_new(handshake->error_class, "the other group does not run %s", own->version);
    return error;
}

static bool all_share(const Summary *own, const Summary *other, int trait)
{
    const int64_t value = own->most[trait];
    return own->negated_least[trait] == -value && other->most[trait] == value &&
           other->negated_least[trait] == -value;
}

static int describe_self(const ConnectHandshake *handshake, const Summary *own, const Summary *other,
                         char *description)
{
    if (!all_share(own, other, TRAIT_TRANSPORT))
        return error_new(handshake->error_class, "the two groups differ in STRAND_TRANSPORT");
    Result result = all_share(own, other, TRAIT_MEMORY)
                        ? RESULT_OK
                        : endpoints_start_network(all_share(own, other, TRAIT_HOST));
    if (result == RESULT_OK)
        result = shm_expect_strangers();
    return error_from(result == RESULT_OK ? peer_describe(peer_self, description) : result);
}

static int import(const ConnectHandshake *handshake, Descriptions descriptions, int count, int *peers)
{
    for (int i = 0; i < count; i++) {
        char *text = descriptions.texts + i * descriptions.room;
        text[descriptions.room - 1] = '\0';
        const int error = error_from(peer_import(text, &peers[i]));
        if (error)
            return error;
        if (rank_map_rank(&handshake->comm->remote, peers[i]) >= 0)
            return error_new(handshake->error_class, "a process is in both groups");
        if (peer_is_stranger(peers[i]) && !peer_find(peers[i]))
            return error_new(handshake->error_class, "%s", result_cause());
    }
    return MPI_SUCCESS;
}

/* `self` is this process's, padded to `room`. The caller frees theirs->texts. */
static int swap_descriptions(ConnectHandshake *handshake, const char *self, size_t room, Descriptions *theirs,
                             int count)
{
    if (theirs->room < 1 || theirs->room > PEER_DESCRIPTION_MAX)
        return error_new(handshake->error_class, "the other group's addresses are malformed");
    Comm *comm = handshake->comm;
    char *ours = handshake_is_root(handshake) ? memory_alloc_or_wait(comm->size * room) : NULL;
    theirs->texts = memory_alloc_or_wait(count * theirs->room);
    int error = MPI_SUCCESS;
    if (ours && comm->size == 1)
        memcpy(ours, self, room);
    else
        error = coll_gather_bytes(comm, self, ours, room, handshake->root);
    if (!error)
        error = exchange(handshake, ours, comm->size * room, theirs->texts, count * theirs->room);
    free(ours);
    return error;
}

static int introduce(ConnectHandshake *handshake, const Summary *own, const Summary *other, Comm **result)
{
    const int count = (int)other->size;
    char self[PEER_DESCRIPTION_MAX] = "";
    int *peers = memory_zeroed(count, sizeof *peers);
    int error = peers ? describe_self(handshake, own, other, self) : error_no_memory();
    int64_t room = (int64_t)strlen(self) + 1;
    Descriptions theirs = {0};
    error = agree(handshake, error, &room, &theirs.room);
    if (!error && peers) {
        error = swap_descriptions(handshake, self, room, &theirs, count);
        if (!error)
            error = import(handshake, theirs, count, peers);
        if (!error)
            error = comm_from_remote_peers(handshake->comm, peers, count,
                                           own->id.context > other->id.context ? own->id : other->id, result);
        error = agree(handshake, error, &(int64_t){0}, &(int64_t){0});
    }
    free(theirs.texts);
    free(peers);
    return error;
}

int handshake_run(ConnectHandshake *handshake, MPI_Comm *newcomm)
{
    Summary own, other;
    Comm *result = NULL;
    int error = swap_summaries(handshake, &own, &other);
    if (!error)
        error = introduce(handshake, &own, &other, &result);
    const bool watched = !error && !handshake->same_launcher && !all_share(&own, &other, TRAIT_JOB);
    if (handshake->fd >= 0 && !watched)
        close(handshake->fd);
    if (!error) {
        connection_confirm(result, watched ? handshake->fd : -1);
    } else if (result) {
        connection_discard(result);
        comm_release(result);
        result = NULL;
    }
    *newcomm = comm_handle(result);
    return error;
}
