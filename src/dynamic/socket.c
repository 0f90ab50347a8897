/* Socket waits that also poll the endpoints. Any thread may enter. */
#include "src/dynamic/socket.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

static bool is_fault(ssize_t moved)
{
    return moved < 0 && errno != EAGAIN && errno != EINTR;
}

Result socket_swap(int fd, const void *out, size_t out_size, void *in, size_t in_size, ExternalWait *wait)
{
    for (size_t sent = 0, got = 0;;) {
        if (sent < out_size) {
            const ssize_t moved =
                send(fd, (const char *)out + sent, out_size - sent, MSG_DONTWAIT | MSG_NOSIGNAL);
            if (is_fault(moved))
                return result_fail("%s", strerror(errno));
            sent += moved > 0 ? moved : 0;
        }
        if (got < in_size) {
            const ssize_t moved = recv(fd, (char *)in + got, in_size - got, MSG_DONTWAIT);
            if (moved == 0 || is_fault(moved))
                return result_fail("%s", moved ? strerror(errno) : "the other side closed the connection");
            got += moved > 0 ? moved : 0;
        }
        const short events = (short)((sent < out_size ? POLLOUT : 0) | (got < in_size ? POLLIN : 0));
        if (!events)
            return RESULT_OK;
        if (!external_wait_step(wait, &(struct pollfd){.fd = fd, .events = events}, 1))
            return RESULT_CANCELLED;
    }
}
