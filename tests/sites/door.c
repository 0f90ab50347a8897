/* A process's own door passes only what is on offer, and only for the secret. It tells a process from its
 * forked child, and a process id from another namespace is never used. */
#include "endpoints/transport/shm/segment.h"
#include "endpoints/transport/shm/shm.h"
#include "tests/support/test.h"

#include <errno.h>
#include <sys/wait.h>

static void check_refused(uint64_t secret, int descriptor)
{
    CHECK_EQUAL(door_ask_descriptor(&owner_self.door, secret, descriptor), -1);
    CHECK_EQUAL(errno, EBADF);
}

static void check_offers(void)
{
    SegmentKey key;
    CHECK_EQUAL(segment_create(1, &key), RESULT_OK);
    const int descriptor = (int)key.file.descriptor;
    CHECK_EQUAL(close(door_ask_descriptor(&owner_self.door, owner_self.cookie, descriptor)), 0);
    check_refused(owner_self.cookie + 1, descriptor);
    check_refused(owner_self.cookie, STDERR_FILENO);
    segment_close(&key);
    CHECK_EQUAL(dup2(STDERR_FILENO, descriptor), descriptor);
    check_refused(owner_self.cookie, descriptor);
    CHECK_EQUAL(owner_open(&owner_self, &key.file), -1);
    close(descriptor);
}

static void check_pause(void)
{
    shm_rest(true);
    shm_end_thread();
    CHECK(!door_pause() && !door_is_shut(&owner_self.door));
    shm_rest(false);
    check_refused(owner_self.cookie, STDERR_FILENO);
}

/* As a process in another namespace would see this one: the id in its card is that of somebody else. */
static Owner disguise(void)
{
    Owner owner = owner_self;
    owner.pid_namespace++;
    owner.pid = getppid();
    return owner;
}

static void check_end(void)
{
    int started[2], released[2];
    CHECK(pipe(started) == 0 && pipe(released) == 0);
    const pid_t child = fork();
    if (child == 0) {
        close(released[1]);
        _exit(write(started[1], "", 1) != 1 || read(released[0], &(char){0}, 1) != 0);
    }
    CHECK_EQUAL(read(started[0], &(char){0}, 1), 1);
    const Owner owner = disguise();
    CHECK(!owner_has_ended(&owner));
    door_close();
    CHECK(owner_has_ended(&owner));
    close(released[1]);
    CHECK_EQUAL(waitpid(child, NULL, 0), child);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    CHECK_EQUAL(shm_expect_strangers(), RESULT_OK);
    check_offers();
    check_pause();
    const Owner owner = disguise();
    CHECK_EQUAL(owner_pid(&owner), getpid());
    check_end();
    return test_finish();
}
