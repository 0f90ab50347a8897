/* A client's connection to a PMI-1 server. Any thread may use it, also while another waits in its barrier. */
#pragma once

#include "endpoints/base/result.h"
#include "locks/lock.h"
#include "src/launcher/wire.h"

typedef struct {
    /* Fixed. */
    int fd;
    bool reads_singly; /* the server cannot tell two requests apart that it reads at once */

    Lock lock; /* held from a request to its reply */
    bool in_barrier;
    size_t used;
    char input[PMI_REPLY_MAX];
} PmiLink;

typedef struct {
    PmiMessage message;
    bool refused; /* the server understood the request, and says that it failed */
    char line[PMI_REPLY_MAX];
} PmiReply;

/* Where the fields of a reply are if `line` is too short for it. It starts zeroed. Free `text` afterwards. */
typedef struct {
    char *text;
    size_t size;
} PmiLongLine;

/* Greets the server at the other end of `fd`. */
Result pmi_link_open(PmiLink *link, int fd);

/* The server's "init" and "finalize". Only our mpiexec takes them more than once. */
Result pmi_link_greet(PmiLink *link);
Result pmi_link_finalize(PmiLink *link);

/* Sends a line, newline included, and reads the reply, whose command has to be `answer`. */
Result pmi_link_request(PmiLink *link, PmiReply *reply, const char *answer, const char *line);
Result pmi_link_call(PmiLink *link, PmiReply *reply, const char *answer, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* The same for a reply of any length, outside a barrier. */
Result pmi_link_request_long(PmiLink *link, PmiReply *reply, PmiLongLine *spill, const char *answer,
                             const char *line);

/* `line` is the request. The test gives RESULT_RETRY until the barrier has ended. The wait moves no message.
 */
Result pmi_link_barrier_enter(PmiLink *link, const char *line);
Result pmi_link_barrier_test(PmiLink *link);
Result pmi_link_barrier_wait(PmiLink *link);

/* These get no reply, and take no lock, since the caller may be any thread in any state. */
void pmi_link_tell(const PmiLink *link, const char *line);
void pmi_link_abort(const PmiLink *link, int status);
