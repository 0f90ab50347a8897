"""Writes the test that every Fortran entry point hands its arguments to the right C function, and back.

callers.f90 calls each procedure by keyword, and stand_ins.c takes the place of C's functions. An argument is
the variable that has its type and its place in the call. entry_points.h describes those variables.
numbered.f90 has the procedures of many_callbacks.f90.

usage: callers.py FOLDER
"""

import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

from entries import ADJUSTED, goes_round_c
from interface import c_type, write_files
from procedures import HANDLES, Argument, Kind, Procedure, read_procedures

NOTICE = "Generated from src/abi/interface by tests/fortran/callers.py."
PLACES, ELEMENTS = 14, 32
CALLBACKS_OF_A_KIND = 300
# The others have callbacks or arrays of strings, or do not pass their arguments on as they are.
PROCEDURES = [each for each in read_procedures() if each.base not in ADJUSTED and not goes_round_c(each)]


def pool(procedure: Procedure, argument: Argument) -> str:
    """The member of Variables that holds a number or a logical."""
    if argument.kind is Kind.LOGICAL:
        return "truth"
    if argument.type == "int":
        return "number"
    return "length" if any(each.parameter.note("length") == argument.name for each in procedure.arguments) else "large"


def is_status_type(argument: Argument, f08: bool) -> bool:
    return argument.type == "F08_status" or (f08 and argument.type == "Status")


def actual(procedure: Procedure, argument: Argument, place: int, form: str) -> str:
    f08, element = form.startswith("f08"), ":" if argument.is_array else "1"
    match argument.kind:
        case Kind.CHOICE:
            return f"v%buffer({'::2' if form == 'f08_sections' else ':'},{place})"
        case Kind.STRING:
            return f"v%string({place})"
        case Kind.POINTER:
            return "v%pointer" if f08 or form == "c_ptr" else "v%address"
        case Kind.STATUS if is_status_type(argument, f08):
            return f"v%status({element},{place})"
        case Kind.STATUS:
            return f"v%words(:,{element},{place})"
        case Kind.HANDLE:
            return f"v%{argument.type}({element},{place})"
    if argument.name == "ranges":
        return f"v%number(:3,{place}:{place})"
    return f"v%{pool(procedure, argument)}({element},{place})"


def call(procedure: Procedure, prefix: str, form: str) -> Iterator[str]:
    arguments = [f"{each.name}={actual(procedure, each, place, form)}" for place, each in enumerate(procedure.arguments, 1)]
    start = {None: "call", "double": "v%time =", "Aint": "v%address ="}[procedure.returns]
    statement = f"{start} {prefix}{procedure.base}({', '.join(arguments + ['ierror=v%ierror'] * procedure.has_ierror)})"
    yield " &\n  ".join(textwrap.wrap(statement, 110))
    yield f"call verify('{prefix}{procedure.name}' // c_null_char)"


def caller(name: str, prefix: str, form: str, procedures: list[Procedure]) -> Iterator[str]:
    yield f"subroutine {name}()"
    yield f"call begin(v, {int(form.startswith('f08'))}, {int(prefix == 'PMPI_')}, {int(form == 'f08_sections')})"
    for procedure in procedures:
        yield from call(procedure, prefix, form)
        if form == "mpi" and any(each.has("pointer") for each in procedure.arguments):
            yield "call expect_pointer()"
            yield from call(procedure, prefix, "c_ptr")
    yield "end subroutine"


def module(binding: str, callers: list[Iterator[str]]) -> Iterator[str]:
    shape = f"({ELEMENTS}, {PLACES})"
    yield f"module {binding}_callers\nuse, intrinsic :: iso_c_binding\nuse {binding}\nuse stand_ins\nimplicit none"
    yield f"type Variables\ninteger(8) :: large{shape}, length{shape}, address\ntype(c_ptr) :: pointer\nreal(8) :: time"
    yield f"integer :: ierror, number{shape}, buffer({2 * ELEMENTS}, {PLACES})\nlogical :: truth{shape}"
    yield f"type(MPI_Status) :: status{shape}\ninteger :: words(MPI_STATUS_SIZE, {ELEMENTS}, {PLACES})"
    yield from (f"{f'type(MPI_{name})' if binding == 'mpi_f08' else 'integer'} :: {name}{shape}" for name in HANDLES)
    yield f"character(12) :: string({PLACES})\nend type\ntype(Variables), target, private :: v\ncontains"
    yield from (line for each in callers for line in each)
    yield "end module"


