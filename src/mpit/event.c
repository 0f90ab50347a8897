/* The kinds of event, their one source, and the event that a callback is looking at. Any thread may enter. */
#include "src/mpit/instance.h"

#include "endpoints/base/clock.h"
#include "src/core/settings.h"
#include "src/mpit/mpit.h"

#include <string.h>

enum { SOURCE_COUNT = 1 };

static const struct {
    const char *name, *elements, *help;
} events[] = {
#define EVENT(id, name, elements, help) {"strand_" name, elements, help},
#include "src/core/events.def"
};

THREAD_LOCAL EventInstance *current_event;

static const char *name_of(int index)
{
    return events[index].name;
}

static int check_instance(const EventInstance *instance, const void *result)
{
    if (!mpit_ready())
        return MPI_T_ERR_NOT_INITIALIZED;
    if (!instance || instance != current_event)
        return MPI_T_ERR_INVALID_HANDLE;
    return result ? MPI_SUCCESS : MPI_T_ERR_INVALID;
}

int PMPI_T_source_get_num(int *num_sources)
{
    return mpit_return_number(SOURCE_COUNT, num_sources);
}
MPI_ALIAS(MPI_T_source_get_num);

int PMPI_T_source_get_info(int source_index, char *name, int *name_len, char *desc, int *desc_len,
                           MPI_T_source_order *ordering, MPI_Count *ticks_per_second, MPI_Count *max_ticks,
                           MPI_Info *info)
{
    const int error = mpit_check_index(source_index, SOURCE_COUNT);
    if (error)
        return error;
    mpit_return_text("strand_threads", name, name_len);
    mpit_return_text("The threads of this process, on the monotonic clock.", desc, desc_len);
    if (ordering)
        *ordering = MPI_T_SOURCE_UNORDERED;
    if (ticks_per_second)
        *ticks_per_second = 1000000000;
    if (max_ticks)
        *max_ticks = INT64_MAX;
    return mpit_return_info(info);
}
MPI_ALIAS(MPI_T_source_get_info);

int PMPI_T_source_get_timestamp(int source_index, MPI_Count *timestamp)
{
    const int error = mpit_check_index(source_index, SOURCE_COUNT);
    if (error || !timestamp)
        return error ? error : MPI_T_ERR_INVALID;
    *timestamp = (MPI_Count)clock_nanoseconds();
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_T_source_get_timestamp);

int PMPI_T_event_get_num(int *num_events)
{
    return mpit_return_number(EVENT_COUNT, num_events);
}
MPI_ALIAS(MPI_T_event_get_num);

int PMPI_T_event_get_index(const char *name, int *event_index)
{
    return mpit_find_name(name, name_of, EVENT_COUNT, event_index);
}
MPI_ALIAS(MPI_T_event_get_index);

int PMPI_T_event_get_info(int event_index, char *name, int *name_len, int *verbosity,
                          MPI_Datatype array_of_datatypes[], MPI_Aint array_of_displacements[],
                          int *num_elements, MPI_T_enum *enumtype, MPI_Info *info, char *desc, int *desc_len,
                          int *bind)
{
    const int error = mpit_check_index(event_index, EVENT_COUNT);
    if (error)
        return error;
    const int count = choices_count(events[event_index].elements);
    for (int i = 0; num_elements && i < *num_elements && i < count; i++) {
        if (array_of_datatypes)
            array_of_datatypes[i] = MPI_COUNT;
        if (array_of_displacements)
            array_of_displacements[i] = i * (MPI_Aint)sizeof(MPI_Count);
    }
    mpit_answer(num_elements, count);
    mpit_return_text(events[event_index].name, name, name_len);
    mpit_return_text(events[event_index].help, desc, desc_len);
    mpit_answer(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    mpit_answer(bind, MPI_T_BIND_NO_OBJECT);
    if (enumtype)
        *enumtype = mpit_enum(events[event_index].name, events[event_index].elements);
    return enumtype && !*enumtype ? MPI_T_ERR_MEMORY : mpit_return_info(info);
}
MPI_ALIAS(MPI_T_event_get_info);

int PMPI_T_event_read(MPI_T_event_instance event_instance, int element_index, void *buffer)
{
    int error = check_instance(event_instance, buffer);
    if (!error)
        error = mpit_check_index(element_index, choices_count(events[event_instance->kind].elements));
    if (!error)
        memcpy(buffer, &event_instance->data.elements[element_index], sizeof(MPI_Count));
    return error;
}
MPI_ALIAS(MPI_T_event_read);

int PMPI_T_event_copy(MPI_T_event_instance event_instance, void *buffer)
{
    const int error = check_instance(event_instance, buffer);
    if (!error)
        memcpy(buffer, event_instance->data.elements,
               (size_t)choices_count(events[event_instance->kind].elements) * sizeof(MPI_Count));
    return error;
}
MPI_ALIAS(MPI_T_event_copy);

int PMPI_T_event_get_timestamp(MPI_T_event_instance event_instance, MPI_Count *event_timestamp)
{
    const int error = check_instance(event_instance, event_timestamp);
    if (!error)
        *event_timestamp = event_instance->timestamp;
    return error;
}
MPI_ALIAS(MPI_T_event_get_timestamp);

int PMPI_T_event_get_source(MPI_T_event_instance event_instance, int *source_index)
{
    const int error = check_instance(event_instance, source_index);
    return error ? error : mpit_return_number(0, source_index);
}
MPI_ALIAS(MPI_T_event_get_source);
