"""Writes mpif.h and the Fortran modules. entries.py writes the procedures that they declare.

usage: modules.py INCLUDE_FOLDER SOURCE_FOLDER
"""

import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

from interface import Constant, Function, write_files
from procedures import CALLBACKS, DEPRECATED, FAMILIES, HANDLES, Argument, Kind, Procedure, read_procedures

NOTICE = "! Generated from src/abi/interface by src/abi/generator/modules.py."
PROCEDURES = read_procedures()
NUMBERS = {
    "int": "integer",
    "Aint": "integer(MPI_ADDRESS_KIND)",
    "Offset": "integer(MPI_OFFSET_KIND)",
    "Count": "integer(MPI_COUNT_KIND)",
    "double": "real(8)",
}

# The members of the common block whose addresses are special, as in src/abi/fortran/special.h.
SPECIAL = {
    "BOTTOM": ("integer(4)", ""),
    "IN_PLACE": ("integer(4)", ""),
    "BUFFER_AUTOMATIC": ("integer(4)", ""),
    "UNWEIGHTED": ("integer(4)", "(1)"),
    "WEIGHTS_EMPTY": ("integer(4)", "(1)"),
    "ERRCODES_IGNORE": ("integer(4)", "(1)"),
    "STATUS_IGNORE": ("integer(4)", "(MPI_STATUS_SIZE)"),
    "STATUSES_IGNORE": ("integer(4)", "(MPI_STATUS_SIZE, 1)"),
    "ARGV_NULL": ("character(4)", "(1)"),
    "ARGVS_NULL": ("character(4)", "(1, 1)"),
}
SPECIAL_F08 = SPECIAL | {
    "STATUS_IGNORE": ("type(MPI_Status)", ""),
    "STATUSES_IGNORE": ("type(MPI_Status)", "(1)"),
}


def numbers() -> Iterator[str]:
    """They have their kinds spelled out, so that options such as -fdefault-real-8 do not change them."""
    values = {"INTEGER_KIND": 4, "ADDRESS_KIND": 8, "OFFSET_KIND": 8, "COUNT_KIND": 8}
    for constant in (each for family in FAMILIES for each in family.constants):
        name = constant.name
        if name.startswith("F_"):  # Fortran counts from 1
            values[name.removeprefix("F_")] = int(constant.value) + (name != "F_STATUS_SIZE")
        elif constant.type == "int" and not name.startswith("T_"):  # a string needs no room for a terminator
            values[name] = int(constant.value) - name.startswith("MAX_")
        elif constant.type == "Offset":
            yield f"integer(8), parameter :: MPI_{name} = {constant.value}"
    yield from (f"integer(4), parameter :: MPI_{name} = {value}" for name, value in values.items())


def predefined_callbacks() -> list[Constant]:
    return [each for family in FAMILIES if family.name.endswith("_callback") for each in family.constants]


def constants(f08: bool) -> Iterator[str]:
    for name, family in HANDLES.items():
        for constant in family.constants:
            value = int(constant.value, 0)
            typed = f"type(MPI_{name}), parameter :: MPI_{constant.name} = MPI_{name}({value})"
            yield typed if f08 else f"integer(4), parameter :: MPI_{constant.name} = {value}"
    for name in ("SUBARRAYS_SUPPORTED", "ASYNC_PROTECTS_NONBLOCKING"):
        yield f"logical, parameter :: MPI_{name} = .{str(f08).lower()}."
    for constant in predefined_callbacks():
        callback = constant.type.removesuffix("*")
        if f08 and callback not in DEPRECATED:
            yield f"procedure(MPI_{callback}) :: MPI_{constant.name}"
        elif not callback.endswith("_c"):
            yield f"external MPI_{constant.name}"


def common_block(members: dict[str, tuple[str, str]], prefix: str, attributes: str = "") -> Iterator[str]:
    for name, (declared, shape) in members.items():
        yield f"{declared}{attributes} :: {prefix}{name}{shape}\ncommon /strand_special/ {prefix}{name}"


def pointers(members: dict[str, tuple[str, str]]) -> Iterator[str]:
    """A module does not hold the block itself. gfortran would hand it on to the users of any module that uses this one, even
    with ONLY, and they would not link without naming libmpifort_abi."""
    for name, (declared, shape) in members.items():
        deferred = f"({', '.join(':' for _ in shape.split(','))})" if shape else ""
        yield f"{declared}, pointer{', contiguous' * bool(shape)} :: MPI_{name}{deferred}"


