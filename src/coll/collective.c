/* Addressing, copying and combining the data of a collective. Any thread may enter. */
#include "src/coll/collective.h"

Buffer blocks_displaced_at(const Blocks *blocks, int i)
{
    const int64_t count = blocks_count(blocks, i);
    if (!count)
        return (Buffer){0};
    const int64_t displacement = numbers_at(blocks->displacements, i);
    if (blocks->shape == BLOCKS_TYPED)
        return datatype_buffer(address_plus(blocks->base, displacement), count,
                               object_from(blocks->types[i], OBJECT_DATATYPE));
    return datatype_buffer(address_plus(blocks->base, displacement * blocks->type->extent), count,
                           blocks->type);
}

void reduction_copy(const Reduction *reduction, void *to, const void *from, int64_t count)
{
    if (to == from)
        return;
    const Buffer target = datatype_buffer(to, count, reduction->type);
    const Buffer source = datatype_buffer(from, count, reduction->type);
    if (target.layout)
        datatype_copy(&target, &source, source.size);
    else
        bytes_copy(target.base, source.base, source.size);
}

void reduction_combine(const Reduction *reduction, const void *a, const void *b, void *out, int64_t count)
{
    if (!count)
        return;
    if (reduction->op->code != OP_USER) {
        op_combine(reduction->op, a, b, out, count, reduction->type);
    } else if (out == a) {
        op_apply(reduction->op, a, (void *)b, count, reduction->type);
        reduction_copy(reduction, out, b, count);
    } else {
        reduction_copy(reduction, out, b, count);
        op_apply(reduction->op, a, out, count, reduction->type);
    }
}

int collective_size_error(size_t sent, size_t room)
{
    if (sent > room)
        return error_new(MPI_ERR_TRUNCATE, "%zu bytes were sent, but the receive buffer has room for %zu",
                         sent, room);
    return error_new(MPI_ERR_TRUNCATE,
                     "%zu bytes were sent where %zu were expected: the ranks' counts or datatypes disagree",
                     sent, room);
}

int collective_disagreement(void)
{
    return error_new(MPI_ERR_TRUNCATE,
                     "the ranks' counts or datatypes disagree, so a receive buffer does not "
                     "have the size of what was sent");
}
