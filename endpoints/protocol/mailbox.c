/* Finds a key's owner, and makes and ends mailboxes. Any thread may enter.
 *
 * A mailbox is made by the first post or arrival, which may come before the context is open. A thread holds
 * no pointer to one while it holds none of its locks, since a stray message may arrive as the context closes.
 */
#include "endpoints/protocol/mailbox.h"

#include "endpoints/base/memory.h"
#include "endpoints/base/settings.h"
#include "endpoints/progress/tidy.h"
#include "endpoints/protocol/order.h"

enum { SHELVES = 61, FIRST_PATIENCE = 16, SEARCH_COST_PER_POST = 64, TIDYINGS_APART_MOST = 64 };

typedef struct {
    OWN_LINE Lock lock;
    Map mailboxes;
    List grown; /* those with large directories */
} Shelf;

static Shelf shelves[SHELVES];

static Shelf *shelf_lock(uint64_t id)
{
    Shelf *shelf = &shelves[id % SHELVES];
    lock_acquire(&shelf->lock, LOCK_MAILBOX);
    return shelf;
}

static Mailbox *create_locked(Shelf *shelf, uint64_t id, const Matcher *matcher)
{
    lock_assert_held(&shelf->lock);
    Mailbox *mailbox = memory_lines_or_wait(sizeof *mailbox);
    mailbox->context = id;
    mailbox->pattern = PATTERN_ANY;
    mailbox->patience = FIRST_PATIENCE;
    directory_hand_over(&mailbox->whole, matcher_endpoint(matcher), (uint32_t)setting_streak);
    map_put_or_wait(&shelf->mailboxes, id, mailbox);
    return mailbox;
}

static Member *join_locked(Mailbox *mailbox, Matcher *matcher)
{
    Member **link = &mailbox->members;
    while (*link && (*link)->matcher < matcher)
        link = &(*link)->next;
    if (*link && (*link)->matcher == matcher)
        return *link;
    Member *member = mailbox->members ? memory_lines_or_wait(sizeof *member) : &mailbox->first_member;
    *member = (Member){.mailbox = mailbox, .matcher = matcher, .next = *link};
    *link = member;
    lock_acquire(&matcher->lock, LOCK_MATCHER);
    map_put_or_wait(&matcher->members, mailbox->context, member);
    order_count_mailbox_locked(matcher, mailbox->ordered);
    lock_release(&matcher->lock);
    return member;
}

static COLD bool join(uint64_t id, Matcher *matcher, bool create)
{
    Shelf *shelf = shelf_lock(id);
    Mailbox *mailbox = map_find(&shelf->mailboxes, id);
    if (!mailbox && create)
        mailbox = create_locked(shelf, id, matcher);
    if (mailbox)
        join_locked(mailbox, matcher);
    lock_release(&shelf->lock);
    return mailbox;
}

static void lock_members(const Mailbox *mailbox)
{
    for (const Member *member = mailbox->members; member; member = member->next)
        lock_acquire(&member->matcher->lock, LOCK_MATCHER);
}

static void unlock_members(const Mailbox *mailbox)
{
    for (const Member *member = mailbox->members; member; member = member->next)
        lock_release(&member->matcher->lock);
}

static void relist_locked(Shelf *shelf, Mailbox *mailbox)
{
    lock_assert_held(&shelf->lock);
    const bool large = mailbox->directory && mailbox->directory->capacity > MAILBOX_KEPT_UNITS;
    if (large && !mailbox->listed)
        list_push(&shelf->grown, &mailbox->link);
    else if (!large && mailbox->listed)
        list_remove(&mailbox->link);
    mailbox->listed = large;
}

COLD void mailbox_regroup(const Member *held, Matcher *own, unsigned needed, const Context *context)
{
    const uint64_t id = held->mailbox->context;
    const uint32_t regroupings = held->mailbox->regroupings;
    lock_release(&held->matcher->lock);
    Shelf *shelf = shelf_lock(id);
    Mailbox *mailbox = map_find(&shelf->mailboxes, id);
    if (mailbox && mailbox->regroupings == regroupings) {
        Member *asking = join_locked(mailbox, own);
        lock_members(mailbox);
        regroup_all_locked(asking, needed, needed & PATTERN_ANY_TAG && context->ordered);
        unlock_members(mailbox);
        mailbox->tidyings = 0;
        relist_locked(shelf, mailbox);
    }
    lock_release(&shelf->lock);
}

/* A large directory that has lasted from one tidying to the next is made anew. If what is waiting keeps it
 * large, that is tried ever more seldom. */
static void tidy_locked(Shelf *shelf, Mailbox *mailbox)
{
    const uint32_t tidyings = ++mailbox->tidyings;
    if (tidyings < 2 || (tidyings & (tidyings - 1) && tidyings % TIDYINGS_APART_MOST))
        return;
    lock_members(mailbox);
    regroup_shrink_locked(mailbox);
    unlock_members(mailbox);
    relist_locked(shelf, mailbox);
}

static bool tidy(void)
{
    bool more = false;
    for (Shelf *shelf = shelves; shelf < shelves + SHELVES; shelf++) {
        lock_acquire(&shelf->lock, LOCK_MAILBOX);
        for (ListLink *link = shelf->grown.first; link; link = link->next)
            tidy_locked(shelf, CONTAINER_OF(link, Mailbox, link));
        more |= shelf->grown.first != NULL;
        lock_release(&shelf->lock);
    }
    operations_resume();
    return more;
}

