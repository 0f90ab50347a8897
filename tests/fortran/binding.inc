! Lets one source be built for both modules. A scope starts with BINDING, after its other USE statements.
#if defined(WITH_f08)
#define BINDING use mpi_f08; implicit none
#define HANDLE(kind) type(kind)
#define INTEGER_OF(handle) handle%MPI_VAL
#define STATUS(name) type(MPI_Status) :: name
#define STATUSES(name, count) type(MPI_Status) :: name(count)
#define TAG_OF(status) status%MPI_TAG
#define FIELD_AT(statuses, i, field) statuses(i)%field
#else
#define BINDING use mpi; implicit none
#define HANDLE(kind) integer
#define INTEGER_OF(handle) handle
#define STATUS(name) integer :: name(MPI_STATUS_SIZE)
#define STATUSES(name, count) integer :: name(MPI_STATUS_SIZE, count)
#define TAG_OF(status) status(MPI_TAG)
#define FIELD_AT(statuses, i, field) statuses(field, i)
#endif
