/* The stand-in's insides. Address vectors, completion queues and counters are its own. Each endpoint has an
 * endpoint, an address vector and a queue of the base provider, which only moves the bytes.
 *
 * A domain's lock guards all its objects. Every call takes it with visit_begin. */
#pragma once

#include "tests/fabrics/standin/profile.h"

#include <pthread.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#define EXPORT __attribute__((visibility("default")))

enum { USES_MAX = 8, BUFFERS_MAX = 3 };

/* The provider's error number for STANDIN_FAIL_COMPLETION. */
enum { INJECTED_ERROR = 0x5741 };

typedef struct Domain Domain;
typedef struct Endpoint Endpoint;

/* The start of every object. */
typedef struct Object {
    union {
        struct fid fid;
        struct fid_fabric fabric;
        struct fid_domain domain;
        struct fid_av av;
        struct fid_cq cq;
        struct fid_cntr cntr;
        struct fid_mr mr;
        struct fid_ep ep;
    } as;
    Domain *domain;
    struct Object *uses[USES_MAX]; /* what must stay open while this one is */
    atomic_uint users;
} Object;

/* A thread inside a call. */
typedef struct Visit {
    Domain *domain;
    const Object *targets[USES_MAX]; /* the queues and counters that the call may touch */
    unsigned target_count;
    LIST_ENTRY(Visit) link;
} Visit;

/* What other processes may know of an endpoint and of a region; see directory.c. */
typedef struct {
    _Atomic uint16_t port; /* 0 while it cannot be reached */
    unsigned contexts;
    uint64_t domain, caps;
    char fabric[NAME_BYTES];
    bool xrc, down;
    uint64_t auth_key[2];
} EndpointRecord;

typedef struct {
    uint64_t start, size, access, base_key; /* `start` is what peers call the first byte */
    int64_t endpoint;                       /* the only one through which it can be reached, or -1 */
} RegionFacts;

typedef struct {
    _Atomic uint64_t domain, key; /* the domain is 0 while the record is free */
    RegionFacts facts;
} RegionRecord;

typedef struct Directory Directory;

/* The last bytes of every name. */
typedef struct {
    int32_t directory;
    uint32_t endpoint;
} Name;

typedef struct {
    const Directory *directory; /* NULL if the process was gone when its name was inserted */
    uint32_t endpoint;
    bool removed;
} Peer;

typedef struct {
    uintptr_t start, end;
} Range;

typedef struct Region {
    Object object;
    struct fid_mr *base;
    Range range;
    uint64_t serial, access, key;
    Endpoint *endpoint;
    bool enabled;
    RegionRecord *record;
    LIST_ENTRY(Region) link;
} Region;

struct Domain {
    Object object;
    const Card *card;
    struct fi_info *info;
    uint64_t serial;
    struct fid_fabric *base_fabric;
    struct fid_domain *base;

    pthread_mutex_t visits_lock;
    LIST_HEAD(, Visit) visits;

    pthread_mutex_t lock;
    LIST_HEAD(, Region) regions;
    LIST_HEAD(, Endpoint) endpoints;
    Range *cached; /* the most recently used first */
    unsigned cached_count;
};

typedef struct Completion {
    struct fi_cq_err_entry entry;
    STAILQ_ENTRY(Completion) link;
} Completion;

typedef struct {
    Object object;
    size_t entry_size;
    int descriptor;
    STAILQ_HEAD(, Completion) completions;
} Queue;

typedef struct {
    Object object;
    uint64_t successes, errors;
} Counter;

typedef enum { SEND, TAGGED_SEND, RECEIVE, TAGGED_RECEIVE, READ, WRITE, ATOMIC, FETCH, COMPARE, KINDS } Kind;

typedef struct {
    const char *name;
    uint64_t capability, direction; /* the direction is also the access that the data's region needs */
    uint64_t remote_access;
    uint64_t *count;
} KindFacts;

extern const KindFacts kinds[KINDS];

typedef struct {
    void *data;
    size_t size;
    void *descriptor;
} Buffer;

/* An operation from its post to its completion. The base provider has it as its context. */
typedef struct Operation {
    Kind kind;
    uint64_t flags;
    void *context;
    Buffer buffers[BUFFERS_MAX]; /* the data; then an atomic's result and what it compares with */
    fi_addr_t peer;
    uint64_t tag, ignore, address, key;
    size_t remote_size, count;
    enum fi_datatype type;
    enum fi_op action;

    bool silent, reported; /* the first for the fi_inject calls, which have no completion */
    void *copy;            /* of injected data */
    bool released;         /* a multi-receive buffer, by the base */
    size_t received, end;  /* in a multi-receive buffer: the bytes so far, and the furthest of them */
    LIST_ENTRY(Operation) link;
} Operation;

