#include "src/launcher/job_socket.h"

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int open_named(uint64_t job, const char *purpose, uint64_t number, bool binding)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    const int length = snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "strand-%s-%" PRIx64 "-%" PRIx64,
                                purpose, job, number);
    const struct sockaddr *address = (const struct sockaddr *)&name;
    const socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || (binding ? bind(fd, address, size) : connect(fd, address, size)) == 0)
        return fd;
    const int error = errno;
    close(fd);
    errno = error;
    return -1;
}

int job_socket_bind(uint64_t job, const char *purpose, uint64_t number)
{
    return open_named(job, purpose, number, true);
}

int job_socket_connect(uint64_t job, const char *purpose, uint64_t number)
{
    return open_named(job, purpose, number, false);
}
