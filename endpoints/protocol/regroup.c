/* Moves a mailbox's receives, probes and messages between matchers: one unit, or all of them as the units
 * change. */
#include "endpoints/base/memory.h"
#include "endpoints/base/validate.h"
#include "endpoints/protocol/mailbox.h"
#include "endpoints/protocol/order.h"
#include "endpoints/protocol/unexpected.h"

enum { PATIENCE_MOST = 1 << 16, SEARCH_COST_PER_PRESSURE = 16, SEARCH_COST_PER_UNIT = 256 };

/* A receive's unit goes to the endpoint that posted it, which is a member, unless another has it already. */
static Matcher *owner_for(Mailbox *mailbox, uint64_t address, unsigned claimant)
{
    DirectoryEntry *unit = &mailbox->whole;
    Directory *directory = mailbox->directory;
    while (directory &&
           !(unit = directory_claim(directory, address_under(address, mailbox->pattern), claimant, 0)))
        directory->probes *= 2; /* it is at most a quarter full */
    return &matchers[directory_owner(unit)];
}

static void place_receives(Mailbox *mailbox, const Contents *contents)
{
    for (Operation *at = contents->receives, *next; at; at = next) {
        next = at->next;
        Transfer *receive = transfer_of(at);
        matcher_adopt_receive(owner_for(mailbox, receive_key(receive).address, at->topic), receive);
    }
    for (Operation *at = contents->probes, *next; at; at = next) {
        next = at->next;
        Transfer *watch = transfer_of(at);
        matcher_adopt_probe(owner_for(mailbox, receive_key(watch).address, at->topic), watch);
    }
}

static void move_unit_locked(Member *from, Member *to, DirectoryEntry *unit, BinKey key)
{
    Mailbox *mailbox = from->mailbox;
    Contents contents = {0};
    key.address = address_under(key.address, mailbox->pattern);
    matcher_take_bins(from->matcher, key, mailbox->pattern, &contents);
    matcher_take_messages(from->matcher, key, mailbox->pattern, &contents);
    directory_hand_over(unit, matcher_endpoint(to->matcher), 0);
    place_receives(mailbox, &contents);
    for (Message *message = contents.messages.first, *next; message; message = next) {
        next = message->loose.next;
        message_charge(to->matcher, message);
        matcher_add_message(to->matcher, message);
    }
    if (mailbox->ordered)
        order_move_locked(from, to, (int)key.address);
}

void regroup_move_unit(Matcher *from, Matcher *to, BinKey key)
{
    lock_acquire(&(from < to ? from : to)->lock, LOCK_MATCHER);
    lock_acquire(&(from < to ? to : from)->lock, LOCK_MATCHER);
    Member *old = mailbox_member_locked(from, key.context), *new = mailbox_member_locked(to, key.context);
    const unsigned pattern = pattern_of((int)key.address, (int)(key.address >> 32));
    const bool covered = old && new && !(pattern & ~old->mailbox->pattern);
    DirectoryEntry *unit = covered ? mailbox_unit_locked(new, key.address) : NULL;
    if (unit && directory_owner(unit) == matcher_endpoint(from))
        move_unit_locked(old, new, unit, key);
    lock_release(&from->lock);
    lock_release(&to->lock);
}

static Member *member_for(Member *asking, uint64_t address)
{
    Mailbox *mailbox = asking->mailbox;
    return mailbox_member_locked(owner_for(mailbox, address, matcher_endpoint(asking->matcher)),
                                 mailbox->context);
}

static Member *member_for_source(void *asking, int source)
{
    return member_for(asking, address_of(source, MATCH_ANY_TAG));
}

/* In ordered matching they have to be proven anew, since they come from several matchers, or were not sorted.
 */
static void place_messages(Member *asking, const Contents *contents)
{
    Mailbox *mailbox = asking->mailbox;
    for (Message *message = contents->messages.first, *next; message; message = next) {
        next = message->loose.next;
        Member *owner = member_for(asking, envelope_key(&message->rts.envelope).address);
        message_charge(owner->matcher, message);
        if (mailbox->ordered)
            order_hold_locked(owner, message);
        else
            matcher_add_message(owner->matcher, message);
    }
    if (mailbox->ordered)
        order_begin_locked(mailbox, member_for_source, asking);
}

static void set_ordered(Mailbox *mailbox, bool ordered)
{
    for (const Member *member = mailbox->members; member; member = member->next)
        order_count_mailbox_locked(member->matcher, ordered - mailbox->ordered);
    mailbox->ordered = ordered;
}

/* For a full directory. A witness is kept for as many fillings as it takes to go through the largest. It
 * does not count in the first of those, since a receive for it may have been waiting all along. */
