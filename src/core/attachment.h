/* The state that chapters hang on a communicator or a session, which knows nothing else of them. */
#pragma once

#include "locks/compiler.h"

typedef enum {
    ATTACHMENT_COLLECTIVES,
    ATTACHMENT_TOPOLOGY,
    ATTACHMENT_BSEND,
    ATTACHMENT_PARTITIONED,
    ATTACHMENT_PARENT,
    ATTACHMENT_CONNECTION,
    ATTACHMENT_KINDS
} AttachmentKind;

typedef struct Attachment Attachment;

/* Each may be NULL. They are called with no lock held. */
typedef struct {
    /* What a duplicate of the owner gets. Without it, it gets nothing. */
    Attachment *(*duplicate)(Attachment *attachment);
    /* The user is about to free the owner. Returns an error that no call has reported yet, or MPI_SUCCESS. */
    int (*check)(Attachment *attachment);
    /* The user frees the owner. Calls and requests may still be using it. This may wait. */
    void (*close)(Attachment *attachment);
    /* Nothing uses the owner any more. Its contexts are still open. */
    void (*destroy)(Attachment *attachment);
} AttachmentType;

/* The first member of a chapter's state. */
struct Attachment {
    const AttachmentType *type;
};

/* Zeroed: none. An attachment stays until its owner is destroyed. */
typedef struct {
    Attachment *_Atomic of_kind[ATTACHMENT_KINDS];
} Attachments;

/* The chapter's state, or NULL. */
static ALWAYS_INLINE void *attachments_find(const Attachments *attachments, AttachmentKind kind)
{
    return atomic_load_explicit(&attachments->of_kind[kind], memory_order_acquire); /* pairs with _add */
}

/* Returns what is attached afterwards. If another thread came first, it destroys `attachment`. */
void *attachments_add(Attachments *attachments, AttachmentKind kind, Attachment *attachment);

void attachments_duplicate(Attachments *to, const Attachments *from);
int attachments_check(const Attachments *attachments);
void attachments_close(const Attachments *attachments);
void attachments_destroy(const Attachments *attachments);
