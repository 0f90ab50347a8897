/* Makes each stream look to the rank as mpiexec's own would: a terminal for a terminal, and one file for
 * output and error if they go to one, which also keeps their order. */
#include "src/tools/mpiexec/streams.h"

#include "endpoints/base/ulimits.h"
#include "src/tools/mpiexec/input.h"
#include "src/tools/mpiexec/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pty.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static char *expand(const char *pattern, const StreamsOwner *owner, int target)
{
    char *text = NULL, host[HOST_NAME_MAX + 1] = "";
    size_t length;
    gethostname(host, sizeof host);
    FILE *stream = must_have(open_memstream(&text, &length));
    for (const char *next = pattern; *next; next++) {
        const int code = *next == '%' && next[1] && strchr("rgjhpst%", next[1]) ? *++next : 0;
        if (code == 'r' && owner->job > 0 && !strstr(pattern, "%g") && !strstr(pattern, "%j"))
            fprintf(stream, "%d.", owner->job);
        if (code == 'r' || code == 'g' || code == 'p')
            fprintf(stream, "%d", code == 'r' ? owner->rank : code == 'g' ? owner->job : owner->host_number);
        else if (code == 'j')
            fprintf(stream, "%d", owner->job + 1);
        else if (code == 't')
            fprintf(stream, "%lld", (long long)time(NULL));
        else if (code == 's')
            fputs(target == STDOUT_FILENO ? "stdout" : "stderr", stream);
        else if (code == 'h')
            fputs(owner->host ? owner->host : host, stream);
        else
            fputc(*next, stream);
    }
    fclose(stream);
    return must_have(text);
}

/* Opening the file reports what fails here. */
char *streams_path(const char *pattern, const StreamsOwner *owner, int target)
{
    char *path = expand(pattern, owner, target);
    for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    return path;
}

/* Frees `path`. */
static char *open_file(char *path, bool anew, const FeedStyle *style, Feed **feed)
{
    *feed = feed_to_path(path, style, anew);
    char *why = *feed ? NULL : text_format("cannot write to '%s': %s", path, ulimit_strerror(errno));
    free(path);
    return why;
}

static bool open_terminal(int like, int pair[2])
{
    struct termios modes;
    struct winsize size = {0};
    if (tcgetattr(like, &modes) != 0)
        return false;
    modes.c_oflag &= ~(tcflag_t)OPOST;
    ioctl(like, TIOCGWINSZ, &size);
    if (openpty(&pair[0], &pair[1], NULL, &modes, &size) != 0)
        return false;
    fcntl(pair[0], F_SETFD, FD_CLOEXEC);
    fcntl(pair[1], F_SETFD, FD_CLOEXEC);
    return true;
}

static char *failure(void)
{
    return text_format("%s", ulimit_strerror(errno));
}

static char *open_output(const Streams *streams, const StreamsOwner *owner, int target, int *end)
{
    const char *pattern = streams->files[target - STDOUT_FILENO];
    int pair[2];
    if ((pattern || !open_terminal(target, pair)) && pipe2(pair, O_CLOEXEC) != 0)
        return failure();
    *end = pair[1];
    char *label = streams->label ? expand(streams->label, owner, target) : NULL;
    const FeedStyle style = {label, streams->timestamps, streams->raw};
    Feed *filed = NULL;
    const bool anew = pattern && (!owner->alone || strstr(pattern, "%r"));
    char *why = pattern ? open_file(streams_path(pattern, owner, target), anew, &style, &filed) : NULL;
    output_forward(pair[0], pattern && streams->files_only ? NULL : feed_to_standard(target, &style), filed);
    free(label);
    return why;
}

static bool go_the_same_way(const Streams *streams)
{
    char *const *files = streams->files;
    if (streams->label && strstr(streams->label, "%s"))
        return false;
    if ((files[0] || files[1]) &&
        (!files[0] || !files[1] || strcmp(files[0], files[1]) != 0 || strstr(files[0], "%s")))
        return false;
    struct stat out, error;
    return (files[0] && streams->files_only) ||
           (fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &error) == 0 &&
            out.st_dev == error.st_dev && out.st_ino == error.st_ino);
}

static int open_input(const Streams *streams, const StreamsOwner *owner)
{
    if (owner->job == 0 && streams->input_rank == INPUT_ALL)
        return input_open();
    if (owner->job == 0 && streams->input_rank == owner->rank)
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    return open("/dev/null", O_RDONLY | O_CLOEXEC);
}

char *streams_open(const Streams *streams, const StreamsOwner *owner, int ends[3])
{
    ends[STDOUT_FILENO] = ends[STDERR_FILENO] = -1;
    if ((ends[STDIN_FILENO] = open_input(streams, owner)) < 0)
        return failure();
    char *why = open_output(streams, owner, STDOUT_FILENO, &ends[STDOUT_FILENO]);
    if (why)
        return why;
    if (!streams->merged && !go_the_same_way(streams))
        return open_output(streams, owner, STDERR_FILENO, &ends[STDERR_FILENO]);
    ends[STDERR_FILENO] = fcntl(ends[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0);
    return ends[STDERR_FILENO] < 0 ? failure() : NULL;
}
