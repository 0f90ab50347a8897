/* Notes are what the ranks tell each other in order to make a hang report. They have to arrive while the
 * program is outside MPI, also where the library's locks are off. So on a host they are datagrams, and
 * between hosts they are packets, which the helper thread passes on. Only the reporter thread enters, unless
 * a comment says otherwise. */
#pragma once

#include "src/diagnostics/snapshot.h"

enum { QUERIES_MAX = 128 };

typedef enum { REASON_WAIT, REASON_SIGNAL, REASON_TIME_LIMIT, REASONS } Reason;

typedef enum {
    NOTE_WISH,       /* for a report; the value is a Reason */
    NOTE_ASK_STATES, /* from the rank that writes it */
    NOTE_STATE,
    NOTE_STATES_END, /* the value counts the threads that were left out */
    NOTE_ASK_COUNTS, /* the value counts the queries, here and in the answer */
    NOTE_COUNTS,
    NOTE_NOTHING /* only wakes the thread */
} NoteKind;

/* How far a rank has come on a communicator: see src/coll/history.h. */
typedef struct {
    uint64_t context, entered;
    uint32_t form, latest;
} CollectiveQuery;

typedef struct {
    NoteKind kind;
    int from;
    uint32_t report, value;
    uint64_t sent_at; /* only in a note from this rank itself */
} NoteHead;

typedef struct {
    NoteHead head;
    union {
        ThreadState state;
        CollectiveQuery queries[QUERIES_MAX];
    };
} Note;

/* Before any peer can send. */
void notes_prepare(void);

/* Before the reporter thread starts. Returns 0 or an errno. */
int notes_open(void);

/* Notes are then undeliverable, until they are opened again. Wakes the reporter thread, and returns false if
 * the program has closed the socket, so that nothing can. */
bool notes_close(void);
bool notes_are_open(void);

/* To this rank itself. Any thread may call this, and so may a signal handler. */
void note_wish(Reason reason);

typedef enum { NOTE_SENT, NOTE_NO_ROOM, NOTE_UNREACHABLE } NoteFate;

/* Waits that many seconds for room. */
NoteFate note_send(int rank, Note *note, int seconds);

/* Returns false if nothing came. `milliseconds` may be -1, for no limit. */
bool note_receive(Note *note, int milliseconds);