def goes_as_address(buffer: Argument) -> bool:
    return any(map(buffer.has, ("location", "element", "storage")))


def callers() -> Iterator[str]:
    small = [each for each in PROCEDURES if not each.is_large]
    moving = [each for each in PROCEDURES if not all(map(goes_as_address, each.of_kind(Kind.CHOICE)))]
    yield "module stand_ins\ninterface"
    yield "subroutine begin(v, f08, profiling, sections) bind(C)"
    yield "type(*), target :: v\ninteger, value :: f08, profiling, sections\nend"
    yield "subroutine expect_pointer() bind(C)\nend"
    yield "subroutine verify(name) bind(C)\ncharacter :: name(*)\nend\nend interface\nend module"
    yield from module("mpi", [caller("call_mpi", "MPI_", "mpi", small), caller("call_pmpi", "PMPI_", "mpi", small)])
    f08 = [caller("call_f08", "MPI_", "f08", PROCEDURES), caller("call_pmpi_f08", "PMPI_", "f08", PROCEDURES)]
    yield from module("mpi_f08", [*f08, caller("call_with_sections", "MPI_", "f08_sections", moving)])
    yield "program callers\nuse mpi_callers, only: call_mpi, call_pmpi"
    yield "use mpi_f08_callers, only: call_f08, call_pmpi_f08, call_with_sections"
    yield from (f"call call_{each}()" for each in ("mpi", "pmpi", "f08", "pmpi_f08", "with_sections"))
    yield "end program"


def layout(procedure: Procedure, place: int) -> list[Argument]:
    """The arguments after a buffer that say how much of it is used: partitions, a count and a datatype."""
    following = procedure.arguments[place + 1 :]
    size = 3 if following and following[0].name == "partitions" else 2
    types = [each.type for each in following[:size] if not each.is_array and each.kind is not Kind.CHOICE]
    return following[:size] if len(types) == size and types[-1] == "Datatype" else []


def check_buffer(procedure: Procedure, argument: Argument, place: int) -> str:
    if goes_as_address(argument):
        return f"got_address({place}, {argument.name});"
    *counts, datatype = [each.name for each in layout(procedure, place)] or ["2", "MPI_INT"]
    stated = " * ".join(f"({place + 1 + i} + 1)" for i in range(len(counts))) if datatype != "MPI_INT" else "2"
    written = str(procedure.writes(argument)).lower()
    return f"got_buffer({place}, {argument.name}, {' * '.join(counts)}, {datatype}, {stated}, {written});"


def check_handles(procedure: Procedure, argument: Argument, place: int) -> Iterator[str]:
    name, kind = argument.parameter.name, list(HANDLES).index(argument.type)
    length = argument.parameter.note("length") or "1"
    handles = name if argument.is_array or argument.parameter.stars else f"&{name}"
    if "(" in length:  # type_arrays.F90 has the real communicators that these need
        yield f"(void){name};"
        return
    if procedure.reads(argument):
        yield f"got_handles({kind}, {place}, {handles}, {length});"
    if procedure.writes(argument) and argument.type == "Request" and argument.has("inout"):
        yield f"give_null({kind}, {place}, {name}, MPI_{HANDLES[argument.type].constants[0].name});"
    elif procedure.writes(argument):
        yield f"give_handles({kind}, {place}, {name}, {length});"


def check_numbers(procedure: Procedure, argument: Argument, place: int) -> Iterator[str]:
    parameter, member = argument.parameter, f"{pool(procedure, argument)}[{place}]"
    values = parameter.name if parameter.stars or parameter.brackets else f"&{parameter.name}"
    count = 3 if argument.is_array else 1
    if procedure.reads(argument):
        yield f"got_bytes({place}, {values}, expected.{member}, {count} * sizeof *expected.{member});"
    if argument.has("index"):
        yield f"give_indices({place}, {values}, {'*outcount' if argument.is_array else 1});"
    elif procedure.writes(argument):
        yield f"give_{pool(procedure, argument)}({place}, {values}, {count});"


