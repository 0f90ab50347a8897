/* The data representations, and conversion to and from them. The user's are in a tree that only grows, at its
 * leaves, so threads search it with no lock. */
#include "src/io/representation.h"

#include "endpoints/base/memory.h"
#include "src/core/runtime.h"
#include "src/core/settings.h"
#include "src/io/file.h"

#include <limits.h>
#include <strings.h>

/* One direction of a user's representation: at most one is set, and none means a plain copy. */
typedef struct {
    MPI_Datarep_conversion_function *function;
    MPI_Datarep_conversion_function_c *large_function;
} Converter;

struct Representation {
    char name[MPI_MAX_DATAREP_STRING];
    MPI_Datarep_extent_function *extent; /* NULL unless it is the user's */
    Converter read, write;
    void *state;
    Representation *_Atomic branches[2]; /* taken by the bits of a name, in turn */
};

const Representation representation_native = {.name = "native"};
static const Representation internal = {.name = "internal"};
static const Representation external32 = {.name = "external32"};
static Representation *_Atomic registered;

/* Ours are also taken in capitals, as Fortran programs spell them. */
static const Representation *search_own(const char *name)
{
    static const Representation *const own[] = {&representation_native, &internal, &external32};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (strcasecmp(own[i]->name, name) == 0)
            return own[i];
    return NULL;
}

/* Returns the user's representation of that name. If there is none, `addition` becomes it, and may be NULL.
 */
static const Representation *search_registered(const char *name, Representation *addition)
{
    Representation *_Atomic *place = &registered;
    for (size_t bit = 0;; bit++) {
        Representation *at = atomic_load(place);
        if (!at && (!addition || atomic_compare_exchange_strong(place, &at, addition)))
            return addition;
        if (strcmp(at->name, name) == 0)
            return at;
        place = &at->branches[(unsigned char)name[bit / CHAR_BIT] >> bit % CHAR_BIT & 1];
    }
}

int representation_find(const char *name, const Representation **found)
{
    if (!name)
        return error_null("datarep");
    *found = search_own(name);
    if (!*found)
        *found = search_registered(name, NULL);
    if (!*found)
        return error_new(MPI_ERR_UNSUPPORTED_DATAREP,
                         "datarep is '%.128s', which is not native, internal, external32 or registered",
                         name);
    return MPI_SUCCESS;
}

const char *representation_name(const Representation *representation)
{
    return representation->name;
}

bool representation_converts(const Representation *representation)
{
    return representation == &external32 || representation->extent;
}

bool representation_is_users(const Representation *representation)
{
    return representation->extent;
}

static int element_extent(void *context, const Datatype *element, int64_t *extent)
{
    const Representation *representation = context;
    if (!representation->extent) {
        *extent = element->external_size;
        return MPI_SUCCESS;
    }
    MPI_Aint answer = 0;
    const int code = representation->extent(datatype_handle(element), &answer, representation->state);
    if (code != MPI_SUCCESS || answer <= 0)
        return error_new(MPI_ERR_CONVERSION,
                         "the extent function of '%s' returned %d, and the extent %lld for %s",
                         representation->name, code, (long long)answer, datatype_label(element));
    *extent = answer;
    return MPI_SUCCESS;
}

int representation_type(const Representation *representation, Datatype *type, Datatype **stored)
{
    if (representation_converts(representation))
        return datatype_in_representation(type, representation->extent ? element_extent : NULL,
                                          (void *)representation, stored);
    object_retain(&type->object);
    *stored = type;
    return MPI_SUCCESS;
}

int conversion_init(Conversion *conversion, const Representation *representation, void *base, Datatype *type)
{
    *conversion = (Conversion){representation, base, type, type->external_size};
    if (!representation->extent)
        return MPI_SUCCESS;
    Datatype *stored;
    const int error = representation_type(representation, type, &stored);
    if (error)
        return error;
    conversion->stored_size = stored->size;
    object_release(&stored->object);
    return MPI_SUCCESS;
}

int64_t conversion_step(const Conversion *conversion)
{
    return (int64_t)size_max(setting_io_buffer_bytes / conversion->stored_size, 1) * conversion->stored_size;
}

typedef struct {
    const Representation *representation;
    int64_t stored_left, native;
} Measure;

static int measure_elements(void *context, const Datatype *element, UNUSED int64_t displacement,
                            int64_t count)
{
    Measure *measure = context;
    int64_t extent;
    const int error = element_extent((void *)measure->representation, element, &extent);
    if (error)
        return error;
    const int64_t whole = (int64_t)size_min(count, measure->stored_left / extent);
    measure->native += whole * element->size;
    measure->stored_left = whole < count ? 0 : measure->stored_left - whole * extent;
    return MPI_SUCCESS;
}

int conversion_native_size(const Conversion *conversion, int64_t size, int64_t *native)
{
    *native = 0;
    if (size == 0)
        return MPI_SUCCESS;
    const Datatype *type = conversion->type;
    Measure measure = {conversion->representation, size % conversion->stored_size,
                       size / conversion->stored_size * type->size};
    const int error =
        measure.stored_left ? datatype_walk_elements(type, 0, type->size, measure_elements, &measure) : 0;
    *native = measure.native;
    return error;
}