static bool may_grow(Mailbox *mailbox)
{
    const Directory *full = mailbox->directory;
    if (full->capacity < DIRECTORY_FOR_ANY_USE)
        return true;
    const uint32_t fillings = ++mailbox->fillings;
    uint64_t some = 0;
    bool again = false;
    for (uint32_t i = 0; i < full->capacity; i++) {
        const uint64_t key = full->entries[(i + mailbox->regroupings * 61) & (full->capacity - 1)].key;
        some = key ? key : some;
        again |= key && key == mailbox->witness && fillings > 1;
    }
    if (again || !mailbox->witness || fillings >= DIRECTORY_MOST / DIRECTORY_FOR_ANY_USE) {
        mailbox->witness = some;
        mailbox->fillings = 0;
    }
    return again;
}

/* One unit is the quickest to look up, so a lone poster gets the whole context. */
static void choose_units(Member *asking, unsigned wildcards, bool for_wildcard, size_t live)
{
    Mailbox *mailbox = asking->mailbox;
    const Member *poster = asking;
    unsigned posters = 0;
    for (Member *member = mailbox->members; member; member = member->next) {
        poster = member->posted && !posters++ ? member : poster;
        member->posted = false;
    }
    mailbox->pattern = posters > 1 ? wildcards : PATTERN_ANY;
    const bool was_full = mailbox->directory && !for_wildcard && mailbox->pressure < mailbox->patience;
    const bool grows = !mailbox->capacity || (was_full && may_grow(mailbox));
    free(mailbox->directory);
    mailbox->directory = NULL;
    directory_hand_over(&mailbox->whole, matcher_endpoint(posters > 1 ? asking->matcher : poster->matcher),
                        0);
    if (mailbox->pattern == PATTERN_ANY)
        return;
    if (grows)
        mailbox->capacity = (uint32_t)directory_grown(mailbox->capacity);
    for (unsigned attempts = 0;
         !(mailbox->directory = directory_create(size_max(mailbox->capacity, 4 * live)));)
        memory_wait(&attempts);
}

void regroup_all_locked(Member *asking, unsigned needed, bool needs_order)
{
    Mailbox *mailbox = asking->mailbox;
    const BinKey all = bin_key(mailbox->context, MATCH_ANY_SOURCE, MATCH_ANY_TAG);
    /* The first wildcard of a context that is one unit moves no bin, so it need not search them. */
    const bool units_stay = needed != PATTERN_EXACT && mailbox->pattern == PATTERN_ANY;
    Contents contents = {0};
    size_t cost = 0, sources = 0;
    bool holding = false;
    for (Member *member = mailbox->members; member; member = member->next) {
        cost += matcher_search_cost(member->matcher);
        sources += member->sources.count;
        if (!units_stay)
            matcher_take_bins(member->matcher, all, PATTERN_ANY, &contents);
        matcher_take_messages(member->matcher, all, PATTERN_ANY, &contents);
        holding |= order_end_locked(member, &contents.messages);
    }
    const unsigned wildcards =
        mailbox->wildcards | needed | contents.patterns | (holding ? PATTERN_ANY_TAG : 0);
    set_ordered(mailbox, needs_order || (mailbox->ordered && (units_stay || wildcards & PATTERN_ANY_TAG)));
    if (!units_stay) {
        /* The directory takes long enough to fill to pay for the next search. */
        choose_units(asking, wildcards, needed != PATTERN_EXACT,
                     contents.bins + contents.messages.count + sources + cost / SEARCH_COST_PER_UNIT);
        if (mailbox->pressure >= mailbox->patience)
            mailbox->patience = (uint32_t)size_max(size_min(2 * (size_t)mailbox->patience, PATIENCE_MOST),
                                                   cost / SEARCH_COST_PER_PRESSURE);
        mailbox->pressure = 0;
        mailbox->wildcards = 0;
    }
    /* Messages that are held again count as pressure once more, which alone may not lead to the next. */
    mailbox->patience = (uint32_t)size_max(mailbox->patience, 2 * contents.messages.count);
    mailbox->regroupings++;
    mailbox->wildcards |= needed;
    place_receives(mailbox, &contents);
    place_messages(asking, &contents);
    for (const Member *member = mailbox->members; VALIDATING && !units_stay && member; member = member->next)
        matcher_validate(member->matcher);
}

/* The units stay what they are, even if no thread has posted lately, and the directory starts small again. */
void regroup_shrink_locked(Mailbox *mailbox)
{
    const size_t before = mailbox->directory->capacity;
    for (Member *member = mailbox->members; member; member = member->next)
        member->posted = true;
    mailbox->wildcards |= mailbox->pattern;
    mailbox->capacity = 0;
    regroup_all_locked(&mailbox->first_member, PATTERN_EXACT, false);
    const size_t after = mailbox->directory ? mailbox->directory->capacity : 0;
    if (after < before)
        memory_note_freed((before - after) * sizeof(DirectoryEntry));
}