def checks(procedure: Procedure, argument: Argument, place: int) -> Iterator[str]:
    name = argument.parameter.name
    match argument.kind:
        case Kind.CHOICE:
            yield check_buffer(procedure, argument, place)
        case Kind.STRING if procedure.writes(argument):
            yield f"give_string({place}, {name});"
        case Kind.STRING:
            yield f"got_string({place}, {name}, {str(argument.has('trimmed')).lower()});"
        case Kind.POINTER:
            yield f"give_pointer({name}, {str(argument.has('buffer_address')).lower()});"
        case Kind.STATUS:
            yield f"got_status({place}, {name}, {'f08' if argument.type == 'Status' else int(is_status_type(argument, False))});"
        case Kind.HANDLE:
            yield from check_handles(procedure, argument, place)
        case _:
            yield from check_numbers(procedure, argument, place)


def result(procedure: Procedure) -> str:
    if procedure.returns:
        return "expected.time = 0.25" if procedure.returns == "double" else "expected.address = -(1L << 40)"
    only_on_success = any(map(procedure.writes, procedure.of_kind(Kind.STRING) + procedure.of_kind(Kind.POINTER)))
    return f"give_code({str(not only_on_success).lower()})" if procedure.has_ierror else "0"


def stand_in(procedure: Procedure) -> Iterator[str]:
    function = procedure.function
    declarations = [each.declaration() for each in function.parameters]
    replaceable = {each.name for place, buffer in enumerate(procedure.arguments) if buffer.kind is Kind.CHOICE
                   for each in layout(procedure, place)[-2:]}
    yield f"static {c_type(function.result)} for_{function.name}({', '.join(declarations) or 'void'})\n{{"
    yield from (f"    CHECK(!{each.name});" for each in function.parameters if procedure.is_left_out(each))
    for place, argument in enumerate(procedure.arguments):
        condition = "if (!sections) " * (argument.name in replaceable)
        yield from (f"    {condition}{line}" for line in checks(procedure, argument, place))
    yield f"    return {result(procedure)};\n}}"
    listed = ", ".join(declarations + ["..."] * function.variadic) or "void"
    names = [each.name for each in function.parameters]
    for prefix in ("MPI_", "PMPI_"):
        yield f"{c_type(function.result)} {prefix}{function.name}({listed})"
        yield f"{{\n    arrive(__func__);\n    return for_{function.name}({', '.join(names)});\n}}"


def stand_ins() -> Iterator[str]:
    yield '#include "tests/fortran/entry_points.h"\n'
    sizes = f"PLACES == {PLACES} && ELEMENTS == {ELEMENTS} && HANDLE_KINDS == {len(HANDLES)}"
    yield f'_Static_assert({sizes} && DATATYPES == {list(HANDLES).index("Datatype")}, "as in callers.f90");\n'
    yield from (line for procedure in PROCEDURES for line in stand_in(procedure))


def many_callbacks() -> Iterator[str]:
    numbers = range(1, CALLBACKS_OF_A_KIND + 1)
    yield f"module numbered\nimplicit none\ninteger, parameter :: total = {len(numbers)}\ninteger :: last_called\ncontains"
    for i in numbers:
        yield f"subroutine reduce_{i}(a, b, n, datatype)\ninteger :: a, b, n, datatype\nlast_called = {i}\nend"
        yield f"subroutine handle_{i}(comm, code)\ninteger :: comm, code\nlast_called = -{i}\nend"
    yield "subroutine visit_all(visit)\nexternal :: visit"
    yield from (f"call visit({i}, reduce_{i}, handle_{i})" for i in numbers)
    yield "end\nend module"


if __name__ == "__main__":
    write_files(Path(sys.argv[1]), f"! {NOTICE}", {"callers.f90": callers(), "numbered.f90": many_callbacks()})
    write_files(Path(sys.argv[1]), f"/* {NOTICE} */", {"stand_ins.c": stand_ins()})
