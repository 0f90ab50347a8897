/* The stacks of this process's threads. Their names and lines come from a program of its own, strand-stack,
 * so that a normal run never loads libdw, and a crashed process need not use its heap. Any thread may
 * enter. */
#pragma once

#include "locks/compiler.h"

#include <sys/types.h>

enum { STACK_DEPTH_MAX = 64 };

/* strand-stack gives up after so long. */
enum { STACK_BACKTRACE_SECONDS = 20, STACK_PLACES_SECONDS = 4 };

/* The innermost first. Each address lies within the instruction that is running, or that made the call. */
typedef struct {
    int depth;
    uintptr_t addresses[STACK_DEPTH_MAX];
} Stack;

/* Where a thread is in the user's code. */
typedef struct {
    pid_t thread;
    bool in_mpi;
    char call[64];  /* the library function that it is inside, if any */
    char line[192]; /* "solver.c:12 (relax)" */
    char callers[320];
} Place;

/* Finds strand-stack, before the program can change its working directory. */
void stacks_start(void);

/* The calling thread's. With `interrupted` it starts at the instruction that the latest signal interrupted. A
 * signal handler may call this, and should expect a fault in it if the stack has been overwritten. */
void stack_capture(Stack *stack, bool interrupted);

/* Prints the heading and then the stack on standard error, by `strand-stack PID backtrace HEADING STACK`. A
 * signal handler may call this. Returns false if nothing came of it. */
bool stack_print(const char *heading, const Stack *stack);

/* By `strand-stack PID places STACK...`, which writes a Place for each of these stacks, and then one for each
 * other thread of the program. Returns how many it has put into `places`. One thread at a time may call
 * it. */
int stacks_find_places(const pid_t *threads, const Stack *stacks, int count, Place *places, int most);
