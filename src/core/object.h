/* What all MPI objects share, and the way between handles and objects.
 *
 * A handle is the object's address, or a value below PREDEFINED_HANDLES that indexes a table. */
#pragma once

#include "locks/compiler.h"

enum { PREDEFINED_HANDLES = 4096 };

/* Unlikely values, so that a stray or freed handle seldom passes for an object. */
typedef enum {
    OBJECT_NONE = 0,
    OBJECT_COMM = 0x5712a001,
    OBJECT_DATATYPE,
    OBJECT_ERRHANDLER,
    OBJECT_FILE,
    OBJECT_GROUP,
    OBJECT_INFO,
    OBJECT_MESSAGE,
    OBJECT_OP,
    OBJECT_REQUEST,
    OBJECT_SESSION,
    OBJECT_WIN,
    /* A continuation request, or a request that has a continuation. Fast paths take it for a bad handle. */
    OBJECT_HELD_REQUEST
} ObjectKind;

/* What may keep an object alive without a reference. Whatever requests may pin, calls may too. */
typedef enum {
    PINNED_NEVER,
    PINNED_BY_CALLS,
    PINNED_BY_REQUESTS,
    PINNED_RETIRED /* by requests, and the last of them may have to destroy it */
} Pinning;

/* The first member of every object. */
typedef struct Object {
    ObjectKind kind;
    _Atomic int integer; /* a predefined object's handle; else 0 until integer_of gives it one */
    _Atomic int references;
    _Atomic uint8_t pinning;                /* a Pinning */
    _Atomic uint8_t weight;                 /* from object_weigh */
    _Atomic uint16_t tallied_by;            /* which threads have counted requests' pins on it (tally.h) */
    void (*destroy)(struct Object *object); /* NULL for a predefined object, whose references do not count */
} Object;

/* NULL for null handles, and for objects that do not exist yet or any more. */
extern Object *predefined_objects[PREDEFINED_HANDLES];

/* The object, or NULL if the handle is not one of that kind. */
static ALWAYS_INLINE void *object_from(const void *handle, ObjectKind kind)
{
    Object *object =
        (uintptr_t)handle < PREDEFINED_HANDLES ? predefined_objects[(uintptr_t)handle] : (Object *)handle;
    return LIKELY(object && object->kind == kind) ? object : NULL;
}

static inline void *object_handle(const Object *object)
{
    return object->destroy ? (void *)object : (void *)(uintptr_t)object->integer;
}

/* With one reference, the handle's. */
void object_init(Object *object, ObjectKind kind, void (*destroy)(Object *));
void object_predefine(Object *object, ObjectKind kind, const void *handle);

/* Says roughly how many bytes of heap the object owns, whenever that has changed much. If it `holds_no_more`,
 * which is no mapping, no descriptor and no reference to an object of any size, its destruction may wait for
 * that of others, which is cheaper. An object that is never weighed counts as small, and does not wait. */
void object_weigh(Object *object, size_t bytes, bool holds_no_more);

/* These write a shared line, so the fast paths do not use them: a call pins what it uses (pin.h), and a
 * request its communicator and its datatype. The last release destroys an object, or has it destroyed,
 * perhaps by another thread, once nothing pins it. A pinned object may be retained again. Release with no
 * lock held. */
void object_retain(Object *object);
void object_release(Object *object);

/* Destroys every released object that nothing pins. */
void objects_collect(void);

/* For the ends of pins: a call's that a collection has left reminders for (pin.h), and a request's on a
 * retired object, which another thread may have destroyed by now. */
COLD void objects_collect_reminded(unsigned reminders);
COLD void object_reconsider(const Object *address);
