/* Reads the variables of Slurm, PBS and Torque, LSF, and Grid Engine. It runs none of their commands. */
#include "src/tools/mpiexec/allocation.h"

#include "src/launcher/wire.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef enum { FORM_FILE, FORM_LIST, FORM_COUNT } Form;

/* The first that is set decides. A count alone is of slots on this host. */
static const struct {
    const char *variable;
    Form form;
} sources[] = {
    {"PBS_NODEFILE", FORM_FILE}, {"LSB_MCPU_HOSTS", FORM_LIST},    {"LSB_DJOB_HOSTFILE", FORM_FILE},
    {"LSB_HOSTS", FORM_LIST},    {"PE_HOSTFILE", FORM_FILE},       {"SLURM_NTASKS", FORM_COUNT},
    {"PBS_NP", FORM_COUNT},      {"LSB_DJOB_NUMPROC", FORM_COUNT}, {"NSLOTS", FORM_COUNT},
};

/* NULL also if it is empty. */
static const char *value_of(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

/* 0 if it is not set. */
static int count_in(const char *variable)
{
    const char *value = value_of(variable);
    int count = 0;
    if (value && !pmi_number(value, 1, SLOTS_MAX, &count))
        give_up(STATUS_USAGE, "%s is '%s'; it must be a whole number from 1 to %d", variable, value,
                SLOTS_MAX);
    return count;
}

/* Each of them would take the whole allocation for itself. Of the tasks of srun --pty, only one is a
 * shell. */
static bool is_one_of_several(void)
{
    if (value_of("OMPI_COMM_WORLD_SIZE")) /* Strand's mpiexec sets it too */
        return count_in("OMPI_COMM_WORLD_SIZE") > 1;
    if (value_of("MPI_LOCALRANKID")) /* Hydra */
        return count_in("PMI_SIZE") > 1;
    if (value_of("SLURM_STEP_NUM_TASKS"))
        return count_in("SLURM_STEP_NUM_TASKS") > 1 && !value_of("SLURM_PTY_PORT");
    return value_of("PMIX_RANK");
}

/* Reads a number for each node from a list such as "4(x2),3". False unless it has just that many. */
static bool read_counts(const char *variable, int nodes, int *counts)
{
    const char *value = value_of(variable);
    long total = 0;
    for (const char *text = value; text && *text;) {
        char *end;
        const long count = strtol(text, &end, 10);
        long times = 1;
        if (strncasecmp(end, "(x", 2) == 0) {
            times = strtol(end + 2, &end, 10);
            times = *end++ == ')' ? times : 0;
        }
        if (count < 1 || count > SLOTS_MAX || times < 1 || times > HOSTS_MAX || (*end && *end != ','))
            give_up(STATUS_USAGE, "%s is '%.200s'; it must be a list such as 4(x2),3", variable, value);
        for (long node = total; node < total + times && node < nodes; node++)
            counts[node] = (int)count;
        total += times;
        text = end + (*end == ',');
    }
    if (value && total != nodes && !value_of("SLURM_STEP_ID"))
        give_up(STATUS_USAGE, "%s is '%.200s', which does not fit the job's %d nodes", variable, value,
                nodes);
    return total == nodes;
}

static void count_slurm_slots(int nodes, int *slots)
{
    if (read_counts("SLURM_TASKS_PER_NODE", nodes, slots))
        return;
    /* In a step on fewer nodes, the variables about tasks are the step's. */
    const int tasks = value_of("SLURM_TASKS_PER_NODE") ? 0 : count_in("SLURM_NTASKS");
    const int each = count_in("SLURM_NTASKS_PER_NODE"), width = count_in("SLURM_CPUS_PER_TASK");
    const bool by_processors = !tasks && !each && read_counts("SLURM_JOB_CPUS_PER_NODE", nodes, slots);
    for (int node = 0; node < nodes; node++) {
        if (tasks)
            slots[node] = tasks / nodes + (node < tasks % nodes);
        else if (by_processors)
            slots[node] = slots[node] > width ? slots[node] / (width ? width : 1) : 1;
        else
            slots[node] = each ? each : 1;
    }
}

void allocation_add_slurm_nodes(Hosts *hosts)
{
    const char *variable = value_of("SLURM_JOB_NODELIST") ? "SLURM_JOB_NODELIST" : "SLURM_NODELIST";
    if (value_of(variable))
        hosts_add_text(hosts, value_of(variable), variable);
}

static void add_slurm(Hosts *hosts)
{
    Hosts nodes = {0};
    allocation_add_slurm_nodes(&nodes);
    int count = 0;
    for (int i = 0; i < nodes.count; i++)
        count += nodes.items[i].slots;
    if (count == 0)
        return;
    int *slots = must_have(calloc(count, sizeof *slots)), *next = slots;
    count_slurm_slots(count, slots);
    /* Several nodes can be this host, and are then one item. */
    for (const Mention *mention = nodes.mentions; mention < nodes.mentions + nodes.mention_count; mention++)
        for (int i = 0; i < mention->slots; i++, next++)
            if (*next > 0)
                hosts_add(hosts, &(Host){.name = nodes.items[mention->host].name, .slots = *next}, "Slurm");
    free(slots);
    hosts_free(&nodes);
}

void allocation_add(Hosts *hosts)
{
    if (is_one_of_several())
        return;
    add_slurm(hosts);
    for (size_t i = 0; i < COUNT_OF(sources) && hosts->count == 0; i++) {
        const char *variable = sources[i].variable, *value = value_of(variable);
        if (value && sources[i].form == FORM_FILE && access(value, R_OK) != 0)
            give_up(STATUS_USAGE, "%s is '%s', which cannot be read (%s); to run here, add --hosts localhost",
                    variable, value, strerror(errno));
        if (value && sources[i].form == FORM_FILE)
            hosts_add_file(hosts, value);
        else if (value && sources[i].form == FORM_LIST)
            hosts_add_text(hosts, value, variable);
        else if (value)
            hosts_add(hosts, &(Host){.name = "localhost", .slots = count_in(variable)}, variable);
    }
    for (int i = 0; i < hosts->count; i++)
        hosts->items[i].stated = true;
}