void mailboxes_start(void)
{
    progress_add_tidier(tidy);
}

/* Its messages stay in the bins, where their senders can still withdraw them. */
void mailbox_close(uint64_t id)
{
    Shelf *shelf = shelf_lock(id);
    Mailbox *mailbox = map_remove(&shelf->mailboxes, id);
    if (mailbox && mailbox->listed)
        list_remove(&mailbox->link);
    if (mailbox)
        lock_members(mailbox);
    for (Member *member = mailbox ? mailbox->members : NULL, *next; member; member = next) {
        next = member->next;
        Matcher *matcher = member->matcher;
        order_close_locked(member);
        order_count_mailbox_locked(matcher, -mailbox->ordered);
        map_remove(&matcher->members, id);
        if (!matcher->members.count)
            map_clear(&matcher->members);
        matcher->recent_member = NULL;
        lock_release(&matcher->lock);
        if (member != &mailbox->first_member)
            free(member);
    }
    if (!shelf->mailboxes.count)
        map_clear(&shelf->mailboxes);
    lock_release(&shelf->lock);
    if (mailbox)
        free(mailbox->directory);
    free(mailbox);
}

DirectoryEntry *mailbox_unit_locked(Member *member, uint64_t address)
{
    lock_assert_held(&member->matcher->lock);
    Mailbox *mailbox = member->mailbox;
    if (LIKELY(!mailbox->directory))
        return &mailbox->whole;
    return directory_claim(mailbox->directory, address_under(address, mailbox->pattern),
                           matcher_endpoint(member->matcher), (uint32_t)setting_streak);
}

/* A regrouping searches the bins of other contexts too, so even a new mailbox has to earn it. */
bool mailbox_press_locked(const Member *held, size_t amount)
{
    Mailbox *mailbox = held->mailbox;
    return atomic_fetch_add_explicit(&mailbox->pressure, (uint32_t)amount, memory_order_relaxed) + amount >=
           size_max(mailbox->patience, matcher_search_cost(held->matcher) / SEARCH_COST_PER_POST);
}

static ALWAYS_INLINE bool suits(const Mailbox *mailbox, const Context *context, unsigned pattern)
{
    return LIKELY(pattern == PATTERN_EXACT) ||
           (!(pattern & ~mailbox->pattern) &&
            (!(pattern & PATTERN_ANY_TAG) || mailbox->ordered == context->ordered));
}

/* Goes from one matcher's lock to the next until it has the owner's. A poster gives its context. */
static ALWAYS_INLINE Member *find_owner(Matcher *own, BinKey key, const Context *poster, bool create,
                                        DirectoryEntry **unit)
{
    const unsigned pattern = poster ? pattern_of((int)key.address, (int)(key.address >> 32)) : PATTERN_EXACT;
    for (Matcher *at = own;; lock_acquire(&at->lock, LOCK_MATCHER)) {
        Member *member = mailbox_member_locked(at, key.context);
        if (poster && at == own && member && !member->posted)
            member->posted = true;
        const bool suitable = member && suits(member->mailbox, poster, pattern);
        *unit = suitable ? mailbox_unit_locked(member, key.address) : NULL;
        Matcher *next = *unit ? &matchers[directory_owner(*unit)] : own;
        if (LIKELY(*unit && next == at))
            return member;
        if (member && !*unit)
            mailbox_regroup(member, own, suitable ? PATTERN_EXACT : pattern, poster);
        else
            lock_release(&at->lock);
        if (!member && !join(key.context, own, create))
            return NULL;
        at = next;
    }
}

Member *mailbox_enter_to_deliver(Matcher *own, BinKey key)
{
    return find_owner(own, key, NULL, true, &(DirectoryEntry *){NULL});
}

Member *mailbox_enter_to_look(Matcher *own, BinKey key)
{
    return find_owner(own, key, NULL, false, &(DirectoryEntry *){NULL});
}

/* For a post in another endpoint's matcher. Returns true, with no lock held, if it has changed who owns what.
 */
static COLD bool contest(Member *owner, DirectoryEntry *unit, Matcher *own, BinKey key)
{
    Mailbox *mailbox = owner->mailbox;
    Matcher *other = owner->matcher;
    const bool exact = mailbox->pattern == PATTERN_EXACT;
    const bool regroup = !exact && mailbox_press_locked(owner, 1);
    const size_t streak = setting_streak + (exact ? 0 : matcher_search_cost(other) / SEARCH_COST_PER_POST);
    if (++unit->streak < streak && !regroup)
        return false;
    if (regroup) {
        mailbox_regroup(owner, own, PATTERN_EXACT, NULL);
    } else {
        lock_release(&other->lock);
        regroup_move_unit(other, own, key);
    }
    return true;
}

Member *mailbox_enter_to_post(Matcher *own, const Context *context, BinKey key)
{
    DirectoryEntry *unit;
    Member *owner;
    for (bool contested = false;; contested = true) {
        owner = find_owner(own, key, context, true, &unit);
        if (LIKELY(owner->matcher == own) || contested || !contest(owner, unit, own, key))
            break;
        lock_acquire(&own->lock, LOCK_MATCHER);
    }
    if (UNLIKELY(unit->streak) && owner->matcher == own)
        unit->streak = 0;
    const unsigned pattern = pattern_of((int)key.address, (int)(key.address >> 32));
    if (UNLIKELY(pattern & ~atomic_load_explicit(&owner->mailbox->wildcards, memory_order_relaxed)))
        owner->mailbox->wildcards |= pattern;
    return owner;
}
