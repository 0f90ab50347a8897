/* A process that shares memory, as the others of its node know it. They open its descriptors through /proc
 * where that serves, and otherwise ask at its door. Any thread may call these, with locks held. */
#pragma once

#include "endpoints/transport/shm/door.h"

/* Plain bytes, which mean the same in every process of the host. */
typedef struct {
    uint64_t cookie; /* random: the secret of its door, and the proof that a process is this one */
    int pid;
    uint32_t pid_namespace; /* in which that is its id, or 0 without /proc */
    Door door;
} Owner;

/* One of its descriptors. */
typedef struct {
    uint64_t identity; /* of the file: a number that has been reused does not pass for it */
    int64_t descriptor;
} OwnedFile;

/* This process. Fixed once it has given out its card. */
extern Owner owner_self;

Result owner_start(void);

/* Lets peers open a descriptor of this process, until it is closed by owner_close. False without memory. */
bool owner_offer(int descriptor, OwnedFile *file);
void owner_close(const OwnedFile *file);

/* A new descriptor for that file, or -1 after result_fail. One that /proc gives is open for reading and
 * writing, and does not block. */
int owner_open(const Owner *owner, const OwnedFile *file);

/* Its id in this process's namespace, or 0 if it has none. */
int owner_pid(const Owner *owner);

bool owner_has_ended(const Owner *owner);
