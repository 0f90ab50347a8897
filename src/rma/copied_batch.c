/* The bytes that the steps touch are laid end to end in an image, on which the steps are taken in their
 * order. No byte between them is written. */
#include "src/rma/copied_batch.h"

#include "endpoints/transport/shm/cross_copy.h"
#include "src/rma/guard.h"

enum { STEPS_MAX = STEPS_BYTES / (sizeof(Step) + STEP_ALIGNMENT) };

typedef struct {
    const Step *steps[STEPS_MAX]; /* in their order */
    uint8_t by_place[STEPS_MAX];
    uint16_t places[STEPS_MAX]; /* in the image */
    size_t count;
    bool accumulates;

    struct iovec runs[STEPS_MAX];
    size_t run_count, size;
} Image;

_Static_assert(STEPS_MAX <= UINT8_MAX + 1, "a byte numbers a step");

/* Most programs go upwards, so an insertion has little to do. */
static void list_steps(Image *image, const char *next, size_t size)
{
    image->count = 0;
    image->accumulates = false;
    for (const char *end = next + size; next < end; image->count++) {
        const Step *step = image->steps[image->count] = (const Step *)next;
        size_t at = image->count;
        for (; at && image->steps[image->by_place[at - 1]]->place > step->place; at--)
            image->by_place[at] = image->by_place[at - 1];
        image->by_place[at] = (uint8_t)image->count;
        image->accumulates |= step->kind == STEP_ACCUMULATE;
        next += sizeof *step + step_padded(step->size);
    }
}

/* Returns the offset in the window at which the last run ends. */
static int64_t lay_out(Image *image, const Target *target)
{
    int64_t end = -1;
    image->run_count = image->size = 0;
    for (size_t i = 0; i < image->count; i++) {
        const Step *step = image->steps[image->by_place[i]];
        if (step->place > end || !image->run_count) {
            image->runs[image->run_count++] = (struct iovec){target->base + step->place, 0};
            end = step->place;
        }
        image->places[image->by_place[i]] = (uint16_t)(image->size - (size_t)(end - step->place));
        const size_t added = step->place + step->size > end ? (size_t)(step->place + step->size - end) : 0;
        image->runs[image->run_count - 1].iov_len += added;
        image->size += added;
        end += (int64_t)added;
    }
    return end;
}

static Result copy(const Target *target, const Image *image, char *bytes, bool writing)
{
    return peer_copy_runs(target->peer, (struct iovec){bytes, image->size}, image->runs, image->run_count,
                          writing);
}

static void take_steps(const Image *image, char *bytes)
{
    for (size_t i = 0; i < image->count; i++) {
        const Step *step = image->steps[i];
        char *place = bytes + image->places[i];
        if (step->kind == STEP_PUT)
            bytes_copy(place, step + 1, step->size);
        else
            op_kernel_combine(step->kernel, step + 1, place, place, step->size);
    }
}

bool batch_copy_across(const Target *target, const char *steps, size_t size, Fault *fault)
{
    if (!peer_can_copy(target->peer))
        return false;
    Image image;
    OWN_LINE char bytes[STEPS_BYTES];
    list_steps(&image, steps, size);
    if (!image.count)
        return true;
    const int64_t start = image.steps[image.by_place[0]]->place, end = lay_out(&image, target);
    const Guards guards =
        image.accumulates ? guards_of(target->control, target->size, (uint64_t)start, (uint64_t)(end - start))
                          : (Guards){target->control, 0, 0};
    guards_acquire(guards);
    Result result = image.accumulates ? copy(target, &image, bytes, false) : RESULT_OK;
    if (result == RESULT_OK) {
        take_steps(&image, bytes);
        result = copy(target, &image, bytes, true);
    }
    guards_release(guards);
    if (result != RESULT_OK && result != RESULT_FAILED)
        *fault = (Fault){start, (uint64_t)(end - start)};
    return result != RESULT_FAILED;
}