def pointer_associations() -> Iterator[str]:
    for name, members in (("mpi", SPECIAL), ("mpi_f08", SPECIAL_F08)):
        lines = [f"use {name}", "implicit none", *common_block(members, "", ", target")]
        yield f"subroutine associate_pointers_of_{name}() bind(C)"
        yield textwrap.indent("\n".join([*lines, *(f"MPI_{each} => {each}" for each in members)]), "  ")
        yield "end subroutine"


def type_and_shape(argument: Argument, f08: bool) -> tuple[str, str]:
    shape = "(3, *)" if argument.name == "ranges" else "(*)" if argument.is_array else ""
    match argument.kind:
        case Kind.LOGICAL:
            return "logical", shape
        case Kind.HANDLE:
            return f"type(MPI_{argument.type})" if f08 else "integer", shape
        case Kind.STATUS if argument.type == "F08_status" or (f08 and argument.type == "Status"):
            return "type(MPI_Status)", shape
        case Kind.STATUS:
            return "integer", "(MPI_STATUS_SIZE, *)" if shape else "(MPI_STATUS_SIZE)"
        case Kind.STRING:
            return "character(*)", "(count, *)" if argument.name == "array_of_argv" else shape
        case Kind.POINTER:
            return "type(c_ptr)" if f08 else NUMBERS["Aint"], ""
    return NUMBERS[argument.type], shape


def intent(procedure: Procedure, argument: Argument, f08: bool) -> str:
    """The standard gives none where a special address may stand, and advises against OUT in the mpi module."""
    if not procedure.writes(argument):
        return ", intent(in)"
    special = argument.is_weights or argument.name == "array_of_errcodes"
    if not f08 or special or argument.kind is Kind.CHOICE or (argument.type == "Status" and not argument.has("inout")):
        return ""
    return ", intent(inout)" if argument.has("inout") else ", intent(out)"


def declaration(procedure: Procedure, argument: Argument, f08: bool, c_ptr: bool) -> str:
    name, direction = argument.name, intent(procedure, argument, f08)
    if argument.kind is Kind.PROCEDURE:
        return f"procedure(MPI_{argument.type}) :: {name}" if f08 else f"external :: {name}"
    # TARGET tells the optimiser that later calls may reach the buffer, also if the program has not.
    target = ", target" * procedure.is_asynchronous
    if argument.kind is Kind.CHOICE and f08:
        direction *= not argument.has("location")
        return f"type(*){direction}{', asynchronous' * procedure.is_asynchronous}{target} :: {name}(..)"
    if argument.kind is Kind.CHOICE or (argument.has("buffer_address") and not f08):
        return f"!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}\n!DIR$ IGNORE_TKR {name}\ntype(*){target} :: {name}(*)"
    declared, shape = type_and_shape(argument, f08 or (c_ptr and argument.kind is Kind.POINTER))
    return f"{declared}{direction} :: {name}{shape}"


def body(heading: str, name: str, names: list[str], suffix: str, declarations: list[str]) -> Iterator[str]:
    yield " &\n    ".join(textwrap.wrap(f"{heading} {name}({', '.join(names)}){suffix}", 100))
    if any("c_ptr" in line for line in declarations):
        yield "  use, intrinsic :: iso_c_binding, only: c_ptr"
    yield "  import\n  implicit none"
    yield from (textwrap.indent(line, "  ") for line in declarations)
    yield f"end {heading}"


def interface(procedure: Procedure, name: str, f08: bool, c_ptr: bool = False) -> Iterator[str]:
    names = [each.name for each in procedure.arguments] + ["ierror"] * procedure.has_ierror
    declarations = [declaration(procedure, each, f08, c_ptr) for each in procedure.arguments]
    if procedure.has_ierror:
        declarations.append("integer, optional, intent(out) :: ierror" if f08 else "integer :: ierror")
    if procedure.returns:
        declarations.append(f"{NUMBERS[procedure.returns]} :: {name}")
    label = f' bind(C,name="{name.removesuffix("ts")}cfi")' if f08 and procedure.binds_c else ""
    yield from body("function" if procedure.returns else "subroutine", name, names, label, declarations)


def block(opening: str, lines: list[str]) -> str:
    return "\n".join([opening, textwrap.indent("\n".join(lines), "  "), "end interface"])


def integer_interface(procedure: Procedure, prefix: str) -> str:
    name = prefix + procedure.name
    lines = list(interface(procedure, name, f08=False))
    if any(each.has("pointer") for each in procedure.arguments):
        return block(f"interface {name}", [*lines, *interface(procedure, f"{name}_cptr", f08=False, c_ptr=True)])
    return block("interface", lines)


