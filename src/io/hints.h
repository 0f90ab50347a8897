/* The hints of an open file. Any thread may change or read them at any time. */
#pragma once

#include "src/info/info.h"
#include "src/io/lustre.h"

/* The values of ROMIO's switches. */
typedef enum { HINT_AUTOMATIC, HINT_ENABLE, HINT_DISABLE } HintSwitch;

/* What reads and writes each have their own of. */
typedef struct {
    _Atomic HintSwitch two_phases, sieve;
    _Atomic int64_t sieve_size;
} DirectionHints;

typedef struct {
    _Atomic bool collective_buffering;
    _Atomic int64_t window_size;
    _Atomic int64_t aggregators; /* 0 leaves the number to the library */
    DirectionHints read, write;
} Hints;

void hints_init(Hints *hints);

/* Values that make no sense are ignored. */
void hints_take(Hints *hints, const Info *info);

/* All but cb_nodes, which depends on the file. */
void hints_put(const Hints *hints, Info *info);

/* The hints that count only at open. */
Striping hints_striping(const Info *info);
