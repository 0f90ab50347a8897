"""Writes the entry points of libmpifort_abi, which turn Fortran's arguments into C's.

Each procedure has one body, which gets the C function to call. So mpi_send_ reaches MPI_Send, where a profiler of
C calls sees it, and pmpi_send_ reaches PMPI_Send. mpif.h, mpi and mpi_f08 pass all but buffers alike.

usage: entries.py FOLDER
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from interface import Function, c_type, write_files
from procedures import CALLBACKS, HANDLES, Argument, Kind, Procedure, read_procedures
from steps import Steps

NOTICE = "/* Generated from src/abi/interface by src/abi/generator/entries.py. */"
PROCEDURES = read_procedures()
PREFIXES = ("MPI_", "PMPI_")

# The bodies in src/abi/fortran: those that call the C function, and those that go round it.
ADJUSTED = {"Comm_spawn", "Comm_spawn_multiple", "Grequest_start", "Info_get", "Info_get_string", "Register_datarep"}
ADJUSTED |= {"Session_get_nth_pset"}

# These set the message rate, and get a shorter way for the usual arguments.
QUICK = {"Send", "Ssend", "Recv", "Sendrecv", "Isend", "Issend", "Irecv", "Iprobe", "Start", "Startall", "Pready", "Wait"}
QUICK |= {"Waitall", "Test", "Testall", "Put", "Get", "Accumulate", "Fetch_and_op", "Win_flush", "Allreduce", "Barrier"}

# libmpi_abi has these for Fortran's arguments (src/p2p/integer_calls.h).
STRAIGHT = {"Isend", "Irecv", "Waitall"}

GAP_TESTS = {"CFI_cdesc_t": "may_have_gaps", "FortranDescriptor": "may_have_gaps_in_fortran"}


def goes_round_c(procedure: Procedure) -> bool:
    """C's functions could not be told that a callback or an attribute is Fortran's."""
    foreign = procedure.of_kind(Kind.PROCEDURE) or any(each.parameter.note("integer") for each in procedure.arguments)
    return (bool(foreign) and procedure.base not in ADJUSTED) or procedure.name == "F_sync_reg"


def fortran_type(argument: Argument) -> str:
    if argument.kind is Kind.PROCEDURE:
        return f"Fortran{argument.type}"
    return "int" if argument.kind is Kind.HANDLE else c_type(argument.type)


def parameters(procedure: Procedure, descriptor: str | None = None) -> list[str]:
    """Buffers are addresses, or else descriptors of that type."""

    def one(argument: Argument) -> str:
        if descriptor and argument.kind is Kind.CHOICE:
            return f"const {descriptor} *{argument.name}"
        const = not procedure.writes(argument) and argument.kind is not Kind.PROCEDURE
        return f"{'const ' * const}{fortran_type(argument)} *{argument.name}"

    return [one(each) for each in procedure.arguments]


def lengths(procedure: Procedure) -> list[str]:
    """The compiler passes the lengths of strings after all the arguments."""
    return [f"size_t {each.name}_length" for each in procedure.of_kind(Kind.STRING)]


def names_of(declarations: list[str]) -> list[str]:
    return [each.split()[-1].lstrip("*") for each in declarations]


def callee(procedure: Procedure) -> list[str]:
    return [] if goes_round_c(procedure) else [f"__typeof__(PMPI_{procedure.name}) *call"]


def head(name: str, result: str, declarations: list[str]) -> str:
    return f"{result} {name}({', '.join(declarations) or 'void'})"


def body_head(procedure: Procedure) -> str:
    declarations = [*callee(procedure), *parameters(procedure), *lengths(procedure)]
    return head(f"fortran_{procedure.name}", c_type(procedure.function.result), declarations)


def definition(heading: str, lines: list[str]) -> str:
    return "\n".join([heading, "{", *(f"    {line}" for line in lines), "}\n"])


def alias(name: str, target: str) -> str:
    return f'extern __typeof__({target}) {name} __attribute__((alias("{target}")));\n'


def error_owner(procedure: Procedure) -> str:
    """The arguments that say where an error of the binding's own is raised."""
    owners = (each for each in procedure.arguments if each.type in ("Comm", "Win", "File", "Session"))
    owner = next((each for each in owners if not procedure.writes(each)), None)
    place = f"OBJECT_{owner.type.upper()}, *{owner.name}" if owner else "OBJECT_NONE, 0"
    return f'{place}, "PMPI_{procedure.name}"'