def f08_interfaces(prefix: str) -> Iterator[str]:
    """Procedures do not tell the forms of a generic name apart, so a large form that takes one has its own."""
    generics: dict[str, list[str]] = {}
    for procedure in PROCEDURES:
        lines = generics.setdefault(procedure.name if procedure.of_kind(Kind.PROCEDURE) else procedure.base, [])
        if procedure.name in DEPRECATED:
            lines += interface(procedure, prefix + procedure.name, f08=False)
        if procedure.has_f08_form:
            lines += interface(procedure, prefix + procedure.specific, f08=True)
    yield from (block(f"interface {prefix}{generic}", lines) for generic, lines in generics.items())


def abstract_interface(callback: Function) -> Iterator[str]:
    arguments = [Argument(each) for each in callback.parameters]
    declarations = [
        f"type(c_ptr), value :: {each.name}" if each.kind is Kind.CHOICE else f"{type_and_shape(each, True)[0]} :: {each.name}"
        for each in arguments
    ]
    ierror = ["ierror"] * (callback.result == "int")
    names = [each.name for each in arguments] + ierror
    yield from body("subroutine", f"MPI_{callback.name}", names, "", declarations + [f"integer :: {each}" for each in ierror])


def module(name: str, lines: list[str]) -> Iterator[str]:
    yield f"module {name}"
    yield textwrap.indent("\n".join(lines), "  ")
    yield f"end module {name}"


def shared_module() -> Iterator[str]:
    """What both modules have: numbers, the types of mpi_f08 with their comparisons, and MPI_Sizeof."""
    lines, functions = ["implicit none", *numbers()], []
    lines.append("type, bind(C) :: MPI_Status\n  integer :: MPI_SOURCE, MPI_TAG, MPI_ERROR, MPI_INTERNAL(5)\nend type")
    lines += [f"type, bind(C) :: MPI_{name}\n  integer :: MPI_VAL\nend type" for name in HANDLES]
    for word, operator in (("same", "=="), ("other", "/=")):
        lines.append(block(f"interface operator({operator})", [f"module procedure {word}_{name}" for name in HANDLES]))
        lines += [f"private :: {word}_{name}" for name in HANDLES]
        functions += [
            f"elemental logical function {word}_{name}(a, b)\n  type(MPI_{name}), intent(in) :: a, b\n"
            f"  {word}_{name} = a%MPI_VAL {operator} b%MPI_VAL\nend function"
            for name in HANDLES
        ]
    sizeof = ["type(*) :: x(..)", "integer, intent(out) :: size", "integer, optional, intent(out) :: ierror"]
    for name in ("MPI_Sizeof", "PMPI_Sizeof"):
        specific = body("subroutine", f"{name}_f08ts", ["x", "size", "ierror"], "", sizeof)
        lines.append(block(f"interface {name}", list(specific)))
    yield from module("strand_mpi_shared", [*lines, "contains", *functions])


def mpi_module() -> Iterator[str]:
    interfaces = [integer_interface(each, prefix) for prefix in ("MPI_", "PMPI_") for each in PROCEDURES if not each.is_large]
    yield from module("mpi", ["use strand_mpi_shared", "implicit none", *constants(False), *pointers(SPECIAL), *interfaces])


def f08_module() -> Iterator[str]:
    abstract = [line for name, each in CALLBACKS.items() if name not in DEPRECATED for line in abstract_interface(each)]
    lines = ["use strand_mpi_shared", "implicit none", block("abstract interface", abstract), *constants(True)]
    yield from module("mpi_f08", [*lines, *pointers(SPECIAL_F08), *f08_interfaces("MPI_"), *f08_interfaces("PMPI_")])


def include_file() -> Iterator[str]:
    """Every statement lies in columns 7 to 72, so that it is valid in fixed and in free form."""
    lines = [*numbers(), *constants(False), *common_block(SPECIAL, "MPI_")]
    for name, result in ((each.name, each.returns) for each in PROCEDURES if each.returns):
        lines.append(f"{NUMBERS[str(result)]}, external :: MPI_{name}")
        lines.append(f"{NUMBERS[str(result)]}, external :: PMPI_{name}")
    for line in "\n".join(lines).upper().split("\n"):
        if len(line) > 66:
            raise ValueError(f"'{line}' is too long for fixed form")
        yield f"      {line}"


def main(include: Path, sources: Path) -> None:
    write_files(include, NOTICE, {"mpif.h": include_file()})
    modules = {"shared.f90": shared_module(), "mpi.f90": mpi_module(), "mpi_f08.f90": f08_module()}
    write_files(sources, NOTICE, modules | {"pointers.f90": pointer_associations()})


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
