#include "src/coll/describe.h"

#include "src/coll/history.h"

static void set_entry(Awaited *awaited, const HistoryEntry *entry)
{
    awaited_set_members(awaited, entry->comm);
    awaited->collective.number = entry->number;
    awaited->collective.form = entry->form;
    awaited->collective.signature = entry->signature;
}

void collective_describe_request(const Request *request, Awaited *awaited)
{
    const HistoryEntry entry = history_entry_of_request(request);
    char name[SIGNATURE_TEXT_BYTES];
    signature_describe(entry.signature, entry.form, name, sizeof name);
    awaited_begin(awaited, "%s on ", name);
    awaited_append_comm(awaited, entry.comm);
    /* A persistent one is counted when it is made, which says nothing of its starts. */
    if (entry.form == FORM_NONBLOCKING && !awaited->collective.run_count)
        set_entry(awaited, &entry);
}

void collective_describe_blocking(Awaited *awaited)
{
    HistoryEntry entry;
    if (history_entry_of_thread(&entry))
        set_entry(awaited, &entry);
}
