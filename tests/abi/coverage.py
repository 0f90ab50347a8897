"""Lists, by chapter, the functions of mpi.h that the library lacks or that no test calls. Fails if any does.

usage: coverage.py BUILD
"""

import re
import subprocess
import sys
from pathlib import Path

HEADER = Path(__file__).resolve().parents[2] / "include/mpi.h"
FUNCTIONS_IN_MPI_5 = 664


def symbols(options: list[str], files: list[Path]) -> set[str]:
    if not files:
        return set()
    command = ["nm", "--format=just-symbols", *options, *map(str, files)]
    return set(subprocess.run(command, check=True, capture_output=True, text=True).stdout.split())


def declared() -> dict[str, list[str]]:
    blocks = re.findall(r"(?m)^/\* (.*) \*/\n((?:.+\n)+)", HEADER.read_text())
    return {title: re.findall(r"(?m)^\w+ (MPI_\w+)\(", block) for title, block in blocks}


def main(build: Path) -> int:
    library = build / "lib/libmpi_abi.so.1"
    exported = {name for name in symbols(["--dynamic", "--defined-only"], [library]) if not name.startswith("strand_")}
    # The programs of MPICH's ABI call the same names in another library.
    called = symbols(["--undefined-only"], [path for path in build.glob("tests/**/*.o") if not path.match("mpich*")])
    chapters = declared()
    everything = {name for names in chapters.values() for name in names}
    faults = {"exported but not declared": sorted(exported - everything - {f"P{name}" for name in everything})}
    # A profiler would see such calls, and libmpi.so.12 would take them for calls in MPICH's ABI.
    relocations = subprocess.run(["readelf", "-rW", library], check=True, capture_output=True, text=True).stdout
    faults["called by the library through the dynamic linker"] = re.findall(r"\bP?MPI_\w+", relocations)
    for title, names in chapters.items():
        faults[f"{title}: not in the library"] = [name for name in names if not {name, f"P{name}"} <= exported]
        faults[f"{title}: called by no test"] = [name for name in names if name not in called]
    for fault, names in faults.items():
        if names:
            print(f"{fault}: {' '.join(names)}")
    print(f"{len(everything)} declared, {len(everything & exported)} exported, {len(everything & called)} called by tests")
    return int(any(faults.values()) or len(everything) != FUNCTIONS_IN_MPI_5)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
