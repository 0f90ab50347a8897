"""Writes the generated part of libmpi.so.12, which offers MPICH's ABI over the standard one.

A name that ends in _in turns a value of MPICH's into ours, and one that ends in _out does the reverse.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from interface import Family, Function, Parameter, c_type, read_chapters, read_families, read_functions, sections, write_files
from steps import Steps

NOTICE = "/* Generated from src/abi/interface by src/abi/generator/mpich.py. */"
GPU_QUERIES = ["GPU_query_support", *(f"Query_{kind}_support" for kind in ("cuda", "hip", "ze"))]
FLAGS = ("assertion", "access_mode")

FAMILIES = {family.name: family for family in read_families()}
HANDLES = [name for name, family in FAMILIES.items() if family.kind == "handle" and not name.startswith("T_")]
CALLBACKS = {callback.name: callback for callback in read_chapters()[0].functions}
FUNCTIONS = read_functions()
EXTRAS = [(kind, line.split()) for (kind, _), _, lines in sections("mpich.txt") for line in lines]
EXPORTS = {words[0]: words[1] for kind, words in EXTRAS if kind == "exports"}
EXTENSIONS = {words[0]: words[1] for kind, words in EXTRAS if kind == "extensions"}
MISSING = [name for kind, words in EXTRAS if kind == "missing" for name in words]


def family_of(parameter: Parameter) -> str | None:
    """The name that the parameter's _in and _out functions start with, if it needs any."""
    names = [parameter.type, *parameter.notes]
    return next((name for name in names if name in HANDLES or is_numbers(name)), None)


def is_numbers(name: str) -> bool:
    return name in FAMILIES and FAMILIES[name].kind != "handle"


def mpich_type(name: str) -> str:
    if name in CALLBACKS or name in ("Status", "File"):
        return f"Mpich{name}"
    return "int" if name in HANDLES or is_numbers(name) else c_type(name)


def parameter_list(function: Function, mpich: bool) -> str:
    texts = [each.declaration(mpich_type(each.type) if mpich else None) for each in function.parameters]
    return ", ".join(texts + ["..."] * function.variadic) or "void"


def pairs_of(family: Family) -> dict[int, int]:
    """MPICH's values to ours, closed into a permutation: so no invalid value becomes a valid one."""
    pairs = {int(each.mpich, 0): int(each.value, 0) for each in family.constants if each.mpich}
    pairs.update(zip(sorted(set(pairs.values()) - set(pairs)), sorted(set(pairs) - set(pairs.values()))))
    return {theirs: ours for theirs, ours in pairs.items() if theirs != ours}


def number_converter(family: Family, name: str, pairs: dict[int, int]) -> Iterator[str]:
    kind = {"buffer": "intptr_t", "displacement": "MPI_Offset"}.get(family.name, "int")
    yield f"static inline {kind} {name}({kind} value)\n{{"
    if family.name in FLAGS:
        moved = " | ".join(f"(value & {old} ? {new} : 0)" for old, new in pairs.items())
        yield f"    return (value & ~{sum(pairs)}) | {moved};\n}}\n"
        return
    yield f"    if (LIKELY(value < {min(pairs)} || value > {max(pairs)}))\n        return value;"
    yield "    switch (value) {"
    yield from (f"    case {old}: return {new};" for old, new in pairs.items())
    yield "    default: return value;\n    }\n}\n"


def handle_converter(family: Family) -> Iterator[str]:
    name, null = family.name, family.constants[0]
    lookup = f"handle == {null.mpich} ? MPI_{null.name} : handle_in(handle)" if name == "Message" else "handle_in(handle)"
    yield f"static ALWAYS_INLINE MPI_{name} {name}_in(int handle)\n{{\n    return {lookup};\n}}\n"
    yield f"static ALWAYS_INLINE int {name}_out(MPI_{name} handle)\n{{\n    return handle_out(handle);\n}}\n"


