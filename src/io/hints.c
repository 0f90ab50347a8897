/* The keys of hints, and the ranges of their values. */
#include "src/io/hints.h"

#include "src/core/settings.h"

typedef struct {
    const char *two_phases, *sieve, *sieve_size;
} DirectionKeys;

static const DirectionKeys read_keys = {"romio_cb_read", "romio_ds_read", "ind_rd_buffer_size"},
                           write_keys = {"romio_cb_write", "romio_ds_write", "ind_wr_buffer_size"};

void hints_init(Hints *hints)
{
    *hints = (Hints){.collective_buffering = true,
                     .window_size = setting_io_buffer_bytes,
                     .aggregators = setting_io_aggregators,
                     .read.sieve_size = setting_io_buffer_bytes,
                     .write.sieve_size = setting_io_buffer_bytes};
}

static void take_size(const Info *info, const char *key, _Atomic int64_t *size)
{
    enum { LEAST = 16, MOST = 1 << 30 };
    int64_t number;
    if (info_get_number(info, key, &number) && number > 0)
        *size = (int64_t)size_min(size_max(number, LEAST), MOST);
}

static void take_direction(DirectionHints *hints, const DirectionKeys *keys, const Info *info)
{
    static const char choices[] = "automatic|enable|disable";
    int index;
    if (info_get_choice(info, keys->two_phases, choices, &index))
        hints->two_phases = index;
    if (info_get_choice(info, keys->sieve, choices, &index))
        hints->sieve = index;
    take_size(info, keys->sieve_size, &hints->sieve_size);
}

void hints_take(Hints *hints, const Info *info)
{
    bool flag;
    int64_t number;
    if (info_get_bool(info, "collective_buffering", &flag))
        hints->collective_buffering = flag;
    take_size(info, "cb_buffer_size", &hints->window_size);
    if (info_get_number(info, "cb_nodes", &number) && number > 0)
        hints->aggregators = number;
    take_direction(&hints->read, &read_keys, info);
    take_direction(&hints->write, &write_keys, info);
}

static void put_direction(const DirectionHints *hints, const DirectionKeys *keys, Info *info)
{
    static const char *const words[] = {
        [HINT_AUTOMATIC] = "automatic", [HINT_ENABLE] = "enable", [HINT_DISABLE] = "disable"};
    info_put(info, keys->two_phases, words[hints->two_phases]);
    info_put(info, keys->sieve, words[hints->sieve]);
    info_put_number(info, keys->sieve_size, hints->sieve_size);
}

void hints_put(const Hints *hints, Info *info)
{
    info_put_bool(info, "collective_buffering", hints->collective_buffering);
    info_put_number(info, "cb_buffer_size", hints->window_size);
    put_direction(&hints->read, &read_keys, info);
    put_direction(&hints->write, &write_keys, info);
}

Striping hints_striping(const Info *info)
{
    enum { UNIT_LEAST = 4096 };
    Striping striping = {0, 0};
    int64_t number;
    if (info_get_number(info, "striping_unit", &number) && number >= UNIT_LEAST && number <= UINT32_MAX)
        striping.unit = number;
    if (info_get_number(info, "striping_factor", &number) && number > 0 && number <= INT32_MAX)
        striping.count = number;
    return striping;
}