/* One direction of an endpoint. */
typedef struct {
    Queue *queue;
    bool selective;
    uint64_t default_flags;
    size_t size, pending;
} Side;

/* A plain endpoint, or a context of a scalable one. */
struct Endpoint {
    Object object;
    Object *addresses, *scalable;
    Name name;
    uint64_t caps;
    size_t inject_size, multi_receive_min;
    bool emulates_rma, enabled, started;
    unsigned handles; /* a context is opened once for each direction */
    Side transmit, receive;
    Counter *counters[KINDS];
    LIST_HEAD(, Operation) operations;
    LIST_ENTRY(Endpoint) link;

    struct fid_ep *base;
    struct fid_av *base_addresses;
    struct fid_cq *base_queue;
    uint32_t *base_peers; /* by port: the base's address plus one */
};

/* library.c */
typedef struct {
    typeof(fi_getinfo) *getinfo;
    typeof(fi_dupinfo) *dupinfo;
    typeof(fi_freeinfo) *freeinfo;
    typeof(fi_fabric) *fabric;
    typeof(fi_strerror) *strerror;
    uint32_t version;
    struct fi_info *base_info;
} Real;

extern Real real;
void library_start(void);
__attribute__((format(printf, 1, 2))) _Noreturn void give_up(const char *format, ...);
__attribute__((format(printf, 2, 3))) void require(bool holds, const char *rule, ...);
void base_check(long code, const char *call);
void *allocate(size_t size);

/* counts.c */
extern StandinCounts counts;
uint64_t count_add(uint64_t *count, uint64_t amount);
void count_set(uint64_t *count, uint64_t value);
bool gauge_take(StandinGauge *gauge, uint64_t amount, uint64_t limit);
void gauge_return(StandinGauge *gauge, uint64_t amount);

/* object.c */
void object_init(Object *object, Domain *domain, size_t class, struct fi_ops *ops, void *context);
void object_use(Object *object, Object *used);
bool object_uses(const Object *object, const Object *used);
void object_release(Object *object);
int object_close(struct fid *fid);
void visit_begin(Visit *visit, const Object *object);
void visit_end(Visit *visit);

/* offers.c */
uint64_t caps_with_directions(uint64_t caps);
void card_write_address(const Card *card, void *name);

/* directory.c */
Name directory_add_endpoints(const EndpointRecord *like);
EndpointRecord *directory_own_endpoint(uint32_t index);
RegionRecord *directory_add_region(uint64_t domain, uint64_t key, RegionFacts facts);
const Directory *directory_attach(int id);
void directory_detach(const Directory *directory);
const EndpointRecord *directory_endpoint(const Directory *directory, uint32_t index);
const RegionRecord *directory_region(const Directory *directory, uint64_t domain, uint64_t key);

/* addresses.c */
int addresses_open(struct fid_domain *fid, struct fi_av_attr *attr, struct fid_av **opened, void *context);
Peer addresses_resolve(const Object *addresses, fi_addr_t address);
int name_write(const Domain *domain, Name name, void *buffer, size_t *size);

/* queue.c */
int queue_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **opened, void *context);
int counter_open(struct fid_domain *fid, struct fi_cntr_attr *attr, struct fid_cntr **opened, void *context);
void queue_push(Queue *queue, const struct fi_cq_err_entry *entry);
void queue_watch(Queue *queue, const Endpoint *endpoint);
int queue_try_wait(struct fid_fabric *fabric, struct fid **fids, int count);

/* region.c */
extern struct fi_ops_mr region_calls;
void region_check_local(const Endpoint *endpoint, const Buffer *buffer, uint64_t access);
void region_translate(Peer peer, Operation *operation, uint64_t access);

/* cache.c */
bool cache_register(Domain *domain, Range range);
void cache_note_transfer(Domain *domain, Kind kind, const Buffer *buffer);

/* endpoint.c */
int endpoint_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **opened, void *context);
int scalable_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **opened, void *context);

/* base.c */
void base_open(Endpoint *endpoint);
void base_close(Endpoint *endpoint);
void base_start(Endpoint *endpoint);
ssize_t base_post(Endpoint *endpoint, Operation *operation, uint16_t port);
void base_progress(Endpoint *endpoint);

/* calls.c */
void calls_install(struct fid_ep *ep);

/* atomics.c */
extern struct fi_ops_atomic atomic_calls;
int atomic_query(struct fid_domain *fid, enum fi_datatype type, enum fi_op action,
                 struct fi_atomic_attr *attr, uint64_t flags);

/* operation.c */
ssize_t operation_post(struct fid_ep *ep, const Operation *wanted);
void operation_complete(Endpoint *endpoint, struct fi_cq_err_entry entry);
void operation_free(Endpoint *endpoint, Operation *operation);
