/* Turns the addresses of a stack into functions and source lines. */
#pragma once

#include "src/diagnostics/stack.h"

#include <elfutils/libdwfl.h>

enum { FRAMES_MAX = 2 * STACK_DEPTH_MAX, FUNCTION_BYTES = 120 };

typedef enum {
    CODE_PROGRAM, /* the executable */
    CODE_LIBRARY,
    CODE_RUNTIME, /* of a language, of OpenMP, or of what Strand stands on */
    CODE_STRAND
} CodeKind;

typedef struct {
    CodeKind kind;
    char function[FUNCTION_BYTES]; /* empty if it has no name */
    const char *object, *file;     /* the second is NULL without a source line */
    int line;
    uintptr_t offset; /* the address in the object's file, as addr2line takes it */
} Frame;

/* The innermost first, as far as main. A function that has been inlined has a frame too. */
typedef struct {
    int count;
    Frame items[FRAMES_MAX];
} Frames;

/* NULL if the process's objects cannot be listed. */
Dwfl *frames_open_process(pid_t pid);

void frames_of_stack(Dwfl *process, const Stack *stack, Frames *frames);
