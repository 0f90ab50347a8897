#include "endpoints/base/enclosure.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

bool enclosure_send(int socket, void *bytes, size_t size, int descriptor, int flags)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof descriptor)] = "";
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size}, .msg_iovlen = 1};
    if (descriptor != NO_DESCRIPTOR) {
        message.msg_control = control;
        message.msg_controllen = sizeof control;
        struct cmsghdr *header = (struct cmsghdr *)control;
        header->cmsg_len = CMSG_LEN(sizeof descriptor);
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
    }
    ssize_t sent;
    while ((sent = sendmsg(socket, &message, flags | MSG_NOSIGNAL)) < 0 && errno == EINTR)
        continue;
    return sent >= 0;
}

/* The sender may be anybody, and may enclose more descriptors than one. */
static void take_descriptors(struct cmsghdr *header, Enclosure *enclosure)
{
    for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= header->cmsg_len; at += sizeof(int)) {
        if (enclosure->descriptor != NO_DESCRIPTOR)
            close(enclosure->descriptor);
        memcpy(&enclosure->descriptor, CMSG_DATA(header) + at, sizeof(int));
    }
}

ssize_t enclosure_receive(int socket, void *bytes, size_t size, Enclosure *enclosure)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(sizeof(int))];
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t got;
    while ((got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC)) < 0 && errno == EINTR)
        continue;
    *enclosure = (Enclosure){NO_DESCRIPTOR, 0, got >= 0 && message.msg_flags & MSG_CTRUNC};
    for (struct cmsghdr *header = got < 0 ? NULL : CMSG_FIRSTHDR(&message); header;
         header = CMSG_NXTHDR(&message, header)) {
        if (header->cmsg_type == SCM_RIGHTS)
            take_descriptors(header, enclosure);
        else if (header->cmsg_type == SCM_CREDENTIALS)
            memcpy(&enclosure->pid, CMSG_DATA(header) + offsetof(struct ucred, pid), sizeof(pid_t));
    }
    return got;
}
