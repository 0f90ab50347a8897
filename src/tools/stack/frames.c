#include "src/tools/stack/frames.h"

#include <dwarf.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the C++ ABI's name */
char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status);

static char executable[PATH_MAX];

Dwfl *frames_open_process(pid_t pid)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo};
    char link[32];
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    UNUSED const ssize_t length = readlink(link, executable, sizeof executable - 1);
    Dwfl *process = dwfl_begin(&callbacks);
    if (process && dwfl_linux_proc_report(process, pid) == 0 && dwfl_report_end(process, NULL, NULL) == 0)
        return process;
    dwfl_end(process);
    return NULL;
}

static bool starts_with_one(const char *name, const char *const *starts)
{
    for (; *starts; starts++)
        if (strncmp(name, *starts, strlen(*starts)) == 0)
            return true;
    return false;
}

static CodeKind kind_of(const char *path)
{
    static const char *const strand[] = {"libmpi.", "libmpi_abi.", "libmpifort", "libstrand", NULL};
    static const char *const runtimes[] = {
        "libc.",     "libc-",   "libm.",    "libpthread", "ld-",         "[vdso",   "libgcc_s", "libstdc++",
        "libgomp",   "libomp",  "libiomp",  "libasan",    "libtsan",     "libc++",  "libucp",   "libuct",
        "libfabric", "libpmix", "libevent", "libpsm",     "libgfortran", "libucs.", NULL};
    return strcmp(path, executable) == 0               ? CODE_PROGRAM
           : starts_with_one(basename(path), strand)   ? CODE_STRAND
           : starts_with_one(basename(path), runtimes) ? CODE_RUNTIME
                                                       : CODE_LIBRARY;
}

/* Without a symbol's version, or the parameters of a C++ function. */
static void set_function(Frame *frame, const char *name)
{
    snprintf(frame->function, sizeof frame->function, "%.*s", (int)strcspn(name, "@"), name);
    char *plain = strncmp(name, "_Z", 2) == 0 ? __cxa_demangle(name, NULL, NULL, NULL) : NULL;
    if (!plain)
        return;
    char *end = strrchr(plain, ')');
    for (int depth = 0; end && end > plain && (depth += (*end == ')') - (*end == '(')) > 0;)
        end--;
    snprintf(frame->function, sizeof frame->function, "%.*s", end ? (int)(end - plain) : INT_MAX, plain);
    free(plain);
}

/* Clang writes no table from addresses to units, so then they are all looked through. */
static Dwarf_Die *unit_of(Dwfl_Module *module, Dwarf_Addr address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);
    if (unit && dwarf_haspc(unit, address - *bias) > 0)
        return unit;
    for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));)
        if (dwarf_haspc(unit, address - *bias) > 0)
            break;
    return unit;
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(entry, name, &attribute), &number);
    return number;
}

static void add(Frames *frames, const Frame *frame)
{
    if (frames->count < FRAMES_MAX)
        frames->items[frames->count++] = *frame;
}

static void add_inlined(Frames *frames, Frame *frame, Dwarf_Die *unit, Dwarf_Die *call)
{
    Frame inner = *frame;
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(call, DW_AT_linkage_name, &attribute));
    name = name ? name : dwarf_diename(call);
    set_function(&inner, name ? name : "");
    add(frames, &inner);

    Dwarf_Files *files;
    frame->line = (int)number_of(call, DW_AT_call_line);
    frame->file = dwarf_getsrcfiles(unit, &files, NULL) == 0
                      ? dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL)
                      : NULL;
}

/* Adds the frames of the functions that are inlined at that address, and gives `frame` its line. */
static void find_lines(Frames *frames, Frame *frame, Dwfl_Module *module, Dwarf_Addr address)
{
    Dwarf_Addr bias;
    Dwarf_Die *unit = unit_of(module, address, &bias), *scopes = NULL, *nested = NULL;
    Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, address - bias) : NULL;
    if (!line)
        return;
    frame->file = dwarf_linesrc(line, NULL, NULL);
    dwarf_lineno(line, &frame->line);
    const int count =
        dwarf_getscopes(unit, address - bias, &scopes) > 0 ? dwarf_getscopes_die(scopes, &nested) : 0;
    for (int i = 0; i < count && dwarf_tag(&nested[i]) != DW_TAG_subprogram; i++)
        if (dwarf_tag(&nested[i]) == DW_TAG_inlined_subroutine)
            add_inlined(frames, frame, unit, &nested[i]);
    free(scopes);
    free(nested);
}

void frames_of_stack(Dwfl *process, const Stack *stack, Frames *frames)
{
    frames->count = 0;
    for (int i = 0; i < stack->depth; i++) {
        const Dwarf_Addr address = stack->addresses[i];
        Frame frame = {.kind = CODE_RUNTIME, .object = "", .offset = address};
        Dwfl_Module *module = process ? dwfl_addrmodule(process, address) : NULL;
        Dwarf_Addr start, end;
        const char *path = dwfl_module_info(module, NULL, &start, &end, NULL, NULL, NULL, NULL);
        if (path && address < end) {
            const char *symbol = dwfl_module_addrname(module, address);
            Dwarf_Addr bias = start;
            dwfl_module_getelf(module, &bias);
            frame = (Frame){.kind = kind_of(path), .object = basename(path), .offset = address - bias};
            set_function(&frame, symbol ? symbol : "");
            if (frame.kind < CODE_RUNTIME) /* the C library's lines are long to read, and of no help */
                find_lines(frames, &frame, module, address);
        }
        add(frames, &frame);
        if (strcmp(frame.function, "main") == 0 || strcmp(frame.function, "MAIN__") == 0)
            return;
    }
}
