/* The form in which objects keep the program's callbacks, whatever their language and ABI.
 *
 * An object has a proxy, which knows one calling convention, and the proxy's state, which holds the program's
 * function. Proxies are called with no lock held, and get handles and error codes of the standard ABI. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

/* The object keeps a copy of these bytes, and gives the copy to its proxies and at last to `release`. */
typedef struct {
    void *bytes;
    size_t size;
    void (*release)(void *state); /* may be NULL */
} ProxyState;

#define PROXY_STATE(variable) ((ProxyState){&(variable), sizeof(variable), NULL})

/* Allocates an object with a copy of the state behind it, which `state` then names. NULL without memory. */
void *proxy_owner_new(size_t size, ProxyState *state);

static inline void proxy_state_release(const ProxyState *state)
{
    if (state->release)
        state->release(state->bytes);
}

/* C stores addresses in attributes. Fortran stores integers, of two widths, whose addresses C then gets. */
typedef enum { ATTRIBUTE_ADDRESS, ATTRIBUTE_AINT, ATTRIBUTE_INT } AttributeKind;

typedef struct {
    AttributeKind kind;
    union {
        void *address;
        MPI_Aint aint;
        int integer;
    };
} AttributeValue;

static inline AttributeValue attribute_from_c(void *address)
{
    return (AttributeValue){ATTRIBUTE_ADDRESS, .address = address};
}

static inline void *attribute_for_c(AttributeValue *value)
{
    return value->kind == ATTRIBUTE_ADDRESS ? value->address : &value->aint;
}

static inline MPI_Aint attribute_for_fortran(const AttributeValue *value)
{
    return value->kind == ATTRIBUTE_INT ? value->integer : value->aint;
}

/* Stores what a C callback made of `value`. An integer stays one if the callback handed its address back. */
static inline void attribute_set_from_c(AttributeValue *value, void *copy)
{
    if (copy != attribute_for_c(value))
        *value = attribute_from_c(copy);
}

typedef void ReduceProxy(void *state, void *in, void *inout, MPI_Count count, MPI_Datatype datatype);

/* Returns the code as the handler left it. */
typedef int HandlerProxy(void *state, void *handle, int code);

/* These return the callback's code. The first turns `value` into its copy. */
typedef int CopyProxy(void *state, void *handle, int keyval, AttributeValue *value, bool *kept);
typedef int DeleteProxy(void *state, void *handle, int keyval, AttributeValue *value);
