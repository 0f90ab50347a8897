/* Each process lists its endpoints and regions in shared memory, and its names say where. So a name of eight
 * bytes leads to any context, and the process that posts an operation can be told what is wrong at the
 * target.
 *
 * Only the owner writes, under `lock`. A record is complete before its name or key can have reached anyone.
 * The segment is marked for removal at once: Linux lets others attach until its last user ends, however it
 * ends. */
#include "tests/fabrics/standin/objects.h"

#include <errno.h>
#include <sys/shm.h>

enum { RECORDS_MAX = 1 << 16 };

struct Directory {
    atomic_uint endpoint_count, region_count;
    EndpointRecord endpoints[RECORDS_MAX];
    RegionRecord regions[RECORDS_MAX];
};

typedef struct Attachment {
    int id;
    unsigned users;
    Directory *directory;
    struct Attachment *next;
} Attachment;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Attachment own, *attachments = &own;

static Directory *own_directory_locked(void)
{
    if (own.directory)
        return own.directory;
    own.id = shmget(IPC_PRIVATE, sizeof(Directory), 0600 | SHM_NORESERVE);
    own.directory = own.id < 0 ? (void *)-1 : shmat(own.id, NULL, 0);
    if (own.directory == (void *)-1)
        give_up("no System V shared memory for the directory: %s", strerror(errno));
    shmctl(own.id, IPC_RMID, NULL);
    return own.directory;
}

/* A record for each context. */
Name directory_add_endpoints(const EndpointRecord *like)
{
    pthread_mutex_lock(&lock);
    Directory *directory = own_directory_locked();
    const Name name = {own.id, directory->endpoint_count};
    if (name.endpoint + like->contexts > RECORDS_MAX)
        give_up("a process has opened more than %d endpoints", RECORDS_MAX);
    for (unsigned i = 0; i < like->contexts; i++)
        directory->endpoints[name.endpoint + i] = *like;
    directory->endpoint_count += like->contexts;
    pthread_mutex_unlock(&lock);
    return name;
}

EndpointRecord *directory_own_endpoint(uint32_t index)
{
    return &own.directory->endpoints[index];
}

RegionRecord *directory_add_region(uint64_t domain, uint64_t key, RegionFacts facts)
{
    pthread_mutex_lock(&lock);
    Directory *directory = own_directory_locked();
    unsigned slot = 0;
    while (slot < directory->region_count && directory->regions[slot].domain)
        slot++;
    if (slot == RECORDS_MAX)
        give_up("a process has more than %d regions for remote access", RECORDS_MAX);
    RegionRecord *record = &directory->regions[slot];
    record->facts = facts;
    record->key = key;
    record->domain = domain;
    directory->region_count += slot == directory->region_count;
    pthread_mutex_unlock(&lock);
    return record;
}

static const Directory *attach_locked(int id)
{
    for (Attachment *known = attachments; known; known = known->next) {
        if (known->directory && known->id == id) {
            known->users++;
            return known->directory;
        }
    }
    struct shmid_ds status;
    if (shmctl(id, IPC_STAT, &status) != 0 || status.shm_segsz != sizeof(Directory))
        return NULL;
    Directory *directory = shmat(id, NULL, SHM_RDONLY);
    if (directory == (void *)-1)
        return NULL;
    Attachment *added = allocate(sizeof *added);
    *added = (Attachment){id, 1, directory, attachments};
    attachments = added;
    return directory;
}

/* NULL if its process has ended. */
const Directory *directory_attach(int id)
{
    pthread_mutex_lock(&lock);
    const Directory *directory = attach_locked(id);
    pthread_mutex_unlock(&lock);
    return directory;
}

void directory_detach(const Directory *directory)
{
    pthread_mutex_lock(&lock);
    Attachment **link = &attachments;
    while (*link && (*link)->directory != directory)
        link = &(*link)->next;
    Attachment *found = *link;
    if (found && found != &own && --found->users == 0) {
        *link = found->next;
        shmdt(directory);
        free(found);
    }
    pthread_mutex_unlock(&lock);
}

const EndpointRecord *directory_endpoint(const Directory *directory, uint32_t index)
{
    return index < directory->endpoint_count ? &directory->endpoints[index] : NULL;
}

const RegionRecord *directory_region(const Directory *directory, uint64_t domain, uint64_t key)
{
    for (unsigned i = 0; i < directory->region_count; i++) {
        if (directory->regions[i].domain == domain && directory->regions[i].key == key)
            return &directory->regions[i];
    }
    return NULL;
}
