/* A list whose members hold their own links, and leave it at no cost. A zeroed List is empty. It may not be
 * moved while it has members. The caller does the locking. */
#pragma once

#include "locks/compiler.h"

typedef struct ListLink {
    struct ListLink *next, **from;
} ListLink;

typedef struct {
    ListLink *first;
} List;

/* Makes it the first. */
static inline void list_push(List *list, ListLink *link)
{
    *link = (ListLink){list->first, &list->first};
    if (link->next)
        link->next->from = &link->next;
    list->first = link;
}

static inline void list_remove(const ListLink *link)
{
    *link->from = link->next;
    if (link->next)
        link->next->from = link->from;
}