def pass_array(parameter: Parameter, length: str, steps: Steps) -> None:
    name, family, ours = parameter.name, family_of(parameter), f"our_{parameter.name}"
    theirs = f"statuses_given({name})" if parameter.type == "Status" else name
    each = f"for (int64_t i = 0; i < {name}_length; i++)"
    steps.before += [
        f"{c_type(parameter.type)} {name}_near[NEAR_ELEMENTS];",
        f"const int64_t {name}_length = {theirs} ? {length} : 0;",
        f"{c_type(parameter.type)} *const {ours} = array_take({name}_near, {name}_length, sizeof *{ours});",
    ]
    steps.allocated[ours] = f"{name}_near"
    steps.arguments.append(f"{theirs} ? {ours} : NULL")
    if parameter.type == "Status":
        steps.filling.append(f"{each} status_blank(&{ours}[i]);")
        steps.after.append(f"{each} status_store(&{name}[i], &{ours}[i]);")
    elif parameter.const or "inout" in parameter.notes:
        steps.filling.append(f"{each} {ours}[i] = {family}_in({name}[i]);")
        if not parameter.const:
            steps.after.append(f"{each} {store_null(parameter, f'{name}[i]', f'{ours}[i]')}")
    else:
        steps.filling.append(f"{each} {ours}[i] = 0;")
        written = f"{ours}[i]" if parameter.type in HANDLES else "outcome == MPI_SUCCESS"
        steps.after.append(f"{each} if ({written}) {name}[i] = {family}_out({ours}[i]);")


def store_null(parameter: Parameter, theirs: str, ours: str) -> str:
    """A handle that goes in and out either stays or becomes null. Another thread may be reading one that stays."""
    null = FAMILIES[parameter.type].constants[0]
    return f"if ({ours} == MPI_{null.name}) {theirs} = {null.mpich};"


def pass_status(parameter: Parameter, steps: Steps) -> None:
    name, ours = parameter.name, f"our_{parameter.name}"
    read = parameter.const or "inout" in parameter.notes
    steps.before.append(f"MPI_Status {ours};")
    steps.before.append(f"if (statuses_given({name})) " + (f"status_load(&{ours}, {name});" if read else f"status_blank(&{ours});"))
    steps.arguments.append(f"statuses_given({name}) ? &{ours} : NULL")
    if not parameter.const:
        steps.after.append(f"if (statuses_given({name})) status_store({name}, &{ours});")


def pass_pointer(parameter: Parameter, family: str, steps: Steps) -> None:
    name, ours, is_handle = parameter.name, f"our_{parameter.name}", family in HANDLES
    read = "inout" in parameter.notes
    steps.before.append(f"{c_type(parameter.type)} {ours} = {f'{name} ? {family}_in(*{name}) : 0' if read else '0'};")
    steps.arguments.append(f"{name} ? &{ours} : NULL")
    if is_handle and read:
        steps.after.append(f"if ({name}) {{ {store_null(parameter, f'*{name}', ours)} }}")
    else:
        written = ours if is_handle else "outcome == MPI_SUCCESS"
        steps.after.append(f"if ({name} && {written}) *{name} = {family}_out({ours});")


def pass_parameter(parameter: Parameter, steps: Steps) -> None:
    name, family, length = parameter.name, family_of(parameter), parameter.note("length")
    if length:
        pass_array(parameter, length, steps)
    elif parameter.type == "Status":
        pass_status(parameter, steps)
    elif "buffer_address" in parameter.notes:
        steps.arguments.append(name)
        steps.after.append(f"if (outcome == MPI_SUCCESS) *(void **){name} = (void *)buffer_out((intptr_t)*(void **){name});")
    elif family == "buffer":
        steps.arguments.append(f"(void *)buffer_in((intptr_t){name})")
    elif family and parameter.stars:
        pass_pointer(parameter, family, steps)
    elif family and not parameter.brackets:
        steps.arguments.append(f"{family}_in({name})")
    elif family:
        raise ValueError(f"the array {name} needs a length")
    else:
        steps.arguments.append(name)