static int copy_unconverted(const Conversion *conversion, bool writing, int64_t offset, int64_t size,
                            void *stored)
{
    const Datatype *type = conversion->type;
    if (conversion->stored_size != type->size)
        return error_new(MPI_ERR_CONVERSION, "'%s' has no %s function, yet gives %s %lld bytes for %lld",
                         conversion->representation->name, writing ? "write" : "read", datatype_label(type),
                         (long long)conversion->stored_size, (long long)type->size);
    const Buffer user = datatype_buffer(conversion->base, (offset + size - 1) / type->size + 1, type);
    if (writing)
        buffer_read(&user, offset, size, stored);
    else
        buffer_write(&user, offset, size, stored);
    return MPI_SUCCESS;
}

/* `offset` and `size` are packed bytes of the user's buffer. */
static int convert_by_user(const Conversion *conversion, bool writing, int64_t offset, int64_t size,
                           void *stored)
{
    const Representation *representation = conversion->representation;
    const Converter *converter = writing ? &representation->write : &representation->read;
    if (!converter->function && !converter->large_function)
        return copy_unconverted(conversion, writing, offset, size, stored);
    const int64_t position = datatype_elements_in(conversion->type, offset);
    const int64_t count = datatype_elements_in(conversion->type, size);
    if (converter->function && count > INT_MAX)
        return error_new(
            MPI_ERR_VALUE_TOO_LARGE,
            "the datatype has %lld elements, so '%s' has to be registered with MPI_Register_datarep_c",
            (long long)count, representation->name);
    MPI_Datatype type = datatype_handle(conversion->type);
    const int code = converter->function ? converter->function(conversion->base, type, (int)count, stored,
                                                               position, representation->state)
                                         : converter->large_function(conversion->base, type, count, stored,
                                                                     position, representation->state);
    if (code != MPI_SUCCESS)
        return error_new(MPI_ERR_CONVERSION, "the %s function of '%s' returned %d",
                         writing ? "write" : "read", representation->name, code);
    return MPI_SUCCESS;
}

static int convert(const Conversion *conversion, bool writing, int64_t offset, int64_t size, char *stored)
{
    const Datatype *type = conversion->type;
    for (int64_t done = 0, step; done < size; done += step) {
        step = (int64_t)size_min(conversion_step(conversion), size - done);
        const int64_t first = (offset + done) / conversion->stored_size * type->size;
        int64_t native;
        int error = conversion_native_size(conversion, step, &native);
        if (error || native == 0)
            return error;
        if (conversion->representation->extent)
            error = convert_by_user(conversion, writing, first, native, stored + done);
        else if (writing)
            datatype_pack_external(type, conversion->base, first, native, stored + done);
        else
            datatype_unpack_external(type, conversion->base, first, native, stored + done);
        if (error)
            return error;
    }
    return MPI_SUCCESS;
}

int conversion_encode(const Conversion *conversion, int64_t offset, int64_t size, void *stored)
{
    return convert(conversion, true, offset, size, stored);
}

int conversion_decode(const Conversion *conversion, int64_t offset, int64_t size, void *stored)
{
    return convert(conversion, false, offset, size, stored);
}

static int representation_register(const char *name, Converter read, Converter write,
                                   MPI_Datarep_extent_function *extent, void *state)
{
    const int error = runtime_check();
    if (error)
        return error;
    if (!name || !extent)
        return error_null(name ? "dtype_file_extent_fn" : "datarep");
    const size_t length = strlen(name);
    if (length == 0 || length >= MPI_MAX_DATAREP_STRING)
        return error_new(MPI_ERR_ARG, "datarep has %zu characters, and may have 1 to %d", length,
                         MPI_MAX_DATAREP_STRING - 1);
    Representation *made = memory_alloc(sizeof *made);
    if (!made)
        return error_no_memory();
    *made = (Representation){.extent = extent, .read = read, .write = write, .state = state};
    memcpy(made->name, name, length + 1);
    if (!search_own(name) && search_registered(name, made) == made)
        return MPI_SUCCESS;
    free(made);
    return error_new(MPI_ERR_DUP_DATAREP, "datarep is '%s', which exists already", name);
}

int PMPI_Register_datarep(const char *datarep, MPI_Datarep_conversion_function *read_conversion_fn,
                          MPI_Datarep_conversion_function *write_conversion_fn,
                          MPI_Datarep_extent_function *dtype_file_extent_fn, void *extra_state)
{
    const Converter read = {.function = read_conversion_fn}, write = {.function = write_conversion_fn};
    return file_raise(NULL, representation_register(datarep, read, write, dtype_file_extent_fn, extra_state),
                      __func__);
}
MPI_ALIAS(MPI_Register_datarep);

int PMPI_Register_datarep_c(const char *datarep, MPI_Datarep_conversion_function_c *read_conversion_fn,
                            MPI_Datarep_conversion_function_c *write_conversion_fn,
                            MPI_Datarep_extent_function *dtype_file_extent_fn, void *extra_state)
{
    const Converter read = {.large_function = read_conversion_fn},
                    write = {.large_function = write_conversion_fn};
    return file_raise(NULL, representation_register(datarep, read, write, dtype_file_extent_fn, extra_state),
                      __func__);
}
MPI_ALIAS(MPI_Register_datarep_c);
