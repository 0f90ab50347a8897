/* Recipes: a constructor's arguments, checked and kept, and given back by MPI_Type_get_envelope and
 * MPI_Type_get_contents. A recipe does not change, so any thread may read it. */
#include "endpoints/base/memory.h"
#include "src/datatype/internal.h"

#include <stdio.h>

/* More than this cannot be in memory, and keeps the sums below from overflowing. */
static const int64_t ENTRIES_MAX = (int64_t)1 << 48;

static int arguments_check(const Argument *arguments, int count, int64_t *total)
{
    for (int i = 0; i < count; i++) {
        const Argument *argument = &arguments[i];
        if (argument->count < 0)
            return error_new(MPI_ERR_COUNT, "the length of %s (count or ndims) is %lld, which is negative",
                             argument->name, (long long)argument->count);
        if (argument->count > ENTRIES_MAX)
            return error_new(MPI_ERR_COUNT, "the length of %s is %lld, which no array can have",
                             argument->name, (long long)argument->count);
        if (argument->count && !argument->values)
            return error_null(argument->name);
        *total += argument->count;
    }
    return MPI_SUCCESS;
}

static void argument_widen(const Argument *argument, int64_t *values)
{
    if (argument->kind == FIELD_INT)
        for (int64_t i = 0; i < argument->count; i++)
            values[i] = ((const int *)argument->values)[i];
    else if (argument->count)
        memcpy(values, argument->values, (size_t)argument->count * sizeof *values);
}

static int recipe_add_type(Recipe *recipe, MPI_Datatype handle)
{
    Datatype *type = object_from(handle, OBJECT_DATATYPE);
    if (!type) {
        char name[48] = "oldtype";
        if (recipe->combiner == MPI_COMBINER_STRUCT)
            snprintf(name, sizeof name, "array_of_types[%lld]", (long long)recipe->type_count);
        return datatype_check(handle, name, &type);
    }
    if (!type->predefined)
        object_retain(&type->object);
    recipe->types[recipe->type_count++] = type;
    return MPI_SUCCESS;
}

int recipe_new(int combiner, const Argument *arguments, int argument_count, const MPI_Datatype *types,
               int64_t type_count, Recipe **result)
{
    *result = NULL;
    int64_t total = 0;
    int error = arguments_check(arguments, argument_count, &total);
    if (error)
        return error;
    if (type_count && !types)
        return error_null("array_of_types");
    Recipe *recipe = memory_alloc(sizeof *recipe + (size_t)total * sizeof(int64_t) +
                                  (size_t)type_count * sizeof(Datatype *));
    if (!recipe)
        return error_no_memory();

    int64_t *values = (int64_t *)(recipe + 1);
    *recipe =
        (Recipe){.combiner = combiner, .field_count = argument_count, .types = (Datatype **)(values + total)};
    for (int i = 0; i < argument_count; values += arguments[i++].count) {
        argument_widen(&arguments[i], values);
        recipe->fields[i] = (Field){arguments[i].kind, arguments[i].count, values};
    }
    for (int64_t i = 0; i < type_count && !error; i++)
        error = recipe_add_type(recipe, types[i]);
    if (error)
        recipe_free(recipe);
    else
        *result = recipe;
    return error;
}

void recipe_free(Recipe *recipe)
{
    for (int64_t i = 0; recipe && i < recipe->type_count; i++)
        if (!recipe->types[i]->predefined)
            object_release(&recipe->types[i]->object);
    free(recipe);
}

typedef struct {
    const Recipe *recipe; /* NULL for a named type */
    int64_t lengths[FIELD_KINDS], types;
} Envelope;

/* `large` says that the call has an array for large counts. */
static int envelope_find(MPI_Datatype handle, bool large, Envelope *envelope)
{
    Datatype *type;
    const int error = datatype_check(handle, "datatype", &type);
    if (error)
        return error;
    const Recipe *recipe = type->recipe;
    *envelope = (Envelope){.recipe = recipe, .types = recipe ? recipe->type_count : 0};
    for (int i = 0; recipe && i < recipe->field_count; i++)
        envelope->lengths[recipe->fields[i].kind] += recipe->fields[i].count;
    if (!large && (envelope->lengths[FIELD_COUNT] || envelope->lengths[FIELD_INT] > INT32_MAX))
        return error_new(MPI_ERR_TYPE,
                         "datatype was made with large counts, so it needs this call's _c form");
    return MPI_SUCCESS;
}

static int envelope_combiner(const Envelope *envelope)
{
    return envelope->recipe ? envelope->recipe->combiner : MPI_COMBINER_NAMED;
}

