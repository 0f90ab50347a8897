#include "endpoints/transport/shm/owner.h"

#include "endpoints/base/config.h"
#include "endpoints/base/descriptors.h"
#include "endpoints/base/settings.h"
#include "endpoints/base/ulimits.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

Owner owner_self;

Result owner_start(void)
{
    if (getentropy(&owner_self.cookie, sizeof owner_self.cookie) != 0)
        return result_fail("cannot get random numbers: %s", strerror(errno));
    struct stat status;
    owner_self.pid = getpid();
    owner_self.pid_namespace = stat("/proc/self/ns/pid", &status) == 0 ? (uint32_t)status.st_ino : 0;
    if (setting_transport == TRANSPORT_AUTO) /* or no peer shares memory */
        owner_self.door = door_open(owner_self.cookie, endpoints_config.launcher_socket);
    return RESULT_OK;
}

static uint64_t identity_of(const struct stat *status)
{
    return status->st_ino ^ (uint64_t)status->st_dev << 32;
}

bool owner_offer(int descriptor, OwnedFile *file)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !door_offer(descriptor))
        return false;
    *file = (OwnedFile){identity_of(&status), descriptor};
    return true;
}

void owner_close(const OwnedFile *file)
{
    door_withdraw((int)file->descriptor);
    close((int)file->descriptor);
}

static bool shares_pids(const Owner *owner)
{
    return owner->pid_namespace && owner->pid_namespace == owner_self.pid_namespace;
}

static int keep_if_right(int descriptor, const OwnedFile *file)
{
    struct stat status;
    if (descriptor < 0 || (fstat(descriptor, &status) == 0 && identity_of(&status) == file->identity))
        return descriptor;
    close(descriptor);
    errno = EBADF;
    return -1;
}

/* This /proc may be another namespace's, and opening some other process's device would have effects. */
static int open_in_proc(const Owner *owner, const OwnedFile *file)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", owner->pid, (int)file->descriptor);
    if (stat(path, &status) != 0 || identity_of(&status) != file->identity)
        return -1;
    return keep_if_right(open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC), file);
}

static int try_open(const Owner *owner, const OwnedFile *file)
{
    if (owner->cookie == owner_self.cookie)
        return keep_if_right(fcntl((int)file->descriptor, F_DUPFD_CLOEXEC, 0), file);
    errno = 0;
    const int descriptor = shares_pids(owner) ? open_in_proc(owner, file) : -1;
    if (descriptor >= 0 || errno == EMFILE)
        return descriptor;
    return keep_if_right(door_ask_descriptor(&owner->door, owner->cookie, (int)file->descriptor), file);
}

static void note_failure(const Owner *owner, int error)
{
    const bool in_doubt = owner->door.place > DOOR_ABSTRACT && !shares_pids(owner);
    const bool ended = owner_has_ended(owner);
    const char *why = ulimit_strerror(error);
    if (ended)
        result_peer_may_have_ended = true;
    if (ended && !in_doubt)
        why = "it has ended";
    else if (owner->door.place == DOOR_NONE && error == ENETUNREACH)
        why =
            "/proc does not show it, and that process has no thread or socket to pass it (see ulimit -u and "
            "-n); to do without, set STRAND_TRANSPORT=ofi";
    else if (error == ESRCH || error == ENETUNREACH)
        why = "it has ended, or its container shares neither /proc, the network nor /dev/shm with this one; "
              "for such containers, set STRAND_TRANSPORT=ofi";
    else if (error == EBADF)
        why = "that memory is gone";
    result_note("cannot open the shared memory of process %d: %s", owner->pid, why);
}

int owner_open(const Owner *owner, const OwnedFile *file)
{
    int descriptor = try_open(owner, file);
    if (descriptor < 0 && errno == EMFILE) {
        descriptors_allow_all();
        descriptor = try_open(owner, file);
    }
    if (descriptor < 0)
        note_failure(owner, errno);
    return descriptor;
}

int owner_pid(const Owner *owner)
{
    return shares_pids(owner) ? owner->pid : door_ask_pid(&owner->door, owner->cookie);
}

/* A door that is a file may only be out of sight, so it does not overrule a process id. */
bool owner_has_ended(const Owner *owner)
{
    if (!shares_pids(owner))
        return door_is_shut(&owner->door);
    return (kill(owner->pid, 0) != 0 && errno == ESRCH) ||
           (owner->door.place == DOOR_ABSTRACT && door_is_shut(&owner->door));
}
