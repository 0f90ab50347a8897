/* Crowds of MPI's objects, and of what hangs on them. */
#include "perf/costs/costs.h"

#include <stdio.h>

static void add_communicator(Member *member)
{
    MPI_Comm_dup(main_comm, &member->comm);
}

static void add_used_communicator(Member *member)
{
    add_communicator(member);
    MPI_Sendrecv_replace(&member->value, 1, MPI_INT, peer, 0, peer, 0, member->comm, MPI_STATUS_IGNORE);
    MPI_Barrier(member->comm);
}

static void add_own_communicator(Member *member)
{
    MPI_Comm_dup(MPI_COMM_SELF, &member->comm);
}

static void free_communicator(Member *member)
{
    MPI_Comm_free(&member->comm);
}

static void duplicate(void)
{
    Member member;
    add_used_communicator(&member);
    free_communicator(&member);
}

static const Operation on_communicators[] = {{"dup", duplicate}, {0}};

static void add_group(Member *member)
{
    MPI_Group all;
    MPI_Comm_group(main_comm, &all);
    MPI_Group_incl(all, 1, &own_rank, &member->group);
    MPI_Group_free(&all);
}

static void free_group(Member *member)
{
    MPI_Group_free(&member->group);
}

static void add_datatype(Member *member)
{
    MPI_Type_vector(2, 1, 2 + member->index, MPI_INT, &member->type);
    MPI_Type_commit(&member->type);
}

static void free_datatype(Member *member)
{
    MPI_Type_free(&member->type);
}

/* The datatype is freed, and lives on for its request. */
static void add_datatype_in_use(Member *member)
{
    MPI_Type_contiguous(1, MPI_INT, &member->type);
    MPI_Type_commit(&member->type);
    MPI_Irecv(&member->value, 1, member->type, peer, TAG_CROWD + member->index, main_comm, &member->request);
    MPI_Type_free(&member->type);
}

static void add_communicator_in_use(Member *member)
{
    add_own_communicator(member);
    MPI_Irecv(&member->value, 1, MPI_INT, 0, TAG_CROWD, member->comm, &member->request);
    MPI_Comm_free(&member->comm);
}

static void end_use(Member *member)
{
    MPI_Cancel(&member->request);
    MPI_Wait(&member->request, MPI_STATUS_IGNORE);
}

static void add_integer_handle(Member *member)
{
    add_datatype(member);
    member->value = MPI_Type_toint(member->type);
}

static void free_integer_handle(Member *member)
{
    MPI_Datatype type = MPI_Type_fromint(member->value);
    MPI_Type_free(&type);
}

static void convert_handle(void)
{
    Member member = {0};
    add_integer_handle(&member);
    free_integer_handle(&member);
}

static const Operation on_handles[] = {{"convert", convert_handle}, {0}};

static void keep_second(void *first, void *second, int *count, MPI_Datatype *type)
{
    (void)first, (void)second, (void)count, (void)type;
}

static void add_op(Member *member)
{
    MPI_Op_create(keep_second, 0, &member->op);
}

static void free_op(Member *member)
{
    MPI_Op_free(&member->op);
}

static void stop_at_error(MPI_Comm *comm, int *code, ...)
{
    MPI_Abort(*comm, *code);
}

static void add_handler(Member *member)
{
    MPI_Comm_create_errhandler(stop_at_error, &member->handler);
}

static void free_handler(Member *member)
{
    MPI_Errhandler_free(&member->handler);
}

static void add_keyval(Member *member)
{
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &member->number, NULL);
}

static void free_keyval(Member *member)
{
    MPI_Comm_free_keyval(&member->number);
}

static void add_attribute(Member *member)
{
    add_keyval(member);
    MPI_Comm_set_attr(main_comm, member->number, member);
}

static void delete_attribute(Member *member)
{
    MPI_Comm_delete_attr(main_comm, member->number);
    free_keyval(member);
}

