/* Categories: a root, and under it the settings, the counters and the events. Any thread may enter. */
#include "endpoints/endpoints.h"
#include "src/core/event.h"
#include "src/core/settings.h"
#include "src/mpit/mpit.h"

/* Each category holds all that there is of one kind: the root the other categories. */
typedef enum { ROOT, CONTROL, PERFORMANCE, EVENTS, CATEGORY_COUNT } Category;

static const struct {
    const char *name, *help;
} categories[] = {[ROOT] = {"strand", "All that Strand shows to tools."},
                  [CONTROL] = {"strand_settings", "The settings, which may be written until MPI starts."},
                  [PERFORMANCE] = {"strand_endpoints", "Traffic and contention on each endpoint."},
                  [EVENTS] = {"strand_events", "What happens off the fast paths."}};

static const char *name_of(int index)
{
    return categories[index].name;
}

/* How many members of the kind that `holder` holds are in the category. */
static int count_members(int category, Category holder)
{
    const int counts[] = {[ROOT] = CATEGORY_COUNT - 1,
                          [CONTROL] = setting_count,
                          [PERFORMANCE] = COUNTER_COUNT,
                          [EVENTS] = EVENT_COUNT};
    return category == (int)holder ? counts[holder] : 0;
}

static int list_members(int category, Category holder, int length, int *indices)
{
    const int error = mpit_check_index(category, CATEGORY_COUNT);
    if (error || length < 0 || (length > 0 && !indices))
        return error ? error : MPI_T_ERR_INVALID;
    for (int i = 0; i < length && i < count_members(category, holder); i++)
        indices[i] = i + (holder == ROOT);
    return MPI_SUCCESS;
}

int PMPI_T_category_get_num(int *num_cat)
{
    return mpit_return_number(CATEGORY_COUNT, num_cat);
}
MPI_ALIAS(MPI_T_category_get_num);

/* Nothing is added while the program runs. */
int PMPI_T_category_changed(int *update_number)
{
    return mpit_return_number(0, update_number);
}
MPI_ALIAS(MPI_T_category_changed);

int PMPI_T_category_get_index(const char *name, int *cat_index)
{
    return mpit_find_name(name, name_of, CATEGORY_COUNT, cat_index);
}
MPI_ALIAS(MPI_T_category_get_index);

int PMPI_T_category_get_info(int cat_index, char *name, int *name_len, char *desc, int *desc_len,
                             int *num_cvars, int *num_pvars, int *num_categories)
{
    const int error = mpit_check_index(cat_index, CATEGORY_COUNT);
    if (error)
        return error;
    mpit_return_text(categories[cat_index].name, name, name_len);
    mpit_return_text(categories[cat_index].help, desc, desc_len);
    mpit_answer(num_cvars, count_members(cat_index, CONTROL));
    mpit_answer(num_pvars, count_members(cat_index, PERFORMANCE));
    mpit_answer(num_categories, count_members(cat_index, ROOT));
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_T_category_get_info);

int PMPI_T_category_get_num_events(int cat_index, int *num_events)
{
    const int error = mpit_check_index(cat_index, CATEGORY_COUNT);
    return error ? error : mpit_return_number(count_members(cat_index, EVENTS), num_events);
}
MPI_ALIAS(MPI_T_category_get_num_events);

int PMPI_T_category_get_categories(int cat_index, int len, int indices[])
{
    return list_members(cat_index, ROOT, len, indices);
}
MPI_ALIAS(MPI_T_category_get_categories);

int PMPI_T_category_get_cvars(int cat_index, int len, int indices[])
{
    return list_members(cat_index, CONTROL, len, indices);
}
MPI_ALIAS(MPI_T_category_get_cvars);

int PMPI_T_category_get_pvars(int cat_index, int len, int indices[])
{
    return list_members(cat_index, PERFORMANCE, len, indices);
}
MPI_ALIAS(MPI_T_category_get_pvars);

int PMPI_T_category_get_events(int cat_index, int len, int indices[])
{
    return list_members(cat_index, EVENTS, len, indices);
}
MPI_ALIAS(MPI_T_category_get_events);
