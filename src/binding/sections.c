/* The datatypes of array sections. Freeing a datatype takes a lock that all threads share, so each thread
 * keeps those that it has used last. */
#include "src/binding/sections.h"

#include "endpoints/base/memory.h"
#include "src/datatype/datatype.h"

#include <pthread.h>

enum { KEPT_TYPES = 32 };

typedef struct {
    Datatype *made; /* NULL in an empty place */
    uint64_t last_use;
    SectionUse use; /* with a reference to its type, whose address therefore names no other */
    ArraySection section;
} Kept;

typedef struct {
    uint64_t uses;
    Kept kept[KEPT_TYPES];
} Cache;

static THREAD_LOCAL Cache *cache;
static pthread_key_t exit_key;

static void forget(Datatype *made, Datatype *type)
{
    if (made) {
        object_release(&made->object);
        object_release(&type->object);
    }
}

static void thread_exits(UNUSED void *value)
{
    for (int i = 0; i < KEPT_TYPES; i++)
        forget(cache->kept[i].made, cache->kept[i].use.type);
    free(cache);
    cache = NULL;
}

__attribute__((constructor)) static void create_exit_key(void)
{
    pthread_key_create(&exit_key, thread_exits);
}

static bool same_shape(const ArraySection *a, const ArraySection *b)
{
    if (a->run != b->run || a->rank != b->rank)
        return false;
    for (int64_t i = 0; i < a->rank; i++)
        if (a->dimensions[i].count != b->dimensions[i].count ||
            a->dimensions[i].stride != b->dimensions[i].stride)
            return false;
    return true;
}

static Datatype *recall(const ArraySection *section, SectionUse use)
{
    for (int i = 0; cache && i < KEPT_TYPES && cache->kept[i].made; i++) {
        Kept *kept = &cache->kept[i];
        if (kept->use.count == use.count && kept->use.type == use.type &&
            kept->use.partitions == use.partitions && same_shape(&kept->section, section)) {
            kept->last_use = ++cache->uses;
            return kept->made;
        }
    }
    return NULL;
}

/* Takes the type over, unless there is no memory. */
static bool keep(const ArraySection *section, SectionUse use, Datatype *made)
{
    if (!cache && (cache = memory_lines(sizeof *cache)))
        pthread_setspecific(exit_key, cache);
    if (!cache)
        return false;
    Kept *oldest = &cache->kept[0];
    for (int i = 1; i < KEPT_TYPES; i++)
        if (cache->kept[i].last_use < oldest->last_use)
            oldest = &cache->kept[i];
    const Kept replaced = *oldest;
    object_retain(&use.type->object);
    *oldest = (Kept){made, ++cache->uses, use, *section};
    forget(replaced.made, replaced.use.type);
    return true;
}

static bool moves_data(SectionUse use)
{
    int64_t total;
    return use.type && use.type->committed && use.type->size > 0 && use.count > 0 && use.partitions > 0 &&
           !__builtin_mul_overflow(use.partitions, use.count, &total) &&
           !datatype_check_count(use.type, total);
}

/* NULL if the call keeps its count and datatype. */
static NOINLINE Datatype *make(Sections *sections, const ArraySection *section, SectionUse use)
{
    PIN_UNTIL_RETURN(use.type);
    if (!moves_data(use))
        return NULL;
    Datatype *made = NULL;
    bool regular;
    sections->error = datatype_over_section(section, use, &made, &regular);
    if (made && (!regular || !keep(section, use, made)))
        sections->types[sections->type_count++] = made;
    return made;
}

void strand_section_describe(Sections *sections, const ArraySection *section, int partitions,
                             MPI_Count *count, MPI_Datatype *datatype)
{
    if (sections->error)
        return;
    const SectionUse use = {partitions, *count, object_from(*datatype, OBJECT_DATATYPE)};
    Datatype *made = recall(section, use);
    if (!made && !(made = make(sections, section, use)))
        return;
    *count = 1;
    *datatype = datatype_handle(made);
}

int64_t strand_datatype_reach(MPI_Datatype datatype)
{
    const Datatype *type = object_from(datatype, OBJECT_DATATYPE);
    return type ? type->true_lb + type->true_extent : 0;
}

void strand_sections_end(Sections *sections, MPI_Request request)
{
    for (int i = 0; i < sections->type_count; i++)
        object_release(&sections->types[i]->object);
    if (sections->staging)
        staging_end(sections->staging, request);
}