def pass_handles(procedure: Procedure, argument: Argument, steps: Steps) -> str:
    name, ours = argument.name, f"c_{argument.name}"
    length = argument.parameter.note("length") or ""
    each = f"for (int64_t i = 0; i < {name}_count; i++)"
    steps.before += [
        f"MPI_{argument.type} {ours}_near[NEAR_ELEMENTS];",
        f"const int64_t {name}_count = {'*' * length.isidentifier()}{length};",
        f"MPI_{argument.type} *const {ours} = array_take({ours}_near, {name}_count, sizeof *{ours});",
    ]
    steps.allocated[ours] = f"{ours}_near"
    steps.filling.append(f"{each} {ours}[i] = {f'integer_handle({name}[i])' if procedure.reads(argument) else 'NULL'};")
    if argument.has("inout"):  # a handle either stays or becomes null
        null = HANDLES[argument.type].constants[0]
        steps.after.append(f"{each} if ({ours}[i] == MPI_{null.name}) {name}[i] = {null.value};")
    elif procedure.writes(argument):
        steps.after.append(f"{each} if ({ours}[i]) {name}[i] = integer_of({ours}[i]);")
    return ours


def pass_handle(procedure: Procedure, argument: Argument, steps: Steps) -> str:
    name, ours = argument.name, f"c_{argument.name}"
    if not argument.parameter.stars:
        return f"integer_handle(*{name})"
    steps.before.append(f"const MPI_{argument.type} old_{name} = {f'integer_handle(*{name})' if procedure.reads(argument) else 'NULL'};")
    steps.before.append(f"MPI_{argument.type} {ours} = old_{name};")
    if procedure.writes(argument):
        steps.after.append(f"if ({ours} != old_{name}) *{name} = integer_of({ours});")
    return f"&{ours}"


def pass_string(procedure: Procedure, argument: Argument, steps: Steps) -> str:
    name, ours = argument.name, f"c_{argument.name}"
    if procedure.writes(argument):
        steps.before.append(f'char {ours}[STRING_ROOM];\n    {ours}[0] = 0;')
        steps.after.append(f"if (outcome == MPI_SUCCESS) string_store({name}, {name}_length, {ours});")
        return ours
    steps.before.append(f"char {ours}_near[NEAR_ELEMENTS];")
    steps.before.append(f"char *const {ours} = string_take({ours}_near, {name}, {name}_length, {str(argument.has('trimmed')).lower()});")
    steps.allocated[ours] = f"{ours}_near"
    return ours


def pass_number(argument: Argument, steps: Steps) -> str:
    name = argument.name
    if argument.has("index"):
        count, unset = ("*outcount", "*outcount") if argument.is_array else ("1", f"*{name}")
        steps.filling.append(f"{unset} = MPI_UNDEFINED;")
        steps.after.append(f"indices_count_from_one({name}, {count});")
    if argument.is_weights:
        return f"weights_in({name})"
    if argument.name == "ranges" or argument.parameter.type == "void":  # C does not say that it only reads
        return f"(void *){name}"
    return name if argument.parameter.stars or argument.parameter.brackets else f"*{name}"


def pass_argument(procedure: Procedure, argument: Argument, steps: Steps) -> str:
    match argument.kind:
        case Kind.HANDLE:
            return (pass_handles if argument.is_array else pass_handle)(procedure, argument, steps)
        case Kind.STRING:
            return pass_string(procedure, argument, steps)
        case Kind.CHOICE:
            return f"buffer_in({argument.name})"
        case Kind.STATUS:
            return f"status_in({argument.name})"
        case Kind.POINTER if argument.has("buffer_address"):
            steps.before.append("void *detached = NULL;")
            steps.after.append(f"if ({argument.name} && !outcome) *(void **){argument.name} = buffer_out(detached);")
            return "&detached"
    return pass_number(argument, steps)


def body(procedure: Procedure) -> str:
    steps = Steps()
    steps.arguments = [
        "0" if procedure.is_left_out(each) else pass_argument(procedure, Argument(each), steps)
        for each in procedure.function.parameters
    ]
    lines = steps.statements(c_type(procedure.function.result), "call", f"refuse_memory({error_owner(procedure)})")
    return definition(f"static NOINLINE {body_head(procedure)}", [*lines, "return outcome;"])


