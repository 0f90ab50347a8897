/* Data representations: native, external32 and the user's. Any thread may call these, with no lock held,
 * since they call the user's functions. They return MPI error codes. */
#pragma once

#include "src/datatype/datatype.h"

typedef struct Representation Representation;

extern const Representation representation_native;

int representation_find(const char *name, const Representation **found);
const char *representation_name(const Representation *representation);

/* Whether data in the file differs from data in memory. */
bool representation_converts(const Representation *representation);

/* Whether converting calls the program's functions. */
bool representation_is_users(const Representation *representation);

/* A type that is laid out as `type` is in the file. End it with object_release. */
int representation_type(const Representation *representation, Datatype *type, Datatype **stored);

/* The user's side of an access that converts. */
typedef struct {
    const Representation *representation;
    void *base;
    Datatype *type;
    int64_t stored_size; /* of one element of `type` in the file */
} Conversion;

int conversion_init(Conversion *conversion, const Representation *representation, void *base, Datatype *type);

/* The bytes in the file of as many whole elements as are converted at a time. */
int64_t conversion_step(const Conversion *conversion);

/* Convert between the user's buffer and `size` stored bytes, which start `offset` stored bytes into the
 * access and at an element. Decoding leaves out a last basic element that is cut short. */
int conversion_encode(const Conversion *conversion, int64_t offset, int64_t size, void *stored);
int conversion_decode(const Conversion *conversion, int64_t offset, int64_t size, void *stored);

/* The bytes in memory of the whole basic elements in the first `size` stored bytes. */
int conversion_native_size(const Conversion *conversion, int64_t size, int64_t *native);
