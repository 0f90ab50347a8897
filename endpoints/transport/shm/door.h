/* A process's door: a Unix socket at which it passes the descriptors of its shared memory to those who know
 * its secret. A thread that does nothing else answers, so a peer never waits for the owner to enter MPI. That
 * thread takes none of the library's locks. Any thread may call these, with locks held. */
#pragma once

#include "endpoints/base/result.h"

/* Names in the abstract space leave nothing behind, but do not cross network namespaces. */
typedef enum { DOOR_NONE, DOOR_ABSTRACT, DOOR_IN_DEV_SHM, DOOR_IN_TMP, DOOR_PLACES } DoorPlace;

typedef struct {
    uint64_t name;    /* random, and no secret */
    uint32_t network; /* its namespace, or 0 if the kernel does not say */
    uint32_t place;
} Door;

/* Makes this process's door, at which callers wait until door_serve. Its place is DOOR_NONE if there can be
 * none. It is a file only if `launcher_socket`, which may be -1, belongs to another network namespace. */
Door door_open(uint64_t secret, int launcher_socket);

/* Starts the thread, unless it runs. Returns 0 or an errno. */
int door_serve(void);

/* Ends the thread, and returns whether it ran. Callers wait until door_serve or door_close. */
bool door_pause(void);
void door_close(void);

/* Only descriptors that are on offer are passed. An offer fails without memory. */
bool door_offer(int descriptor);
void door_withdraw(int descriptor);

/* A copy of a descriptor of the door's owner, or -1 with errno: ESRCH if nobody is there, ENETUNREACH if the
 * door is in another network namespace, and EBADF if the descriptor is not on offer. */
int door_ask_descriptor(const Door *door, uint64_t secret, int descriptor);

/* The owner's process id in this process's namespace, or 0 if it has none or does not answer. */
int door_ask_pid(const Door *door, uint64_t secret);

/* Whether nobody is there. It wakes no thread. */
bool door_is_shut(const Door *door);
