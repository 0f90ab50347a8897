"""Derives the test of legal arguments from the description of MPI's interface.

usage: generate.py FOLDER    writes calls.c, with a caller for each function that moves data, and mpich/mpi.h
       generate.py           fails if a function with a buffer, a count or an array is left out of the test
"""

import dataclasses
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import header
from interface import Family, Function, Parameter, c_type, read_chapters, read_families

NOTICE = "/* Generated from src/abi/interface by tests/arguments/generate.py. */"

# Which member of Arguments each parameter takes. A buffer that may go either way is `data`.
MEMBERS = {
    "data.base": "buf buffer origin_addr sendbuf inbuf",
    "data.count": "count origin_count sendcount incount",
    "data.type": "datatype origin_datatype sendtype",
    "data.counts": "sendcounts",
    "data.displacements": "sdispls",
    "data.types": "sendtypes",
    "result.base": "recvbuf result_addr inoutbuf outbuf",
    "result.count": "recvcount result_count outcount",
    "result.type": "recvtype result_datatype",
    "result.counts": "recvcounts",
    "result.displacements": "rdispls displs",
    "result.types": "recvtypes",
    "target.count": "target_count",
    "target.type": "target_datatype",
    "rank": "dest root target_rank",
    "offset": "offset target_disp",
    "tag": "tag sendtag recvtag",
    "packed_size": "insize outsize",
    **{name: name for name in "source op comm win fh info partitions compare_addr datarep".split()},
    **{name: name for name in "request status message position".split()},
}
MEMBER_OF = {name: member for member, names in MEMBERS.items() for name in names.split()}
ARRAY_VIEWS = {"int": ".ints", "Count": ".counts", "Aint": ".addresses", "Datatype": ""}
PARTS = {"p2p": "POINT_TO_POINT", "collectives": "COLLECTIVES", "rma": "ONE_SIDED", "io": "FILES", "datatypes": "LOCAL"}

# Their buffer always holds one value, so no form of it is special.
SINGLE_VALUES = re.compile(r"T_(cvar|pvar|event)_(read|readreset|write|copy)")


def is_buffer(parameter: Parameter) -> bool:
    return parameter.type == "void" and bool(re.search(r"buf|_addr$|^base$|^location$", parameter.name))


def is_of_interest(function: Function) -> bool:
    return not SINGLE_VALUES.fullmatch(function.name) and any(
        is_buffer(each) or each.brackets or (each.name.endswith("count") and not each.stars)
        for each in function.parameters
    )


def moves_data(function: Function) -> bool:
    return any(map(is_buffer, function.parameters)) and all(each.name in MEMBER_OF for each in function.parameters)


def argument(function: Function, parameter: Parameter) -> str:
    member = MEMBER_OF[parameter.name]
    if parameter.name == "displs" and "scatterv" in function.name.lower():
        member = "data.displacements"
    if parameter.name == "position":
        return f"&arguments->position{ARRAY_VIEWS[parameter.type]}"
    if parameter.name in ("request", "status", "message"):
        return f"&arguments->{member}"
    if parameter.type == "char":
        return f"arguments->{member}"
    if parameter.brackets:
        return f"arguments->{member}{ARRAY_VIEWS[parameter.type]}"
    return f"{'(int)' if parameter.type == 'int' else ''}arguments->{member}"


def row(function: Function, part: str) -> str:
    name = function.name.removesuffix("_c").lower()
    form = "BLOCKING"
    if name.endswith("_init"):
        name, form = name.removesuffix("_init"), "PERSISTENT"
    elif any(each.name == "request" for each in function.parameters):
        name, form = re.sub(r"^(file_)?[ir]", r"\1", name), "NONBLOCKING"
    return f'    {{"MPI_{function.name}", "{name}", {part}, {form}, call_{function.name}}},'


def driven() -> list[tuple[Function, str]]:
    return [
        (function, PARTS[chapter.name])
        for chapter in read_chapters()
        if chapter.name in PARTS
        for function in chapter.functions
        if moves_data(function)
    ]


def calls_source() -> Iterator[str]:
    yield '#include "tests/arguments/calls.h"\n'
    for function, _ in driven():
        passed = ", ".join(argument(function, each) for each in function.parameters)
        yield f"static int call_{function.name}(Arguments *arguments) {{ return MPI_{function.name}({passed}); }}"
    yield "\nconst Call calls[] = {"
    yield from (row(function, part) for function, part in driven())
    yield "};\nconst int call_count = sizeof calls / sizeof *calls;"


def mpich_family(family: Family) -> Iterator[str]:
    constants = [dataclasses.replace(each, value=each.mpich) for each in family.constants if each.mpich]
    integer = family.kind == "handle" and family.name != "File" and not family.name.startswith("T_")
    if integer:
        yield f"typedef int MPI_{family.name};"
    yield from header.family_lines(Family("constants" if integer else family.kind, family.name, family.title, constants))


def mpich_header() -> Iterator[str]:
    """As much of MPICH's mpi.h as the test needs."""
    yield "#pragma once\n\n#include <stdint.h>\n"
    yield "typedef intptr_t MPI_Aint;\ntypedef int64_t MPI_Offset, MPI_Count;"
    yield "typedef struct { int count[2], MPI_SOURCE, MPI_TAG, MPI_ERROR; } MPI_Status;"
    yield "extern int *const MPI_UNWEIGHTED, *const MPI_WEIGHTS_EMPTY;"
    for family in read_families():
        yield from mpich_family(family)
    for chapter in (each for each in read_chapters() if each.kind in ("callbacks", "functions")):
        start = "typedef " if chapter.kind == "callbacks" else ""
        for function in chapter.functions:
            yield header.declaration(f"{start}{c_type(function.result)} MPI_{function.name}", function)


def left_out() -> list[str]:
    """The program itself fails if it leaves out a function that has a caller."""
    written = "".join(path.read_text() for path in Path(__file__).parent.glob("*.c"))
    covered = {function.name for function, _ in driven()} | set(re.findall(r"ACCEPTED\(\s*MPI_(\w+)\(", written))
    functions = [each for chapter in read_chapters() if chapter.kind == "functions" for each in chapter.functions]
    return [f"MPI_{each.name}" for each in functions if is_of_interest(each) and each.name not in covered]


def main(arguments: list[str]) -> str | None:
    if not arguments:
        missing = left_out()
        return f"no test of legal arguments calls {' '.join(missing)}" if missing else None
    (Path(arguments[0]) / "mpich").mkdir(exist_ok=True)
    for name, lines in {"calls.c": calls_source(), "mpich/mpi.h": mpich_header()}.items():
        (Path(arguments[0]) / name).write_text("\n".join([NOTICE, *lines, ""]))
    return None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