def sections_body(procedure: Procedure) -> str:
    """Puts buffers with no gaps, or other counts and datatypes, in the place of array sections."""
    arguments = procedure.arguments
    lines, passed = ["Sections sections = {0};"], {each.name: each.name for each in arguments}
    for place, argument in enumerate(arguments):
        if argument.kind is not Kind.CHOICE:
            continue
        name, following = argument.name, arguments[place + 1 :]
        partitions = f"*{following.pop(0).name}" if following and following[0].name == "partitions" else "1"
        passed[name] = f"{name}_base"
        if argument.has("element"):
            base = f'section_as_element(&sections, {name}, *datatype, "{name}")'
        elif argument.has("storage"):
            base = f'section_as_storage(&sections, {name}, "{name}")'
        elif argument.has("buffer") or len(following) < 2 or following[1].type != "Datatype":
            base = f"section_staged(&sections, {name}, {str(procedure.writes(argument)).lower()})"
        else:
            count, datatype = following[:2]
            lines += [f"MPI_Count {name}_count = *{count.name};", f"int {name}_datatype = *{datatype.name};"]
            base = f"section_described(&sections, {name}, {partitions}, &{name}_count, &{name}_datatype)"
            passed |= {count.name: f"&({c_type(count.type)}){{{name}_count}}", datatype.name: f"&{name}_datatype"}
        lines.append(f"void *const {name}_base = {base};")
    request = "*request" if "request" in passed else "0"
    lines.append(f"const int outcome = sections.error ? refuse(sections.error, {error_owner(procedure)})")
    lines.append(f"    : fortran_{procedure.name}({', '.join(['call', *passed.values(), *names_of(lengths(procedure))])});")
    lines.append("if (sections.type_count || sections.staging)")
    lines += [f"    strand_sections_end(&sections, outcome ? NULL : integer_handle({request}));", "return outcome;"]
    declarations = [*callee(procedure), *parameters(procedure, "CFI_cdesc_t"), *lengths(procedure)]
    return definition(f"static NOINLINE {head(f'sections_{procedure.name}', 'int', declarations)}", lines)


def finish(procedure: Procedure, call: str) -> str:
    return f"reply({call}, ierror);" if procedure.has_ierror else f"return {call};" if procedure.returns else f"{call};"


def entry_head(procedure: Procedure, symbol: str, descriptor: str | None = None) -> str:
    declarations = [*parameters(procedure, descriptor), *["int *ierror"] * procedure.has_ierror, *lengths(procedure)]
    return head(symbol, c_type(procedure.returns or "void"), declarations)


def called(procedure: Procedure, prefix: str) -> list[str]:
    return [] if goes_round_c(procedure) else [prefix + procedure.name]


def usual_buffer(name: str, descriptor: str | None) -> tuple[str, str]:
    """The address of a buffer, and the condition under which it is usual."""
    if not descriptor:
        return name, f"!is_special({name})"
    return f"{name}->base_addr", f"!{GAP_TESTS[descriptor]}({name}) && !is_special({name}->base_addr)"


def quick_call(procedure: Procedure, prefix: str, descriptor: str | None) -> tuple[list[str], list[str], list[str]]:
    """Statements that come first, the conditions under which arguments are usual, and the call for those.

    Nothing here calls a function and then goes on, so the compiler has few registers to save.
    """
    first, handles, usual, passed, before, after = [], [], [], [], [], ["reply(outcome, ierror);"]
    for argument in procedure.arguments:
        name = argument.name
        if argument.kind is Kind.CHOICE:
            address, condition = usual_buffer(name, descriptor)
            passed.append(address)
            usual.append(condition)
        elif argument.kind is not Kind.HANDLE:
            passed.append(pass_argument(procedure, argument, Steps()))
        elif argument.is_array:
            first.append("MPI_Request requests[NEAR_ELEMENTS];")
            usual.append(f"low_requests_in(requests, {name}, *count)")
            passed.append("requests")
            before.append("const int length = *count;")
            after.insert(0, f"null_requests_out({name}, requests, length);")
        elif not argument.parameter.stars:
            handles.append(f"*{name}")
            passed.append(f"integer_low_handle(*{name})")
        elif argument.has("inout"):
            handles.append(f"*{name}")
            before.append(f"MPI_Request ours = integer_low_handle(*{name});")
            passed.append("&ours")
            after.insert(0, f"null_requests_out({name}, &ours, 1);")
        else:
            before.append("MPI_Request ours = NULL;")
            passed.append("&ours")
            after = [f"reply_with_request(outcome, ours, {name}, ierror);"]
    usual += [f"integer_is_low({' | '.join(handles)})"] * bool(handles)
    return first, usual, [*before, f"const int outcome = {prefix}{procedure.name}({', '.join(passed)});", *after]


