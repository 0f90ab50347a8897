/* Passes the events of an owner's life on to its attachments. Any thread may enter. */
#include "src/core/attachment.h"

static void destroy(Attachment *attachment)
{
    if (attachment && attachment->type->destroy)
        attachment->type->destroy(attachment);
}

void *attachments_add(Attachments *attachments, AttachmentKind kind, Attachment *attachment)
{
    Attachment *earlier = NULL;
    if (atomic_compare_exchange_strong(&attachments->of_kind[kind], &earlier, attachment))
        return attachment;
    destroy(attachment);
    return earlier;
}

void attachments_duplicate(Attachments *to, const Attachments *from)
{
    for (AttachmentKind kind = 0; kind < ATTACHMENT_KINDS; kind++) {
        Attachment *attachment = attachments_find(from, kind);
        if (attachment && attachment->type->duplicate)
            attachments_add(to, kind, attachment->type->duplicate(attachment));
    }
}

int attachments_check(const Attachments *attachments)
{
    int error = 0;
    for (AttachmentKind kind = 0; !error && kind < ATTACHMENT_KINDS; kind++) {
        Attachment *attachment = attachments_find(attachments, kind);
        if (attachment && attachment->type->check)
            error = attachment->type->check(attachment);
    }
    return error;
}

void attachments_close(const Attachments *attachments)
{
    for (AttachmentKind kind = 0; kind < ATTACHMENT_KINDS; kind++) {
        Attachment *attachment = attachments_find(attachments, kind);
        if (attachment && attachment->type->close)
            attachment->type->close(attachment);
    }
}

void attachments_destroy(const Attachments *attachments)
{
    for (AttachmentKind kind = 0; kind < ATTACHMENT_KINDS; kind++)
        destroy(attachments_find(attachments, kind));
}
