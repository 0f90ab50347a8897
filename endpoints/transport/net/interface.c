/* libfabric lists interfaces by their stated speed, and virtual ones state a high speed. Such an interface
 * leads out of the host only if the host's name or its default route says so. */
#include "endpoints/transport/net/interface.h"

#include "locks/compiler.h"

#include <limits.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { IPV4_LINK_LOCAL_NET = 0xa9fe };

Reach reach_of_address(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET) {
        const uint32_t four = ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr);
        return four >> 24 == IN_LOOPBACKNET        ? REACH_LOOPBACK
               : four >> 16 == IPV4_LINK_LOCAL_NET ? REACH_LINK
                                                   : REACH_IPV4;
    }
    const struct in6_addr *six = &((const struct sockaddr_in6 *)address)->sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(six)    ? REACH_LOOPBACK_IPV6
           : IN6_IS_ADDR_LINKLOCAL(six) ? REACH_LINK
                                        : REACH_IPV6;
}

/* `otherwise` for a driver of hardware. */
static Reach reach_of_driver(const char *name, Reach otherwise)
{
    struct ethtool_drvinfo about = {.cmd = ETHTOOL_GDRVINFO};
    struct ifreq request = {.ifr_data = (char *)&about};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    const int descriptor = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    ioctl(descriptor, SIOCETHTOOL, &request);
    close(descriptor);
    static const char *const virtual[] = {"veth", "dummy", "tun", "vxlan", "wireguard", "openvswitch"};
    for (size_t i = 0; i < COUNT_OF(virtual); i++) {
        if (!strcmp(about.driver, virtual[i]))
            return REACH_VIRTUAL;
    }
    return strcmp(about.driver, "bridge") ? otherwise : REACH_BRIDGE;
}

static bool has_default_route(const char *name)
{
    FILE *routes = fopen("/proc/net/route", "re");
    bool found = false;
    char interface[IF_NAMESIZE], mask[9];
    for (char line[256]; routes && !found && fgets(line, sizeof line, routes);)
        found = sscanf(line, "%15s %*s %*s %*s %*s %*s %*s %8s", interface, mask) == 2 &&
                !strcmp(interface, name) && !strcmp(mask, "00000000");
    if (routes)
        fclose(routes);
    return found;
}

static bool is_same_host(const struct sockaddr *one, const struct sockaddr *other)
{
    if (one->sa_family == AF_INET)
        return ((const struct sockaddr_in *)one)->sin_addr.s_addr ==
               ((const struct sockaddr_in *)other)->sin_addr.s_addr;
    return IN6_ARE_ADDR_EQUAL(&((const struct sockaddr_in6 *)one)->sin6_addr,
                              &((const struct sockaddr_in6 *)other)->sin6_addr);
}

/* The name is looked up once, since a name server may be slow to answer. */
static bool has_host_name(const struct sockaddr *address)
{
    static struct addrinfo *named;
    static bool looked_up;
    char host[HOST_NAME_MAX + 1];
    if (!looked_up && gethostname(host, sizeof host) == 0 &&
        getaddrinfo(host, NULL, &(struct addrinfo){0}, &named) != 0)
        named = NULL;
    looked_up = true;
    bool found = false;
    for (const struct addrinfo *entry = named; entry; entry = entry->ai_next)
        found |= entry->ai_family == address->sa_family && is_same_host(entry->ai_addr, address);
    return found;
}

Reach reach_of_interface(const char *name, const struct sockaddr *address)
{
    const Reach reach = reach_of_address(address);
    const Reach by_driver = reach < REACH_VIRTUAL && name ? reach_of_driver(name, reach) : reach;
    return by_driver == reach || has_default_route(name) || has_host_name(address) ? reach : by_driver;
}
