/* Adding steps and scratch memory to a schedule. */
#include "src/coll/schedule.h"

#include "endpoints/base/memory.h"
#include "src/coll/idle_memory.h"
#include "src/core/settings.h"

#include <limits.h>

typedef struct Scratch {
    struct Scratch *next;
    size_t size;
    _Alignas(max_align_t) char bytes[];
} Scratch;

void schedule_init(Schedule *schedule, const Placement *placement, int remote_size)
{
    memset(schedule, 0, offsetof(Schedule, small_steps));
    schedule->placement = placement;
    schedule->remote_size = remote_size;
    schedule->steps = schedule->small_steps;
    schedule->capacity = COUNT_OF(schedule->small_steps);
    schedule->flights = schedule->small_flights;
    schedule->exact = true;
}

static void free_flights(Schedule *schedule)
{
    if (schedule->flights != schedule->small_flights)
        free(schedule->flights);
    schedule->flights = schedule->small_flights;
}

void schedule_clear(Schedule *schedule)
{
    if (schedule->steps != schedule->small_steps)
        free(schedule->steps);
    free_flights(schedule);
    while (schedule->blocks) {
        Scratch *block = schedule->blocks;
        schedule->blocks = block->next;
        idle_memory_note_freed(block->size);
        free(block);
    }
}

int schedule_seal(Schedule *schedule)
{
    schedule_wait(schedule);
    if (schedule->widest > (int)COUNT_OF(schedule->small_flights)) {
        free_flights(schedule);
        schedule->flights = memory_alloc((size_t)schedule->widest * sizeof(Flight));
        schedule->out_of_memory |= !schedule->flights;
    }
    return schedule->out_of_memory ? error_no_memory() : MPI_SUCCESS;
}

static void *allocate(Schedule *schedule, size_t size)
{
    schedule->scratch_bytes += size;
    if (size <= sizeof schedule->small_scratch - schedule->small_used) {
        char *bytes = schedule->small_scratch + schedule->small_used;
        schedule->small_used += size_round_up(size, _Alignof(max_align_t));
        return bytes;
    }
    Scratch *block = memory_alloc(sizeof *block + size_min(size, PTRDIFF_MAX / 2));
    if (!block) {
        schedule->out_of_memory = true;
        return NULL;
    }
    idle_memory_note_taken(size);
    block->size = size;
    block->next = schedule->blocks;
    schedule->blocks = block;
    return block->bytes;
}

void *schedule_scratch(Schedule *schedule, size_t size)
{
    return schedule->rehearsing ? NULL : allocate(schedule, size);
}

void *schedule_scratch_elements(Schedule *schedule, int64_t count)
{
    const Span span = datatype_scratch_span(schedule->reduction.type, count);
    return address_plus(schedule_scratch(schedule, (size_t)span.size), -span.low);
}

static bool grow(Schedule *schedule)
{
    if (schedule->out_of_memory || schedule->capacity > INT_MAX / 2)
        return false;
    const bool small = schedule->steps == schedule->small_steps;
    Step *steps =
        memory_resize(small ? NULL : schedule->steps, 2 * (size_t)schedule->capacity * sizeof(Step));
    if (!steps)
        return false;
    if (small)
        memcpy(steps, schedule->small_steps, sizeof schedule->small_steps);
    schedule->steps = steps;
    schedule->capacity *= 2;
    return true;
}

static void append(Schedule *schedule, Step step)
{
    if (LIKELY(schedule->count < schedule->capacity) || grow(schedule))
        schedule->steps[schedule->count++] = step;
    else
        schedule->out_of_memory = true;
}

void schedule_add(Schedule *schedule, Step step)
{
    if (!schedule->rehearsing)
        append(schedule, step);
}

void schedule_copy(Schedule *schedule, Buffer to, Buffer from)
{
    if (to.size != from.size || (to.size && (to.base != from.base || to.layout != from.layout)))
        schedule_add(schedule, (Step){.kind = STEP_COPY, .buffer = to, .from = from});
}

void schedule_combine(Schedule *schedule, const void *a, const void *b, void *out, int64_t count)
{
    if (count)
        schedule_add(schedule, (Step){.kind = STEP_COMBINE, .a = a, .b = b, .out = out, .count = count});
}

void schedule_transfer(Schedule *schedule, StepKind kind, const Team *team, int member, Buffer buffer)
{
    if (schedule->rehearsing) {
        buffer = buffer_of_bytes(kind == STEP_SEND ? schedule->token : allocate(schedule, TOKEN_BYTES),
                                 TOKEN_BYTES);
        kind = kind == STEP_SEND ? STEP_SEND : STEP_RECEIVE_TOKEN;
    }
    append(schedule,
           (Step){.kind = kind, .remote = team->remote, .rank = team_rank(team, member), .buffer = buffer});
    if (++schedule->width > schedule->widest)
        schedule->widest = schedule->width;
}

void schedule_wait(Schedule *schedule)
{
    if (schedule->width)
        append(schedule, (Step){.kind = STEP_WAIT});
    schedule->width = 0;
}

void schedule_pace(Schedule *schedule)
{
    if (schedule->width >= setting_coll_few_ranks)
        schedule_wait(schedule);
}

void schedule_rehearse(Schedule *schedule, size_t size)
{
    schedule->rehearsing = true;
    schedule->token[0] = size;
    schedule->token[1] = ~(uint64_t)size;
}

void schedule_end_rehearsal(Schedule *schedule)
{
    schedule_wait(schedule);
    schedule->rehearsing = false;
    append(schedule, (Step){.kind = STEP_GIVE_UP});
}

Levels schedule_levels(const Schedule *schedule, int root)
{
    const Op *op = schedule->reduction.op;
    Levels levels = levels_make(schedule->placement, root, op && !op->commutative);
    levels.node.direct = schedule->shared && levels.node.size > 1;
    return levels;
}

Team schedule_partners(const Schedule *schedule)
{
    if (schedule->remote_size)
        return (Team){.size = schedule->remote_size, .me = -1, .remote = true};
    return team_of_all(schedule->placement, 0);
}
