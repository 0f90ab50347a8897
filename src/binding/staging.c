/* Contiguous copies of array sections. They are filled when an operation starts. When it ends, only the bytes
 * that it has changed go back, since the program or another operation may have used the others meanwhile.
 *
 * A request gets a type of its own, which does this round the functions of the type that it had. Only the
 * thread that holds the request enters. */
#include "endpoints/base/memory.h"
#include "src/binding/sections.h"
#include "src/core/request.h"

#include <string.h>

typedef struct {
    ArraySection section;
    char *data;
    char *before; /* the data as the operation found it; NULL if it only reads */
} Copy;

typedef struct Staging {
    RequestType type;
    const RequestType *inner;
    bool filled;
    int count;
    Copy copies[SECTIONS_PER_CALL];
} Staging;

static ALWAYS_INLINE void move_runs(const Copy *copy, size_t run, bool back)
{
    const ArraySection *section = &copy->section;
    const SectionDimension along = section->dimensions[0];
    const size_t size = (size_t)section_size(section, section->rank);
    for (size_t at = 0; at < size;) {
        char *place = section->base + section_displacement(section, (int64_t)at);
        for (int64_t i = 0; i < along.count; i++, place += along.stride, at += run) {
            if (!back)
                memcpy(copy->data + at, place, run);
            else if (memcmp(copy->data + at, copy->before + at, run) != 0)
                for (size_t j = 0; j < run; j++)
                    if (copy->data[at + j] != copy->before[at + j])
                        place[j] = copy->data[at + j];
        }
    }
}

static ALWAYS_INLINE void move(const Copy *copy, bool back)
{
    if (copy->section.run == sizeof(float))
        move_runs(copy, sizeof(float), back);
    else if (copy->section.run == sizeof(double))
        move_runs(copy, sizeof(double), back);
    else
        move_runs(copy, (size_t)copy->section.run, back);
}

static void fill(const Copy *copy)
{
    move(copy, false);
    if (copy->before)
        memcpy(copy->before, copy->data, (size_t)section_size(&copy->section, copy->section.rank));
}

static void write_back(Staging *staging)
{
    for (int i = 0; staging->filled && i < staging->count; i++)
        if (staging->copies[i].before)
            move(&staging->copies[i], true);
    staging->filled = false;
}

static void finish(Staging *staging)
{
    write_back(staging);
    for (int i = 0; i < staging->count; i++)
        free(staging->copies[i].data);
    free(staging);
}

void *strand_section_stage(Sections *sections, const ArraySection *section, bool written)
{
    if (sections->error)
        return NULL;
    if (!sections->staging)
        sections->staging = memory_zeroed(1, sizeof(Staging));
    Staging *staging = sections->staging;
    const size_t size = (size_t)section_size(section, section->rank);
    char *data = staging ? memory_alloc(written ? 2 * size : size) : NULL;
    if (!data) {
        sections->error = error_new(MPI_ERR_NO_MEM, "out of memory for an array section of %zu bytes", size);
        return NULL;
    }
    Copy *copy = &staging->copies[staging->count++];
    *copy = (Copy){*section, data, written ? data + size : NULL};
    fill(copy);
    staging->filled = true;
    return data;
}

static Staging *staging_of(const Request *request)
{
    return CONTAINER_OF(request->type, Staging, type);
}

static int staged_start(Request *request)
{
    Staging *staging = staging_of(request);
    for (int i = 0; i < staging->count; i++)
        fill(&staging->copies[i]);
    staging->filled = true;
    return staging->inner->start(request);
}

static int staged_query(Request *request, MPI_Status *status)
{
    Staging *staging = staging_of(request);
    const int error = staging->inner->query ? staging->inner->query(request, status) : MPI_SUCCESS;
    write_back(staging);
    return error;
}

static int staged_release(Request *request)
{
    Staging *staging = staging_of(request);
    request->type = staging->inner;
    const int error = request->type->release ? request->type->release(request) : MPI_SUCCESS;
    finish(staging);
    return error;
}

void staging_end(Staging *staging, MPI_Request handle)
{
    Request *request = object_from(handle, OBJECT_REQUEST);
    if (!request || request == &completed_request) {
        finish(staging);
        return;
    }
    staging->inner = request->type;
    staging->type = *request->type;
    staging->type.start = staging->inner->start ? staged_start : NULL;
    staging->type.query = staged_query;
    staging->type.release = staged_release;
    request->type = &staging->type;
}
