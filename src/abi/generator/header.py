"""Prints mpi.h."""

import re
import textwrap
from collections.abc import Iterator

from interface import Constant, Family, Function, c_type, read_chapters, read_families

OPENING = """\
/* Strand's mpi.h: the C interface of MPI 5.0, in the standard ABI.
 *
 * Generated from src/abi/interface by the build target `refresh`; change the description, not this file. */
#ifndef STRAND_MPI_H
#define STRAND_MPI_H

/* clang-format off */

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef intptr_t MPI_Aint;
typedef int64_t MPI_Offset;
typedef int64_t MPI_Count;

typedef struct {
    int MPI_SOURCE;
    int MPI_TAG;
    int MPI_ERROR;
    int MPI_internal[5];
} MPI_Status;

/* For C code that Fortran calls. These are not part of the standard ABI. */
typedef int MPI_Fint;
typedef struct {
    MPI_Fint MPI_SOURCE;
    MPI_Fint MPI_TAG;
    MPI_Fint MPI_ERROR;
    MPI_Fint MPI_internal[5];
} MPI_F08_status;
extern MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
extern MPI_F08_status *MPI_F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE;"""

CLOSING = """
#ifdef __cplusplus
}
#endif

#endif"""


def value_of(constant: Constant) -> str:
    if constant.type != "int":
        spaced = re.sub(r"\*+", r" \g<0>", c_type(constant.type))
        return f"(({spaced}){constant.value})"
    return f"({constant.value})" if constant.value.startswith("-") else constant.value


def family_lines(family: Family) -> Iterator[str]:
    yield f"\n/* {family.title} */"
    if family.kind == "enum":
        yield f"typedef enum MPI_{family.name} {{"
        yield ",\n".join(f"    MPI_{constant.name} = {constant.value}" for constant in family.constants)
        yield f"}} MPI_{family.name};"
        return
    if family.kind == "handle":
        yield f"typedef struct MPI_ABI_{family.name} *MPI_{family.name};"
    width = max((len(constant.name) for constant in family.constants), default=0)
    for constant in family.constants:
        yield f"#define MPI_{constant.name:{width}} {value_of(constant)}"


def declaration(start: str, function: Function) -> str:
    """Breaks lines between parameters only."""
    texts = [parameter.declaration() for parameter in function.parameters] + ["..."] * function.variadic
    listed = ", ".join(text.replace(" ", "~") for text in texts) or "void"
    return textwrap.fill(f"{start}({listed});", 110, subsequent_indent="    ").replace("~", " ")


def header_lines() -> Iterator[str]:
    yield OPENING
    for family in read_families():
        yield from family_lines(family)
    callbacks, *chapters = read_chapters()
    yield f"\n/* {callbacks.title} */"
    for callback in callbacks.functions:
        yield declaration(f"typedef {callback.result} MPI_{callback.name}", callback)
        if callback.name.endswith("errhandler_function"):
            yield f"typedef MPI_{callback.name} MPI_{callback.name.removesuffix('function')}fn;"
    for prefix, remark in (("MPI", ""), ("PMPI", ", for profilers")):
        for chapter in chapters:
            yield f"\n/* {chapter.title}{remark} */"
            for function in chapter.functions:
                yield declaration(f"{c_type(function.result)} {prefix}_{function.name}", function)
    yield CLOSING


if __name__ == "__main__":
    print("\n".join(header_lines()))
