/* The output of a process that is about to end its job. Any thread may call these, in any state. Each returns
 * within seconds, whoever holds a stream's lock, and also if nobody reads the output. */
#pragma once

/* Flushes what it can of the program's streams. They may be unusable afterwards. */
void last_words_flush(void);

/* Only standard output, and not if it is in use: a signal that comes just after a write would have the buffer
 * written twice. */
void last_words_flush_interrupted(void);

void last_words_say(const char *text);