def translation(function: Function) -> Iterator[str]:
    steps = Steps()
    for parameter in function.parameters:
        pass_parameter(parameter, steps)
    refusal = f'refuse_memory("PMPI_{function.name}")'
    body = steps.statements(c_type(function.result), f"native.{function.name}", refusal)
    body.append("return result_out(outcome);" if function.result == "int" else "return outcome;")
    yield f"{prototype(function)}\n{{"
    yield from (f"    {line}" for line in body)
    yield "}\n"


def prototype(function: Function) -> str:
    return f"{c_type(function.result)} translated_{function.name}({parameter_list(function, True)})"


def by_hand(function: Function) -> bool:
    takes_callback = any(parameter.type in CALLBACKS for parameter in function.parameters)
    return takes_callback or function.variadic or function.name.endswith(("_toint", "_fromint"))


def translated() -> list[Function]:
    return [each for each in FUNCTIONS if not by_hand(each)]


def native_header() -> Iterator[str]:
    yield "#pragma once\n\n#include <mpi.h>\n\ntypedef struct {"
    yield from (f"    __typeof__(PMPI_{each.name}) *{each.name};" for each in FUNCTIONS)
    yield "} Native;"


def translation_header() -> Iterator[str]:
    yield '#pragma once\n\n#include "src/abi/mpich/runtime.h"\n'
    everything = [*FUNCTIONS, *CALLBACKS.values()]
    used = {family_of(parameter) for function in everything for parameter in function.parameters}
    for name, family in FAMILIES.items():
        if name in HANDLES and name != "File":
            yield from handle_converter(family)
        elif is_numbers(name) and name in (*used, "flavor", "model"):
            stem, pairs = "error_class" if name == "error" else name, pairs_of(family)
            yield from number_converter(family, f"{stem}_in", pairs)
            yield from number_converter(family, f"{stem}_out", {ours: theirs for theirs, ours in pairs.items()})
    for name, callback in CALLBACKS.items():
        yield f"typedef {callback.result} Mpich{name}({parameter_list(callback, True)});"
    yield from (f"{prototype(function)};" for function in translated())


def functions_source() -> Iterator[str]:
    yield '#include "src/abi/mpich/lengths.h"\n#include "src/abi/mpich/status.h"\n'
    yield "unsigned predefined_out[PREDEFINED_HANDLES] = {"
    handles = {each.value: each.mpich for name in HANDLES for each in FAMILIES[name].constants}
    yield from (f"    [{ours}] = {theirs}," for ours, theirs in handles.items())
    yield "};\n\nconst char native_names[] ="
    yield from (f'    "PMPI_{each.name}\\0"' for each in FUNCTIONS)
    yield "    ;\n"
    for function in translated():
        yield from translation(function)
    for name in MISSING:
        yield f'int MPIX_{name}(void) {{ end_for_missing("MPIX_{name}"); }}'


def linker_script() -> Iterator[str]:
    """C could not give these names, since mpi.h declares them with other types."""
    for function in FUNCTIONS:
        if by_hand(function) and function.name not in EXPORTS:
            raise ValueError(f"mpich.txt has to say what stands behind {function.name}")
    for name, target in {**{each.name: f"translated_{each.name}" for each in translated()}, **EXPORTS}.items():
        yield f"MPI_{name} = {target};\nPMPI_{name} = {target};"
    yield from (f"MPIX_{name} = {target};\nPMPIX_{name} = {target};" for name, target in EXTENSIONS.items())
    yield from (f"PMPIX_{name} = MPIX_{name};" for name in [*MISSING, *GPU_QUERIES])


def main(folder: Path) -> None:
    files = {
        "native.h": native_header(),
        "translation.h": translation_header(),
        "functions.c": functions_source(),
        "names.ld": linker_script(),
    }
    write_files(folder, NOTICE, files)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
