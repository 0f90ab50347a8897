/* Requests and replies on a PMI-1 socket. Replies come in the order of their requests, except that the end of
 * a barrier may come at any time; whichever thread reads it notes it for the one that waits. */
#include "src/launcher/link.h"

#include "endpoints/base/memory.h"
#include "src/launcher/mismatch.h"

#include <errno.h>
#include <linux/sockios.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

static void await(int fd, short events, int milliseconds)
{
    poll(&(struct pollfd){.fd = fd, .events = events}, 1, milliseconds);
}

static Result send_line_locked(const PmiLink *link, const char *line)
{
    /* Slurm takes whatever one read returns for one command, so the barrier's has to have been read. */
    for (int unread;
         link->in_barrier && link->reads_singly && ioctl(link->fd, SIOCOUTQ, &unread) == 0 && unread > 0;)
        await(link->fd, 0, 1);

    for (size_t left = strlen(line); left > 0;) {
        const ssize_t sent = send(link->fd, line, left, MSG_NOSIGNAL);
        if (sent >= 0) {
            line += sent;
            left -= sent;
        } else if (errno == EAGAIN) {
            await(link->fd, POLLOUT, -1);
        } else if (errno != EINTR) {
            return result_fail("cannot write to the launcher: %s", strerror(errno));
        }
    }
    return RESULT_OK;
}

static void take_input_locked(PmiLink *link, char *to, size_t size)
{
    memcpy(to, link->input, size);
    link->used -= size;
    memmove(link->input, link->input + size, link->used);
}

static void spill_locked(PmiLink *link, PmiLongLine *line, size_t size)
{
    line->text = memory_resize_or_wait(line->text, line->size + size);
    take_input_locked(link, line->text + line->size, size);
    line->size += size;
}

/* RESULT_RETRY until a whole line has arrived. One that the reply cannot hold goes to `spill`, if there is
 * one. */
static Result take_line_locked(PmiLink *link, PmiReply *reply, PmiLongLine *spill)
{
    const char *end;
    while (!(end = memchr(link->input, '\n', link->used))) {
        if (link->used == sizeof link->input && !spill)
            return result_fail("the launcher sent a PMI line of over %zu bytes", sizeof link->input);
        if (link->used == sizeof link->input)
            spill_locked(link, spill, link->used);
        const ssize_t got =
            recv(link->fd, link->input + link->used, sizeof link->input - link->used, MSG_DONTWAIT);
        if (got < 0 && (errno == EAGAIN || errno == EINTR))
            return RESULT_RETRY;
        if (got <= 0)
            return result_fail("the launcher has closed its connection");
        link->used += got;
    }
    const size_t rest = end + 1 - link->input;
    const bool spilled = spill && spill->size;
    if (spilled)
        spill_locked(link, spill, rest);
    else
        take_input_locked(link, reply->line, rest);
    if (!pmi_parse(spilled ? spill->text : reply->line, (spilled ? spill->size : rest) - 1, &reply->message))
        return result_fail("the launcher sent a malformed PMI line");

    const char *code = pmi_field(&reply->message, "rc"), *info = pmi_field(&reply->message, "info");
    reply->refused = (code && strcmp(code, "0") != 0) || (info && strcmp(info, "ok") != 0);
    return RESULT_OK;
}

/* RESULT_RETRY until a reply other than the end of a barrier has arrived. That barrier may be one which the
 * rank's previous program left. */
static Result take_reply_locked(PmiLink *link, PmiReply *reply, PmiLongLine *spill)
{
    const Result result = take_line_locked(link, reply, spill);
    if (result != RESULT_OK || strcmp(reply->message.command, "barrier_out") != 0)
        return result;
    link->in_barrier = false;
    return reply->refused ? result_fail("the launcher's barrier failed") : RESULT_RETRY;
}

Result pmi_link_request_long(PmiLink *link, PmiReply *reply, PmiLongLine *spill, const char *answer,
                             const char *line)
{
    lock_acquire(&link->lock, LOCK_LEAF);
    Result result = send_line_locked(link, line);
    if (result == RESULT_OK)
        while ((result = take_reply_locked(link, reply, spill)) == RESULT_RETRY)
            if (!memchr(link->input, '\n', link->used))
                await(link->fd, POLLIN, -1);
    lock_release(&link->lock);
    if (result == RESULT_OK && strcmp(reply->message.command, answer) != 0)
        return result_fail("the launcher answered '%.40s' where PMI has '%s'", reply->message.command,
                           answer);
    return result;
}

Result pmi_link_request(PmiLink *link, PmiReply *reply, const char *answer, const char *line)
{
    return pmi_link_request_long(link, reply, NULL, answer, line);
}

Result pmi_link_call(PmiLink *link, PmiReply *reply, const char *answer, const char *format, ...)
{
    char line[PMI_REPLY_MAX];
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (length >= (int)sizeof line)
        return result_fail("a request of %d bytes is too long for PMI", length);
    return pmi_link_request(link, reply, answer, line);
}

Result pmi_link_open(PmiLink *link, int fd)
{
    link->fd = fd;
    link->used = 0;
    link->in_barrier = link->reads_singly = false;
    return pmi_link_greet(link);
}

Result pmi_link_finalize(PmiLink *link)
{
    PmiReply reply;
    return pmi_link_request(link, &reply, "finalize_ack", "cmd=finalize\n");
}

Result pmi_link_greet(PmiLink *link)
{
    PmiReply reply;
    /* Our mpiexec would otherwise have to read this process's map to learn whose library it has. */
    const Result result =
        pmi_link_call(link, &reply, "response_to_init", "cmd=init pmi_version=1 pmi_subversion=1%s\n",
                      mismatch_is_own_mpiexec(link->fd) ? " strand=1" : "");
    return result == RESULT_OK && reply.refused ? result_fail("the launcher does not speak PMI 1.1") : result;
}

Result pmi_link_barrier_enter(PmiLink *link, const char *line)
{
    lock_acquire(&link->lock, LOCK_LEAF);
    const Result result = send_line_locked(link, line);
    link->in_barrier = result == RESULT_OK;
    lock_release(&link->lock);
    return result;
}

Result pmi_link_barrier_test(PmiLink *link)
{
    PmiReply reply;
    lock_acquire(&link->lock, LOCK_LEAF);
    const Result result = link->in_barrier ? take_reply_locked(link, &reply, NULL) : RESULT_RETRY;
    const bool waiting = link->in_barrier;
    lock_release(&link->lock);
    if (result == RESULT_OK)
        return result_fail("the launcher sent '%.40s' during a barrier", reply.message.command);
    return result == RESULT_RETRY && !waiting ? RESULT_OK : result;
}

Result pmi_link_barrier_wait(PmiLink *link)
{
    Result result;
    while ((result = pmi_link_barrier_test(link)) == RESULT_RETRY)
        await(link->fd, POLLIN, 10); /* another thread may read the end */
    return result;
}

void pmi_link_tell(const PmiLink *link, const char *line)
{
    send(link->fd, line, strlen(line), MSG_NOSIGNAL);
}

void pmi_link_abort(const PmiLink *link, int status)
{
    char line[48];
    snprintf(line, sizeof line, "cmd=abort exitcode=%d\n", status);
    pmi_link_tell(link, line);
}
