/* The table of published names, and the sockets that offer them to the user's other jobs on this host. */
#include "src/tools/mpiexec/names.h"

#include "src/launcher/name_socket.h"
#include "src/tools/mpiexec/job.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char *service, *port;
    Watch listener;
} Name;

static void *names;

static int compare_services(const void *a, const void *b)
{
    return strcmp(((const Name *)a)->service, ((const Name *)b)->service);
}

static Name *find(const char *service)
{
    Name *const *found = tfind(&(Name){.service = (char *)service}, &names, compare_services);
    return found ? *found : NULL;
}

static void answer(Watch *watch)
{
    const Name *name = CONTAINER_OF(watch, Name, listener);
    const int fd = accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return;
    char *text = text_format("%s %s", name->service, name->port);
    if (name_socket_same_user(fd))
        send(fd, text, strlen(text), MSG_NOSIGNAL);
    free(text);
    close(fd);
}

/* If another job offers the name already, ours stays private: two runs of one program must not collide. */
static void offer(Name *name)
{
    struct sockaddr_un address;
    const socklen_t size = name_socket_address(name->service, &address);
    name->listener = (Watch){socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), answer};
    if (bind(name->listener.fd, (struct sockaddr *)&address, size) == 0 &&
        listen(name->listener.fd, SOMAXCONN) == 0)
        watch_add(&name->listener);
    else
        watch_close(&name->listener);
}

bool names_publish(const char *service, const char *port)
{
    if (find(service))
        return false;
    Name *name = must_have(malloc(sizeof *name));
    *name = (Name){.service = must_have(strdup(service)), .port = must_have(strdup(port))};
    must_have(tsearch(name, &names, compare_services));
    offer(name);
    return true;
}

bool names_unpublish(const char *service)
{
    Name *name = find(service);
    if (!name)
        return false;
    tdelete(name, &names, compare_services);
    watch_close(&name->listener);
    free(name->service);
    free(name->port);
    free(name);
    return true;
}

const char *names_lookup(const char *service)
{
    const Name *name = find(service);
    return name ? name->port : NULL;
}
