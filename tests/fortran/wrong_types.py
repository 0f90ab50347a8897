"""Calls with arguments of the wrong type do not compile, in either module, and the right ones do.

usage: wrong_types.py MPIFORT
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

DECLARATIONS = """\
integer :: n, e, numbers(4), words(MPI_STATUS_SIZE)
integer(MPI_ADDRESS_KIND) :: wide
integer(2) :: short
real :: x(4)
logical :: flag
character(9) :: text
{Comm} :: comm
{Datatype} :: datatype
{Op} :: op
{Request} :: request, requests(2)"""

# A right call, with a part of it and what must not stand in its place.
EITHER = [
    ("MPI_Send(x, n, datatype, 0, 0, comm, e)", " n,", " x(1),"),
    ("PMPI_Send(x, n, datatype, 0, 0, comm, e)", " n,", " short,"),
    ("MPI_Send(x, n, datatype, 0, 0, comm, e)", " 0, 0,", " 0,"),
    ("MPI_Recv(x, n, datatype, 0, 0, comm, MPI_STATUS_IGNORE, e)", "MPI_STATUS_IGNORE", "n"),
    ("MPI_Comm_rank(comm, n, e)", " n,", " wide,"),
    ("MPI_Comm_rank(comm, rank=n, ierror=e)", "rank=", "size="),
    ("MPI_Initialized(flag, e)", "flag", "n"),
    ("MPI_Cart_sub(comm, [flag], comm, e)", "[flag]", "numbers"),
    ("MPI_Comm_set_name(comm, text, e)", "text", "n"),
    ("MPI_Get_address(x, wide, e)", "wide", "n"),
    ("MPI_Comm_set_attr(comm, n, wide, e)", "wide", "n"),
    ("MPI_Type_create_hvector(n, n, wide, MPI_REAL, datatype, e)", "wide", "8"),
    ("MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)", "requests", "request"),
    ("MPI_Op_create(reduce, flag, op, e)", "reduce", "n"),
]
WITH_INTEGERS = [("MPI_Barrier(comm, e)", ", e", ""), ("MPI_Send(x, n, datatype, 0, 0, comm, e)", " n,", " wide,")]
WITH_TYPES = [
    ("MPI_Send(x, wide, datatype, 0, 0, comm)", "datatype, 0, 0, comm", "comm, 0, 0, datatype"),
    ("MPI_Barrier(comm)", "comm", "n"),
    ("MPI_Wait(request, MPI_STATUS_IGNORE)", "MPI_STATUS_IGNORE", "words"),
    ("MPI_Comm_free(comm)", "comm", "MPI_COMM_WORLD"),
    ("MPI_Op_create(reduce, flag, op)", "reduce", "MPI_COMM_DUP_FN"),
    ("MPI_Op_create(reduce, flag, op)", "create", "create_c"),
]


def refused_lines(compiler: str, lines: list[str]) -> set[int]:
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "calls.f90").write_text("\n".join([*lines, "end", ""]))
        run = subprocess.run([compiler, "-fsyntax-only", "calls.f90"], cwd=folder, capture_output=True, text=True)
    found = {int(number) for number in re.findall(r"calls\.f90:(\d+)", run.stderr)}
    if bool(found) != bool(run.returncode):
        sys.exit(f"the compiler ends with {run.returncode}, and says: {run.stderr}")
    return found


def faults(compiler: str, module: str, cases: list[tuple[str, str, str]]) -> list[str]:
    typed = module == "mpi_f08"
    handles = {name: f"type(MPI_{name})" if typed else "integer" for name in ("Comm", "Datatype", "Op", "Request")}
    start = [f"use {module}", "implicit none", *DECLARATIONS.format(**handles).split("\n")]
    start.append("procedure(MPI_User_function) :: reduce" if typed else "external :: reduce")
    right = start + [f"call {call}" for call, _, _ in cases]
    wrong = start + [f"call {call.replace(part, other)}" for call, part, other in cases]
    refused = refused_lines(compiler, wrong)
    found = [f"{module} refuses: {right[number - 1]}" for number in refused_lines(compiler, right)]
    return found + [f"{module} takes: {wrong[i]}" for i in range(len(start), len(wrong)) if i + 1 not in refused]


if __name__ == "__main__":
    everything = faults(sys.argv[1], "mpi", EITHER + WITH_INTEGERS) + faults(sys.argv[1], "mpi_f08", EITHER + WITH_TYPES)
    sys.exit("\n".join(everything) or None)
