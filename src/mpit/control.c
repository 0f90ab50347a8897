/* Control variables: one for each setting. A handle is the address of the setting's row. Any thread may
 * enter. */
#include "src/core/settings.h"
#include "src/mpit/mpit.h"

#include <limits.h>
#include <stdio.h>

static MPI_Datatype datatype_of(const Setting *setting)
{
    if (setting->kind == SETTING_IS_TEXT)
        return MPI_CHAR;
    return setting->most > INT_MAX || setting->least < INT_MIN ? MPI_COUNT : MPI_INT;
}

static const char *name_of(int index)
{
    return settings[index].name;
}

/* A tool that first asks after MPI has started can never write. The standard wants one answer for good. */
static int common_scope(void)
{
    static atomic_int scope;
    atomic_compare_exchange_strong(&scope, &(int){0},
                                   settings_fixed() ? MPI_T_SCOPE_READONLY : MPI_T_SCOPE_ALL_EQ);
    return scope;
}

static int check_handle(MPI_T_cvar_handle handle, const void *buffer)
{
    const uintptr_t offset = (uintptr_t)handle - (uintptr_t)settings;
    if (!mpit_ready())
        return MPI_T_ERR_NOT_INITIALIZED;
    if (offset % sizeof(Setting) != 0 || offset / sizeof(Setting) >= (size_t)setting_count)
        return MPI_T_ERR_INVALID_HANDLE;
    return buffer ? MPI_SUCCESS : MPI_T_ERR_INVALID;
}

int PMPI_T_cvar_get_num(int *num_cvar)
{
    return mpit_return_number(setting_count, num_cvar);
}
MPI_ALIAS(MPI_T_cvar_get_num);

int PMPI_T_cvar_get_index(const char *name, int *cvar_index)
{
    return mpit_find_name(name, name_of, setting_count, cvar_index);
}
MPI_ALIAS(MPI_T_cvar_get_index);

int PMPI_T_cvar_get_info(int cvar_index, char *name, int *name_len, int *verbosity, MPI_Datatype *datatype,
                         MPI_T_enum *enumtype, char *desc, int *desc_len, int *bind, int *scope)
{
    static const int verbosities[AUDIENCE_COUNT] = {[FOR_USERS] = MPI_T_VERBOSITY_USER_BASIC,
                                                    [FOR_TUNING] = MPI_T_VERBOSITY_TUNER_BASIC,
                                                    [FOR_TESTS] = MPI_T_VERBOSITY_MPIDEV_BASIC};
    const int error = mpit_check_index(cvar_index, setting_count);
    if (error)
        return error;
    const Setting *setting = &settings[cvar_index];
    const bool is_choice = setting->kind == SETTING_IS_CHOICE;
    mpit_return_text(setting->name, name, name_len);
    mpit_return_text(setting->help, desc, desc_len);
    mpit_answer(verbosity, verbosities[setting->audience]);
    mpit_answer(bind, MPI_T_BIND_NO_OBJECT);
    mpit_answer(scope, common_scope());
    if (datatype)
        *datatype = datatype_of(setting);
    if (enumtype)
        *enumtype = is_choice ? mpit_enum(setting->name, setting->choices) : MPI_T_ENUM_NULL;
    return enumtype && is_choice && !*enumtype ? MPI_T_ERR_MEMORY : MPI_SUCCESS;
}
MPI_ALIAS(MPI_T_cvar_get_info);

int PMPI_T_cvar_handle_alloc(int cvar_index, UNUSED void *obj_handle, MPI_T_cvar_handle *handle, int *count)
{
    const int error = mpit_check_index(cvar_index, setting_count);
    if (error || !handle || !count)
        return error ? error : MPI_T_ERR_INVALID;
    *handle = (MPI_T_cvar_handle)&settings[cvar_index];
    *count = settings[cvar_index].kind == SETTING_IS_TEXT ? SETTING_TEXT_MAX : 1;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_T_cvar_handle_alloc);

int PMPI_T_cvar_handle_free(MPI_T_cvar_handle *handle)
{
    const int error = check_handle(handle ? *handle : MPI_T_CVAR_HANDLE_NULL, handle);
    if (!error && handle)
        *handle = MPI_T_CVAR_HANDLE_NULL;
    return error;
}
MPI_ALIAS(MPI_T_cvar_handle_free);

int PMPI_T_cvar_read(MPI_T_cvar_handle handle, void *buf)
{
    const int error = check_handle(handle, buf);
    if (error)
        return error;
    const Setting *setting = (const Setting *)handle;
    settings_lock();
    if (setting->kind == SETTING_IS_TEXT)
        snprintf(buf, SETTING_TEXT_MAX, "%s", *setting->text ? *setting->text : "");
    else if (datatype_of(setting) == MPI_INT)
        *(int *)buf = (int)*setting->number;
    else
        *(MPI_Count *)buf = *setting->number;
    settings_unlock();
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_T_cvar_read);

static int write_locked(const Setting *setting, const void *buffer)
{
    if (setting->kind == SETTING_IS_TEXT)
        return setting_store_text(setting, buffer) ? MPI_SUCCESS : MPI_T_ERR_INVALID;
    const int64_t value = datatype_of(setting) == MPI_INT ? *(const int *)buffer : *(const MPI_Count *)buffer;
    const int64_t most =
        setting->kind == SETTING_IS_CHOICE ? choices_count(setting->choices) - 1 : setting->most;
    if (value < setting->least || value > most)
        return MPI_T_ERR_INVALID;
    *setting->number = value;
    return MPI_SUCCESS;
}

int PMPI_T_cvar_write(MPI_T_cvar_handle handle, const void *buf)
{
    int error = check_handle(handle, buf);
    if (error)
        return error;
    settings_lock();
    error = settings_fixed() ? MPI_T_ERR_CVAR_SET_NEVER : write_locked((const Setting *)handle, buf);
    settings_unlock();
    return error;
}
MPI_ALIAS(MPI_T_cvar_write);
