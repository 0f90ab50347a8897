"""Lists, by chapter, the functions of mpi.h and mpi-ext.h that the library lacks or that no test calls. Fails if any does.
Does the same for the entry points of libmpifort_abi, if it has been built.

usage: coverage.py BUILD
"""

import re
import subprocess
import sys
from pathlib import Path

HEADER = Path(__file__).resolve().parents[2] / "include/mpi.h"
FUNCTIONS_IN_MPI_5 = 664
CONVERSIONS_FOR_FORTRAN = 28
VARIABLES = {f"MPI_{binding}_{name}_IGNORE" for binding in ("F", "F08") for name in ("STATUS", "STATUSES")}

ONLY_IN_C = re.compile(r"MPI_T_\w+|\w+_(toint|fromint|c2f|f2c|c2f08|f082c)")
ONLY_IN_FORTRAN = {"MPI_F_sync_reg": "void *buf"}
ONLY_WITH_INTEGERS = {"MPI_Keyval_create", "MPI_Keyval_free"}
KEEPS_BUFFER = re.compile(r"\w+(attach|attach_buffer|_begin|_end)(_c)?|MPI_(Free_mem|Get_address|F_sync_reg)")
# A `void *` with one of these names is an integer, a logical or a returned address in Fortran.
NO_BUFFERS = {"attribute_val", "extra_state", "baseptr", "buffer_addr", "logical_true", "logical_false"}


def symbols(options: list[str], files: list[Path]) -> set[str]:
    if not files:
        return set()
    command = ["nm", "--format=just-symbols", *options, *map(str, files)]
    return set(subprocess.run(command, check=True, capture_output=True, text=True).stdout.split())


def declared() -> dict[str, list[str]]:
    blocks = re.findall(r"(?m)^/\* (.*) \*/\n((?:.+\n)+)", HEADER.read_text())
    return {title: re.findall(r"(?m)^\w+ (MPI_\w+)\(", block) for title, block in blocks}


def fortran_names(name: str, parameters: str) -> list[str]:
    """The symbols of a procedure in mpif.h and mpi, and in mpi_f08."""
    names = [] if name.endswith("_c") else [f"{name}_", *[f"{name}_cptr_"] * ("baseptr" in parameters)]
    has_buffer = bool(set(re.findall(r"void \*(\w+)", parameters)) - NO_BUFFERS)
    if has_buffer:
        lasts = "MPI_Request" in parameters or "MPI_Win" in parameters or KEEPS_BUFFER.fullmatch(name)
        return [*map(str.lower, names), f"{name}_f08cfi" if lasts else f"{name}_f08ts_".lower()]
    return [each.lower() for each in names + [f"{name}_f08_"] * (name not in ONLY_WITH_INTEGERS)]


def fortran_entry_points() -> set[str]:
    """A large-count form is left out if Fortran could not tell it from the small one."""
    prototypes = re.findall(r"(?m)^\w+ (MPI_\w+)\(([^;]*)\);", HEADER.read_text())
    functions = {name: " ".join(text.split()).replace("MPI_Aint", "MPI_Count") for name, text in prototypes}
    found = {"mpi_sizeof_f08ts_"}
    for name, parameters in (functions | ONLY_IN_FORTRAN).items():
        if not ONLY_IN_C.fullmatch(name) and not (name.endswith("_c") and parameters == functions[name[:-2]]):
            found.update(fortran_names(name, parameters))
    return found


def fortran_faults(library: Path, called: set[str]) -> dict[str, list[str]]:
    exported = symbols(["--dynamic", "--defined-only"], [library])
    entries = fortran_entry_points()
    callbacks = {f"{name.lower()}_" for name in re.findall(r"(?m)^#define (MPI_\w+_FN(?:_NULL\w*)?) ", HEADER.read_text())}
    # The module calls those that keep their buffers by other names, and only profilers use the standard's.
    named = entries | {name.replace("_f08cfi", "_f08ts_").lower() for name in entries if name.endswith("_f08cfi")}
    wanted = named | {("P" if name[0] == "M" else "p") + name for name in named} | callbacks | {"strand_special_"}
    of_modules = {name for name in exported if re.match(r"__(strand_mpi_shared|mpi|mpi_f08)_MOD_|_QM(strand_mpi_shared|mpi)", name)}
    print(f"Fortran: {len(entries)} entry points, {len(entries & exported)} exported, {len(entries & called)} called by tests")
    return {
        "Fortran: not in the library": sorted(wanted - exported),
        "Fortran: exported but not declared": sorted(exported - wanted - of_modules),
        "Fortran: called by no test": sorted((entries | callbacks) - called),
    }


def main(build: Path) -> int:
    library = build / "lib/libmpi_abi.so.1"
    exported = {name for name in symbols(["--dynamic", "--defined-only"], [library]) if not name.startswith("strand_")}
    # The programs of MPICH's ABI call the same names in another library.
    called = symbols(["--undefined-only"], [path for path in build.glob("tests/**/*.o") if not path.match("mpich*")])
    extensions = re.findall(r"(?m)^int (MPIX_\w+)\(", HEADER.with_name("mpi-ext.h").read_text())
    chapters = declared() | {"Extensions": extensions}
    everything = {name for names in chapters.values() for name in names}
    faults = {"exported but not declared": sorted(exported - everything - {f"P{name}" for name in everything} - VARIABLES)}
    faults["variables not in the library"] = sorted(VARIABLES - exported)
    # A profiler would see such calls, and libmpi.so.12 would take them for calls in MPICH's ABI.
    relocations = subprocess.run(["readelf", "-rW", library], check=True, capture_output=True, text=True).stdout
    faults["called by the library through the dynamic linker"] = sorted(set(re.findall(r"\bP?MPIX?_\w+", relocations)) - VARIABLES)
    for title, names in chapters.items():
        faults[f"{title}: not in the library"] = [name for name in names if not {name, f"P{name}"} <= exported]
        faults[f"{title}: called by no test"] = [name for name in names if name not in called]
    if (fortran := build / "lib/libmpifort_abi.so.1").exists():
        faults |= fortran_faults(fortran, called)
    for fault, names in faults.items():
        if names:
            print(f"{fault}: {' '.join(names)}")
    print(f"{len(everything)} declared, {len(everything & exported)} exported, {len(everything & called)} called by tests")
    return int(any(faults.values()) or len(everything) != FUNCTIONS_IN_MPI_5 + CONVERSIONS_FOR_FORTRAN + len(extensions))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
