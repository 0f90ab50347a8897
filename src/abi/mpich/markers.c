/* Structures with MPI_LB and MPI_UB, which MPI 3.0 removed and MPICH keeps. To Strand the markers are empty
 * types, so a structure that has any is resized to the bounds that they give. Any thread may enter. */
#include "src/core/unpublished.h"
#include "translation.h"

typedef struct {
    bool has_lower, has_upper;
    MPI_Aint lower, upper;
} Markers;

static void markers_note(Markers *markers, int datatype, MPI_Count length, MPI_Aint place)
{
    MPI_Datatype type = length ? Datatype_in(datatype) : MPI_DATATYPE_NULL;
    if (type == MPI_LB && (!markers->has_lower || place < markers->lower)) {
        markers->has_lower = true;
        markers->lower = place;
    } else if (type == MPI_UB && (!markers->has_upper || place > markers->upper)) {
        markers->has_upper = true;
        markers->upper = place;
    }
}

/* A bound with no marker is that of the data, and with no data either, the other bound. */
static int markers_apply(const Markers *markers, int *newtype)
{
    if (!markers->has_lower && !markers->has_upper)
        return MPI_SUCCESS;
    int plain = *newtype;
    MPI_Count size;
    MPI_Aint start, extent;
    translated_Type_size_c(plain, &size);
    translated_Type_get_extent(plain, &start, &extent);
    if (size == 0 && extent == 0)
        start = markers->has_lower ? markers->lower : markers->upper;
    const MPI_Aint lower = markers->has_lower ? markers->lower : start;
    const MPI_Aint upper = markers->has_upper ? markers->upper : start + extent;
    *newtype = Datatype_out(MPI_DATATYPE_NULL);
    const int error =
        __builtin_sub_overflow(upper, lower, &extent)
            ? refuse(MPI_ERR_COUNT, "MPI_LB and MPI_UB are too far apart", "PMPI_Type_create_struct")
            : translated_Type_create_resized(plain, lower, extent, newtype);
    translated_Type_free(&plain);
    return error;
}

int mpich_Type_create_struct(int count, const int lengths[], const MPI_Aint places[], const int types[],
                             int *newtype)
{
    int made = 0;
    const int error = translated_Type_create_struct(count, lengths, places, types, newtype ? &made : NULL);
    if (!made)
        return error;
    Markers markers = {0};
    for (int i = 0; i < count; i++)
        markers_note(&markers, types[i], lengths[i], places[i]);
    *newtype = made;
    return markers_apply(&markers, newtype);
}

int mpich_Type_create_struct_c(MPI_Count count, const MPI_Count lengths[], const MPI_Count places[],
                               const int types[], int *newtype)
{
    int made = 0;
    const int error = translated_Type_create_struct_c(count, lengths, places, types, newtype ? &made : NULL);
    if (!made)
        return error;
    Markers markers = {0};
    for (MPI_Count i = 0; i < count; i++)
        markers_note(&markers, types[i], lengths[i], places[i]);
    *newtype = made;
    return markers_apply(&markers, newtype);
}
