/* Lustre's interface, as lustre_user.h defines it. Any thread may call this. */
#include "src/io/lustre.h"

#include "endpoints/base/memory.h"

#include <errno.h>
#include <sys/ioctl.h>

#define SET_LAYOUT _IOW('f', 154, long) /* LL_IOC_LOV_SETSTRIPE */
#define GET_LAYOUT _IOW('f', 155, long) /* LL_IOC_LOV_GETSTRIPE */

enum {
    LAYOUT_PLAIN = 0x0BD10BD0,
    LAYOUT_IN_POOL = 0x0BD30BD0,
    ANY_TARGET = 0xffff,
    UNIT_LEAST = 1 << 16, /* every stripe is a multiple of this */
    COUNT_MOST = 2000,
    LAYOUT_BYTES_MOST = 1 << 16 /* with a pool's name, and 24 bytes for each target */
};

/* The head of a lov_user_md. */
typedef struct {
    uint32_t magic, pattern;
    uint64_t object[2];
    uint32_t unit;
    uint16_t count, first_target;
} Layout;

_Static_assert(sizeof(Layout) == 32, "the kernel reads this");

static bool set_layout(int descriptor, Striping wanted)
{
    Layout layout = {
        .magic = LAYOUT_PLAIN,
        .unit = (uint32_t)size_min(size_round_up(wanted.unit, UNIT_LEAST), UINT32_MAX - UNIT_LEAST + 1),
        .count = (uint16_t)size_min(wanted.count, COUNT_MOST),
        .first_target = ANY_TARGET};
    return ioctl(descriptor, SET_LAYOUT, &layout) == 0 || errno == EEXIST;
}

void lustre_set_striping(int descriptor, Striping wanted)
{
    if (!set_layout(descriptor, wanted))
        set_layout(descriptor, (Striping){0, 0});
}

/* Asked in this form, Lustre describes a progressive layout by one component: the last that is in use, or the
 * last of all while the file is empty. */
void lustre_get_striping(int descriptor, Striping *striping)
{
    Layout *layout = memory_zeroed(1, LAYOUT_BYTES_MOST);
    if (!layout)
        return;
    *layout = (Layout){.magic = LAYOUT_PLAIN, .count = COUNT_MOST};
    /* A component that is not in use yet may have a count that means "all targets". */
    if (ioctl(descriptor, GET_LAYOUT, layout) == 0 && layout->unit > 0 &&
        (layout->magic == LAYOUT_PLAIN || layout->magic == LAYOUT_IN_POOL))
        *striping = (Striping){layout->unit, layout->count <= COUNT_MOST ? layout->count : 0};
    free(layout);
}
