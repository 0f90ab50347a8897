/* Keeps lists of hosts, and knows which names mean this host. It asks no name server. */
#include "src/tools/mpiexec/hosts.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <limits.h>
#include <pwd.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const char *name;
    int index;
} Key;

static bool has_address(int family, const void *address)
{
    static struct ifaddrs *interfaces;
    if (!interfaces && getifaddrs(&interfaces) != 0)
        return false;
    for (const struct ifaddrs *one = interfaces; one; one = one->ifa_next) {
        const void *own = one->ifa_addr;
        if (!own || one->ifa_addr->sa_family != family)
            continue;
        if (family == AF_INET
                ? memcmp(&((const struct sockaddr_in *)own)->sin_addr, address, sizeof(struct in_addr)) == 0
                : IN6_ARE_ADDR_EQUAL(&((const struct sockaddr_in6 *)own)->sin6_addr, address))
            return true;
    }
    return false;
}

/* A name without a domain matches that name in any domain. */
static bool names_match(const char *a, const char *b)
{
    const size_t length = strcspn(a, ".");
    return strcasecmp(a, b) == 0 ||
           (length == strcspn(b, ".") && strncasecmp(a, b, length) == 0 && !(a[length] && b[length]));
}

static bool is_this_host(const char *name)
{
    struct in6_addr address;
    if (inet_pton(AF_INET, name, &address) == 1)
        return strcmp(name, "127.0.0.1") == 0 || has_address(AF_INET, &address);
    if (inet_pton(AF_INET6, name, &address) == 1)
        return IN6_IS_ADDR_LOOPBACK(&address) || has_address(AF_INET6, &address);
    static char own[HOST_NAME_MAX + 1];
    if (!*own)
        gethostname(own, sizeof own);
    const char *node = getenv("SLURMD_NODENAME");
    return names_match(name, "localhost") || names_match(name, own) || (node && strcasecmp(name, node) == 0);
}

static bool is_this_user(const char *user)
{
    const struct passwd *own = user ? getpwuid(geteuid()) : NULL;
    return !user || (own && strcmp(own->pw_name, user) == 0);
}

static int compare_keys(const void *a, const void *b)
{
    return strcasecmp(((const Key *)a)->name, ((const Key *)b)->name);
}

int hosts_find(const Hosts *hosts, const char *name)
{
    Key *const *found = tfind(&(Key){name, 0}, &hosts->by_name, compare_keys);
    if (found)
        return (*found)->index;
    for (int i = is_this_host(name) ? 0 : hosts->count; i < hosts->count; i++)
        if (hosts->items[i].local)
            return i;
    return -1;
}

/* Makes room for one more item, in an array that doubles. */
static void *grown(void *items, int count, size_t size)
{
    return count & (count - 1) ? items : must_have(reallocarray(items, count ? 2 * count : 1, size));
}

static int add_name(Hosts *hosts, const char *name)
{
    hosts->items = grown(hosts->items, hosts->count, sizeof *hosts->items);
    Host *host = &hosts->items[hosts->count];
    *host = (Host){.name = must_have(strdup(name)), .local = is_this_host(name)};
    Key *key = must_have(malloc(sizeof *key));
    *key = (Key){host->name, hosts->count};
    must_have(tsearch(key, &hosts->by_name, compare_keys));
    return hosts->count++;
}

static void add_mention(Hosts *hosts, int index, int slots)
{
    if (hosts->mention_count == 0 || hosts->mentions[hosts->mention_count - 1].host != index) {
        hosts->mentions = grown(hosts->mentions, hosts->mention_count, sizeof *hosts->mentions);
        hosts->mentions[hosts->mention_count++] = (Mention){.host = index};
    }
    hosts->mentions[hosts->mention_count - 1].slots += slots;
    hosts->mentions[hosts->mention_count - 1].times++;
}

void hosts_add(Hosts *hosts, const Host *host, const char *where)
{
    const int found = hosts_find(hosts, host->name), slots = host->slots ? host->slots : 1;
    if (found < 0 && hosts->count == HOSTS_MAX)
        give_up(STATUS_USAGE, "%s: there are over %d hosts", where, HOSTS_MAX);
    const int index = found < 0 ? add_name(hosts, host->name) : found;
    Host *known = &hosts->items[index];
    if (host->user && known->user && strcmp(host->user, known->user) != 0)
        give_up(STATUS_USAGE, "%s: %s has two users, %s and %s", where, host->name, known->user, host->user);
    if (host->user && !known->user) {
        known->user = must_have(strdup(host->user));
        known->local = known->local && is_this_user(host->user);
    }
    if ((known->slots += slots) > SLOTS_MAX)
        give_up(STATUS_USAGE, "%s: %s has over %d slots", where, host->name, SLOTS_MAX);
    known->most = (int)size_min(known->most + host->most, SLOTS_MAX);
    known->stated = host->slots > 0 || found >= 0;
    add_mention(hosts, index, slots);
}

void hosts_free(Hosts *hosts)
{
    tdestroy(hosts->by_name, free);
    for (int i = 0; i < hosts->count; i++) {
        free(hosts->items[i].name);
        free(hosts->items[i].user);
    }
    free(hosts->items);
    free(hosts->mentions);
    *hosts = (Hosts){0};
}

bool hosts_all_local(const Hosts *hosts)
{
    return hosts->count == 0 || (hosts->count == 1 && hosts->items[0].local);
}
