/* The packets of questions and findings. */
#include "src/coll/question.h"

#include "endpoints/transport/packet.h"

typedef struct {
    uint64_t context;
    uint32_t form, flags;
    ConstructorCall constructor; /* in which the asker waits, or else only its count of them */
    Past past;
} Question;

typedef struct {
    uint64_t context, form;
    Finding finding;
} Notice;

/* Nothing depends on a packet for a process that cannot be reached. */
static void send_packet(int number, unsigned endpoint, unsigned type, const void *body, size_t size)
{
    if (peer_has_card(number) && peer_find(number))
        packet_send_or_wait(channel_of_or_wait(number, endpoint), type, body, size, NULL, 0, 0, PACKET_NOW);
}

void question_ask(const Comm *comm, FormKind form, const Past *past, int peer, unsigned flags)
{
    const Question question = {
        comm->contexts[PURPOSE_COLLECTIVE].id, form, flags, {comm->creations, 0}, *past};
    send_packet(peer, endpoint_of_thread(), PACKET_COLL_QUESTION, &question, sizeof question);
}

void question_ask_from_constructor(const Comm *comm, ConstructorCall call, const Past *past, int peer)
{
    const unsigned flags = comm->inter && rank_map_rank(&comm->remote, peer) >= 0 ? BETWEEN_GROUPS : 0;
    const Question question = {comm->contexts[PURPOSE_COLLECTIVE].id, FORM_BLOCKING, flags, call, *past};
    send_packet(peer, endpoint_of_thread(), PACKET_COLL_QUESTION, &question, sizeof question);
}

static void notify(const Comm *comm, bool remote, int64_t rank, const Notice *notice)
{
    const int peer = comm_peer_in(comm, remote, (int)(rank % (remote ? comm->remote_size : comm->size)));
    send_packet(peer, endpoint_of_thread(), PACKET_COLL_FINDING, notice, sizeof *notice);
}

void question_spread_finding(const Comm *comm, FormKind form, const Finding *finding)
{
    enum { NEAR_RANKS = 8 }; /* that are all told */
    Notice notice = {comm->contexts[PURPOSE_COLLECTIVE].id, form, *finding};
    notice.finding.stage = FINDING_HEARD;
    for (int64_t distance = 1; distance < comm->size; distance += distance < NEAR_RANKS ? 1 : distance)
        notify(comm, false, comm->rank + distance, &notice);
    for (int64_t distance = 0; comm->inter && distance < comm->remote_size;
         distance += distance < NEAR_RANKS ? 1 : distance)
        notify(comm, true, comm->rank + distance, &notice);
}

static bool is_text(const char *text, size_t room)
{
    return memchr(text, 0, room);
}

static bool is_well_formed(const Question *question, size_t size)
{
    const Past *past = &question->past;
    if (size != sizeof *question || question->form >= FORM_KINDS || past->run_count > HISTORY_RUNS ||
        !is_text(past->call, sizeof past->call))
        return false;
    for (uint32_t i = 0; i < past->run_count; i++)
        if (!signature_is_valid(past->runs[i].signature))
            return false;
    return true;
}

/* A blocking constructor cannot end until all ranks have entered it. So in a correct program, a rank that is
 * ahead of the other in constructors is not behind it in blocking collectives. This rank may be moving on, so
 * in each case the count that is ahead is read first. */
static bool examine(const History *history, const Question *question, Finding *finding)
{
    const ConstructorCall latest = history->constructor, asking = question->constructor;
    const Past *asker = &question->past;
    Past own;
    history_read(history, question->form, &own);
    if (mismatch_compare(asker, &own, question->form, question->flags, finding))
        return true;
    if (question->form != FORM_BLOCKING)
        return false;
    if (latest.code && (int32_t)(latest.number - asking.number) > 0)
        return mismatch_with_constructor(asker, &own, latest.number, question->flags, finding);
    if (!asking.code)
        return false;
    if (latest.code && latest.number == asking.number && latest.code != asking.code) {
        mismatch_of_constructors(asker, &own, asking.number, question->flags, finding);
        return true;
    }
    return history->comm && (int32_t)(history->comm->creations - asking.number) < 0 &&
           mismatch_with_constructor(&own, asker, asking.number, question->flags, finding);
}

static PacketOutcome handle_question(Inlet *inlet, const void *body, size_t size)
{
    const Question *question = body;
    if (!is_well_formed(question, size))
        return PACKET_MALFORMED;
    Notice answer = {question->context, question->form, {0}};
    history_lock(question->context);
    History *history = history_find_locked(question->context);
    if (history && history->findings && history->findings[question->form].number) {
        answer.finding = history->findings[question->form];
        answer.finding.stage = FINDING_HEARD;
    } else if (history && examine(history, question, &answer.finding)) {
        Finding own = answer.finding;
        own.stage = FINDING_HEARD; /* the asker reports it */
        mismatch_record_locked(history, question->form, &own);
    }
    history_unlock(question->context);
    if (answer.finding.number)
        send_packet(inlet->peer, inlet_endpoint(inlet), PACKET_COLL_FINDING, &answer, sizeof answer);
    return PACKET_HANDLED;
}

static bool is_class_of_finding(int error_class)
{
    return error_class == MPI_ERR_NOT_SAME || error_class == MPI_ERR_ROOT || error_class == MPI_ERR_OP;
}

static PacketOutcome handle_finding(UNUSED Inlet *inlet, const void *body, size_t size)
{
    const Notice *notice = body;
    const Finding *finding = &notice->finding;
    if (size != sizeof *notice || notice->form >= FORM_KINDS || !finding->number ||
        notice->context % CONTEXT_ID_SPAN != PURPOSE_COLLECTIVE ||
        !is_class_of_finding(finding->error_class) || finding->stage > FINDING_HEARD ||
        !is_text(finding->text, sizeof finding->text))
        return PACKET_MALFORMED;
    history_lock(notice->context);
    mismatch_record_locked(history_find_or_stand_in_locked(notice->context), notice->form, finding);
    history_unlock(notice->context);
    return PACKET_HANDLED;
}

__attribute__((constructor)) static void register_handlers(void)
{
    packet_register(PACKET_COLL_QUESTION, handle_question);
    packet_register(PACKET_COLL_FINDING, handle_finding);
}