static void use_attribute(void)
{
    Member member;
    void *value;
    int found;
    add_attribute(&member);
    MPI_Comm_get_attr(main_comm, member.number, &value, &found);
    MPI_Comm_get_attr(main_comm, MPI_TAG_UB, &value, &found);
    delete_attribute(&member);
}

static const Operation on_attributes[] = {{"set-get-delete", use_attribute}, {0}};

static void add_info(Member *member)
{
    MPI_Info_create(&member->info);
}

static void free_info(Member *member)
{
    MPI_Info_free(&member->info);
}

static MPI_Info crowded_info;

static void make_crowded_info(int count)
{
    (void)count;
    MPI_Info_create(&crowded_info);
}

static void free_crowded_info(void)
{
    MPI_Info_free(&crowded_info);
}

static const char *key_of(const Member *member)
{
    static char key[MPI_MAX_INFO_KEY];
    snprintf(key, sizeof key, "key%d", member->index);
    return key;
}

static void add_key(Member *member)
{
    MPI_Info_set(crowded_info, key_of(member), "value");
}

static void delete_key(Member *member)
{
    MPI_Info_delete(crowded_info, key_of(member));
}

static void use_key(void)
{
    char value[8];
    int length = sizeof value, found;
    MPI_Info_set(crowded_info, "other", "value");
    MPI_Info_get_string(crowded_info, "other", &length, value, &found);
    MPI_Info_delete(crowded_info, "other");
}

static void middle_key(void)
{
    char key[MPI_MAX_INFO_KEY];
    int count;
    MPI_Info_get_nkeys(crowded_info, &count);
    MPI_Info_get_nthkey(crowded_info, count / 2, key);
}

static const Operation on_keys[] = {{"set-get-delete", use_key}, {"nthkey", middle_key}, {0}};

static void add_error(Member *member)
{
    MPI_Add_error_class(&member->number);
    MPI_Add_error_code(member->number, &member->value);
    MPI_Add_error_string(member->value, "an error of the program's");
}

static void remove_error(Member *member)
{
    MPI_Remove_error_string(member->value);
    MPI_Remove_error_code(member->value);
    MPI_Remove_error_class(member->number);
}

static void use_error(void)
{
    Member member;
    char text[MPI_MAX_ERROR_STRING];
    int length;
    add_error(&member);
    MPI_Error_string(member.value, text, &length);
    remove_error(&member);
}

static const Operation on_errors[] = {{"add-string-remove", use_error}, {0}};

static void add_session(Member *member)
{
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &member->session);
}

static void end_session(Member *member)
{
    MPI_Session_finalize(&member->session);
}

const Crowd object_crowds[] = {
    {"communicators", 100, add_used_communicator, free_communicator, .operations = on_communicators},
    {"own-communicators", 2000, add_own_communicator, free_communicator, .operations = on_communicators},
    {"freed-communicators-in-use", 1000, add_communicator_in_use, .remove = end_use},
    {"groups", 5000, add_group, .remove = free_group},
    {"datatypes", 5000, add_datatype, .remove = free_datatype},
    {"freed-datatypes-in-use", 2000, add_datatype_in_use, .remove = end_use},
    {"integer-handles", 5000, add_integer_handle, free_integer_handle, .operations = on_handles},
    {"ops", 5000, add_op, .remove = free_op},
    {"error-handlers", 5000, add_handler, .remove = free_handler},
    {"keyvals", 2000, add_keyval, free_keyval, .operations = on_attributes},
    {"attributes", 1000, add_attribute, delete_attribute, .operations = on_attributes},
    {"infos", 5000, add_info, .remove = free_info},
    {"info-keys", 1000, add_key, delete_key, on_keys, make_crowded_info, .tear_down = free_crowded_info},
    {"error-codes", 1000, add_error, remove_error, .operations = on_errors},
    {"sessions", 300, add_session, .remove = end_session},
    {0}};