def straight_call(procedure: Procedure, descriptor: str | None) -> tuple[list[str], list[str], list[str]]:
    """The same for a jump into libmpi_abi, which takes all but buffers and statuses as they are."""
    usual, passed = ["!is_profiled"], []
    for argument in procedure.arguments:
        if argument.kind is Kind.CHOICE:
            address, condition = usual_buffer(argument.name, descriptor)
            passed.append(address)
            usual.append(condition)
        else:
            passed.append(f"status_in({argument.name})" if argument.kind is Kind.STATUS else argument.name)
    return [], usual, [f"strand_{procedure.name.lower()}({', '.join([*passed, 'ierror'])});"]


def entry(procedure: Procedure, prefix: str, symbol: str, lines: list[str], descriptor: str | None = None) -> Iterator[str]:
    """`lines` serve any arguments."""
    if procedure.name in QUICK:
        yield definition(f"static NOINLINE {entry_head(procedure, f'general_{symbol}', descriptor)}", lines)
        if procedure.name in STRAIGHT and prefix == "MPI_":
            first, usual, quick = straight_call(procedure, descriptor)
        else:
            first, usual, quick = quick_call(procedure, prefix, descriptor)
            usual += [f"!{is_profiled(procedure)}"] * (descriptor == "CFI_cdesc_t" and prefix == "MPI_")
        general = f"general_{symbol}({', '.join([*names_of(parameters(procedure)), 'ierror'])});"
        lines = [*first, f"if (UNLIKELY(!({' && '.join(usual)}))) {{", f"    {general}", "    return;", "}", *quick]
    yield definition(entry_head(procedure, symbol, descriptor), lines)


def address_entries(procedure: Procedure, prefix: str) -> Iterator[str]:
    """The names under which buffers come as addresses. In the mpi module a detached buffer's is not returned."""
    integer = [] if procedure.is_large else [procedure.name]
    integer += [f"{name}_cptr" for name in integer if any(each.has("pointer") for each in procedure.arguments)]
    f08 = [procedure.specific] if procedure.has_f08_form and not procedure.takes_descriptors else []
    unwanted = [each.name for each in procedure.arguments if each.has("buffer_address")]
    groups: list[tuple[list[str], list[str]]] = [(integer, unwanted), (f08, [])] if unwanted else [(integer + f08, [])]
    for names, hidden in groups:
        symbols = [f"{prefix}{name}_".lower() for name in names]
        if not symbols:
            continue
        passed = ["NULL" if each in hidden else each for each in names_of(parameters(procedure) + lengths(procedure))]
        call = f"fortran_{procedure.name}({', '.join([*called(procedure, prefix), *passed])})"
        yield from entry(procedure, prefix, symbols[0], [*(f"(void){each};" for each in hidden), finish(procedure, call)])
        yield from (alias(each, symbols[0]) for each in symbols[1:])


def specific_symbol(procedure: Procedure, prefix: str) -> str:
    return f"{prefix}{procedure.specific}_".lower()


def is_profiled(procedure: Procedure) -> str:
    return f"({' != '.join(specific_symbol(procedure, prefix) for prefix in PREFIXES)})"


def with_descriptors(procedure: Procedure, converted: str) -> str:
    passed = [converted.format(each.name) if each.kind is Kind.CHOICE else each.name for each in procedure.arguments]
    return ", ".join(passed + ["ierror"] * procedure.has_ierror)


def forwarding(procedure: Procedure) -> Iterator[str]:
    """A profiler has the standard's specific name and no BIND(C), so the module does not call it. This does."""
    for prefix in PREFIXES:  # weak, or a compiler would take the two for different without a look
        yield f"{entry_head(procedure, specific_symbol(procedure, prefix), 'FortranDescriptor')} __attribute__((weak));\n"
    passed = with_descriptors(procedure, "descriptor_for_fortran({0}, &(FortranDescriptor){{0}})")
    heading = f"static COLD {entry_head(procedure, f'profile_{procedure.name}', 'CFI_cdesc_t')}"
    yield definition(heading, [f"{specific_symbol(procedure, 'MPI_')}({passed});"])


