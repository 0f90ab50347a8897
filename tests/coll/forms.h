/* Calls a collective in any of its forms, and sees it through. */
#pragma once

#include "tests/support/test.h"

typedef enum { BLOCKING, NONBLOCKING, PERSISTENT, FORMS } Form;

/* Starts the request if it is persistent, waits for it and frees it. Returns the first error. */
static inline int form_complete(Form form, MPI_Request *request, int error)
{
    if (error)
        return error;
    if (form == PERSISTENT)
        CHECK_EQUAL(MPI_Start(request), MPI_SUCCESS);
    error = MPI_Wait(request, MPI_STATUS_IGNORE);
    if (form == PERSISTENT)
        CHECK_EQUAL(MPI_Request_free(request), MPI_SUCCESS);
    CHECK(*request == MPI_REQUEST_NULL);
    return error;
}

static _Thread_local MPI_Request form_request;

/* IN_FORM(form, Bcast, Ibcast, _c, buffer, count, type, root, comm) gives the call's error. */
#define IN_FORM(form, name, nonblocking, suffix, ...)                                \
    ((form) == BLOCKING                                                              \
         ? MPI_##name##suffix(__VA_ARGS__)                                           \
         : form_complete(form, &form_request,                                        \
                         (form) == NONBLOCKING                                       \
                             ? MPI_##nonblocking##suffix(__VA_ARGS__, &form_request) \
                             : MPI_##name##_init##suffix(__VA_ARGS__, MPI_INFO_NULL, &form_request)))

/* For a collective whose large-count form takes the same arguments. */
#define IN_WIDTH(form, wide, name, nonblocking, ...)            \
    ((wide) ? IN_FORM(form, name, nonblocking, _c, __VA_ARGS__) \
            : IN_FORM(form, name, nonblocking, , __VA_ARGS__))