int PMPI_Type_get_envelope(MPI_Datatype datatype, int *num_integers, int *num_addresses, int *num_datatypes,
                           int *combiner)
{
    Envelope envelope;
    int error = envelope_find(datatype, false, &envelope);
    if (!error && !(num_integers && num_addresses && num_datatypes && combiner))
        error = error_null("num_integers, num_addresses, num_datatypes or combiner");
    if (error)
        return error_raise(error, __func__);
    *num_integers = (int)envelope.lengths[FIELD_INT];
    *num_addresses = (int)envelope.lengths[FIELD_AINT];
    *num_datatypes = (int)envelope.types;
    *combiner = envelope_combiner(&envelope);
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Type_get_envelope);

int PMPI_Type_get_envelope_c(MPI_Datatype datatype, MPI_Count *num_integers, MPI_Count *num_addresses,
                             MPI_Count *num_large_counts, MPI_Count *num_datatypes, int *combiner)
{
    Envelope envelope;
    int error = envelope_find(datatype, true, &envelope);
    if (!error && !(num_integers && num_addresses && num_large_counts && num_datatypes && combiner))
        error = error_null("num_integers, num_addresses, num_large_counts, num_datatypes or combiner");
    if (error)
        return error_raise(error, __func__);
    *num_integers = envelope.lengths[FIELD_INT];
    *num_addresses = envelope.lengths[FIELD_AINT];
    *num_large_counts = envelope.lengths[FIELD_COUNT];
    *num_datatypes = envelope.types;
    *combiner = envelope_combiner(&envelope);
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Type_get_envelope_c);

static int room_check(const char *name, int64_t room, const void *array, int64_t needed)
{
    if (room < needed)
        return error_new(MPI_ERR_ARG, "max_%s is %lld, but the datatype has %lld", name, (long long)room,
                         (long long)needed);
    return needed && !array ? error_new(MPI_ERR_ARG, "array_of_%s is NULL", name) : MPI_SUCCESS;
}

static int contents_get(MPI_Datatype handle, bool large, const int64_t room[FIELD_KINDS], int64_t type_room,
                        void *const arrays[FIELD_KINDS], MPI_Datatype *types)
{
    static const char *const names[FIELD_KINDS] = {"integers", "addresses", "large_counts"};
    Envelope envelope;
    int error = envelope_find(handle, large, &envelope);
    if (!error && !envelope.recipe)
        error = error_new(MPI_ERR_TYPE, "datatype is a named predefined type, which has no contents");
    for (int kind = 0; kind < FIELD_KINDS && !error; kind++)
        error = room_check(names[kind], room[kind], arrays[kind], envelope.lengths[kind]);
    if (!error)
        error = room_check("datatypes", type_room, types, envelope.types);
    if (error)
        return error;

    const Recipe *recipe = envelope.recipe;
    int64_t filled[FIELD_KINDS] = {0};
    for (const Field *field = recipe->fields; field < recipe->fields + recipe->field_count; field++)
        for (int64_t i = 0; i < field->count; i++) {
            const int64_t at = filled[field->kind]++;
            if (field->kind == FIELD_INT)
                ((int *)arrays[FIELD_INT])[at] = (int)field->values[i];
            else
                ((int64_t *)arrays[field->kind])[at] = field->values[i];
        }
    for (int64_t i = 0; i < recipe->type_count; i++)
        types[i] = datatype_share(recipe->types[i]);
    return MPI_SUCCESS;
}

int PMPI_Type_get_contents(MPI_Datatype datatype, int max_integers, int max_addresses, int max_datatypes,
                           int array_of_integers[], MPI_Aint array_of_addresses[],
                           MPI_Datatype array_of_datatypes[])
{
    const int64_t room[] = {max_integers, max_addresses, 0};
    void *const arrays[] = {array_of_integers, array_of_addresses, NULL};
    return error_raise(contents_get(datatype, false, room, max_datatypes, arrays, array_of_datatypes),
                       __func__);
}
MPI_ALIAS(MPI_Type_get_contents);

int PMPI_Type_get_contents_c(MPI_Datatype datatype, MPI_Count max_integers, MPI_Count max_addresses,
                             MPI_Count max_large_counts, MPI_Count max_datatypes, int array_of_integers[],
                             MPI_Aint array_of_addresses[], MPI_Count array_of_large_counts[],
                             MPI_Datatype array_of_datatypes[])
{
    const int64_t room[] = {max_integers, max_addresses, max_large_counts};
    void *const arrays[] = {array_of_integers, array_of_addresses, array_of_large_counts};
    return error_raise(contents_get(datatype, true, room, max_datatypes, arrays, array_of_datatypes),
                       __func__);
}
MPI_ALIAS(MPI_Type_get_contents_c);