def specifics_source() -> Iterator[str]:
    """The standard's specific names of the calls that have BIND(C), which are one function until a profiler comes."""
    yield '#include "src/abi/fortran/descriptor.h"\n'
    for procedure in (each for each in PROCEDURES if each.binds_c):
        target, symbol = f"PMPI_{procedure.name}_f08cfi", specific_symbol(procedure, "PMPI_")
        rooms = [f"DescriptorRoom {each.name}_room;" for each in procedure.of_kind(Kind.CHOICE)]
        yield f"{entry_head(procedure, target, 'CFI_cdesc_t')};\n"
        call = f"{target}({with_descriptors(procedure, 'descriptor_for_c({0}, &{0}_room)')});"
        yield definition(entry_head(procedure, symbol, "FortranDescriptor"), [*rooms, call])
        yield alias(specific_symbol(procedure, "MPI_"), symbol)


def descriptor_entry(procedure: Procedure, prefix: str) -> Iterator[str]:
    descriptor = "CFI_cdesc_t" if procedure.binds_c else "FortranDescriptor"
    buffers = [each.name for each in procedure.of_kind(Kind.CHOICE)]
    names = names_of(parameters(procedure) + lengths(procedure))

    def call(function: str, buffer: str) -> str:
        passed = [buffer.format(each) if each in buffers else each for each in names]
        return finish(procedure, f"{function}_{procedure.name}({', '.join([*called(procedure, prefix), *passed])})")

    lines = []
    if procedure.binds_c and prefix == "MPI_":
        yield from forwarding(procedure)
        forwarded = ", ".join(names + ["ierror"] * procedure.has_ierror)
        lines += [f"if (UNLIKELY({is_profiled(procedure)})) {{ profile_{procedure.name}({forwarded}); return; }}"]
    if minds_gaps(procedure):
        gaps = " || ".join(f"{GAP_TESTS[descriptor]}({each})" for each in buffers)
        rooms = [] if procedure.binds_c else [f"DescriptorRoom {each}_room;" for each in buffers]
        slow = call("sections", "{0}" if procedure.binds_c else "descriptor_for_c({0}, &{0}_room)")
        lines += [f"if (UNLIKELY({gaps})) {{ {' '.join([*rooms, slow])} return; }}"]
    symbol = f"{prefix}{procedure.name}_f08cfi" if procedure.binds_c else specific_symbol(procedure, prefix)
    yield from entry(procedure, prefix, symbol, [*lines, call("fortran", "{0}->base_addr")], descriptor)


def minds_gaps(procedure: Procedure) -> bool:
    return not all(each.has("location") for each in procedure.of_kind(Kind.CHOICE))


def entries(procedure: Procedure) -> Iterator[str]:
    if procedure.base not in ADJUSTED and not goes_round_c(procedure):
        yield body(procedure)
    if minds_gaps(procedure):
        yield sections_body(procedure)
    for prefix in PREFIXES:
        yield from address_entries(procedure, prefix)
        if procedure.takes_descriptors:
            yield from descriptor_entry(procedure, prefix)


def callback_type(callback: Function) -> str:
    declarations = [f"{fortran_type(Argument(each))} *{each.name}" for each in callback.parameters]
    return f"typedef {head(f'Fortran{callback.name}', 'void', declarations + ['int *ierror'] * (callback.result == 'int'))};"


def bodies_header() -> Iterator[str]:
    yield '#pragma once\n\n#include "src/abi/fortran/runtime.h"\n'
    yield from map(callback_type, CALLBACKS.values())
    yield "\n#pragma GCC visibility push(hidden)"
    yield from (f"{body_head(each)};" for each in PROCEDURES if each.base in ADJUSTED or goes_round_c(each))
    yield "#pragma GCC visibility pop"


def source(messages: bool) -> Iterator[str]:
    """There are two, to be compiled side by side."""
    yield '#include "bodies.h"\n#include "src/abi/fortran/descriptor.h"'
    yield '#include "src/abi/fortran/lengths.h"\n#include "src/abi/fortran/quick.h"\n'
    for procedure in PROCEDURES:
        if (procedure.chapter in ("p2p", "rma")) == messages:
            yield from entries(procedure)


def main(folder: Path) -> None:
    files = {"bodies.h": bodies_header(), "messages.c": source(True), "others.c": source(False)}
    write_files(folder, NOTICE, files | {"specifics.c": specifics_source()})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
