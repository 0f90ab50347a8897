/* Datagram sockets by which the ranks of a job on one host find each other with no card. They are named in
 * the abstract namespace by the job, a purpose and a number. A signal handler may call these. */
#pragma once

#include <stdint.h>

/* The purpose of each rank's socket for hang reports. mpiexec asks for one with a datagram that holds only
 * the time, from clock_nanoseconds. */
#define JOB_SOCKET_REPORTS "report"

/* These return a socket, or -1 with errno set. A name is taken until its socket is closed. */
int job_socket_bind(uint64_t job, const char *purpose, uint64_t number);
int job_socket_connect(uint64_t job, const char *purpose, uint64_t number);
