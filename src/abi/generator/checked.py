"""Writes the functions that MPI calls go to under Memcheck or ThreadSanitizer: see src/checkers/use.h."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from interface import Function, c_type, read_functions, write_files

NOTICE = "/* Generated from src/abi/interface by src/abi/generator/checked.py. */"
HEADERS = ("collectives", "divert", "pending")

# A pattern matches whole names without _c, and all that match apply. In a step, $ stands for the call's Use.
Rules = dict[str, list[str]]

ARRAY = "count, datatype"
SENT, RECEIVED = "sendcount, sendtype", "recvcount, recvtype"
RESULT = "flags_of_result(sendbuf), recvbuf"
PARTNERS, AT_ROOT, WITH_ROOT = "blocks_of_partners(comm)", "blocks_at_root(comm, root)", "blocks_with_root(comm, root)"
TARGETS, SOURCES = "blocks_of_neighbours(comm, true)", "blocks_of_neighbours(comm, false)"
ORIGIN = "origin_addr, origin_count, origin_datatype"
IF_OPERAND = "if (op != MPI_NO_OP) "


def sent(blocks: str = "1") -> str:
    return f"use_blocks($, AREA_READ, sendbuf, {blocks}, {SENT})"


def received(blocks: str) -> str:
    return f"use_blocks($, {RESULT}, {blocks}, {RECEIVED})"


def sent_v(blocks: str, places: str) -> str:
    return f"use_placed_blocks($, AREA_READ, sendbuf, {blocks}, NUMBERS(sendcounts), NUMBERS({places}), sendtype)"


def received_v(blocks: str, places: str) -> str:
    return f"use_placed_blocks($, {RESULT}, {blocks}, NUMBERS(recvcounts), NUMBERS({places}), recvtype)"


def exchanges(name: str, targets: str, sources: str) -> Rules:
    return {
        f"{name}gather": [sent(f"{targets} > 0"), received(sources)],
        f"{name}gatherv": [sent(f"{targets} > 0"), received_v(sources, "displs")],
        f"{name}toall": [sent(targets), received(sources)],
        f"{name}toallv": [sent_v(targets, "sdispls"), received_v(sources, "rdispls")],
        f"{name}toallw": [
            f"use_typed_blocks($, AREA_READ, sendbuf, {targets}, NUMBERS(sendcounts), NUMBERS(sdispls), sendtypes)",
            f"use_typed_blocks($, {RESULT}, {sources}, NUMBERS(recvcounts), NUMBERS(rdispls), recvtypes)",
        ],
    }


COLLECTIVES: Rules = {
    "Barrier": [],
    "Bcast": [f"use_bcast($, buffer, {ARRAY}, root, comm)"],
    "Gather": [sent(WITH_ROOT), received(AT_ROOT)],
    "Gatherv": [sent(WITH_ROOT), received_v(AT_ROOT, "displs")],
    "Scatter": [sent(AT_ROOT), received(WITH_ROOT)],
    "Scatterv": [sent_v(AT_ROOT, "displs"), received(WITH_ROOT)],
    **exchanges("All", PARTNERS, PARTNERS),
    **exchanges("Neighbor_all", TARGETS, SOURCES),
    "Reduce": [
        f"use_blocks($, AREA_READ, sendbuf, {WITH_ROOT}, {ARRAY})",
        f"use_blocks($, {RESULT}, {AT_ROOT} > 0, {ARRAY})",
    ],
    "Allreduce|Scan": [f"use_memory($, AREA_READ, sendbuf, {ARRAY})", f"use_memory($, {RESULT}, {ARRAY})"],
    "Exscan": [f"use_exscan($, sendbuf, recvbuf, {ARRAY}, comm)"],
    "Reduce_scatter": ["use_reduce_scatter($, sendbuf, recvbuf, NUMBERS(recvcounts), 0, datatype, comm)"],
    "Reduce_scatter_block": ["use_reduce_scatter($, sendbuf, recvbuf, (Numbers){0}, recvcount, datatype, comm)"],
}

# These come before the operation starts.
DESCRIPTIONS: Rules = {
    **{f"I?({name})(_init)?": [*steps, "use_meets_others($)"] for name, steps in COLLECTIVES.items()},
    "I?[BRS]?send(_init)?": [f"use_send($, buf, {ARRAY}, dest, tag, comm)"],
    "I?Ssend(_init)?": ["use_meets_others($)"],
    "I?Recv(_init)?": [f"use_receive($, AREA_WRITTEN, buf, {ARRAY}, source, tag, comm)"],
    "I?Mrecv": [f"use_matched_receive($, buf, {ARRAY}, message)"],
    "M?Probe": ["use_probe($, source, tag, comm)"],
    "I?Sendrecv": [
        f"use_send($, sendbuf, {SENT}, dest, sendtag, comm)",
        f"use_receive($, AREA_WRITTEN, recvbuf, {RECEIVED}, source, recvtag, comm)",
    ],
    "I?Sendrecv_replace": [
        "use_send($, buf, source == MPI_PROC_NULL ? count : 0, datatype, dest, sendtag, comm)",
        f"use_receive($, AREA_READ | AREA_WRITTEN, buf, {ARRAY}, source, recvtag, comm)",
    ],
    "Psend_init": ["use_send($, buf, use_partitions($, partitions, count), datatype, dest, tag, comm)"],
    "Precv_init": ["use_receive($, AREA_WRITTEN, buf, use_partitions($, partitions, count), datatype, source, tag, comm)"],
    "Start": ["pending_start(1, request)"],
    "Startall": ["pending_start(count, array_of_requests)"],
    "Pready": ["pending_ready_range(request, partition, partition)"],
    "Pready_range": ["pending_ready_range(request, partition_low, partition_high)"],
    "Pready_list": ["pending_ready_list(request, length, array_of_partitions)"],
    "Cancel": ["pending_hasten(request)"],
    "Grequest_complete": ["pending_hasten(&request)"],
    "Pack(_external)?": ["use_memory($, AREA_READ | AREA_LOCAL, inbuf, incount, datatype)"],
    "Unpack(_external)?": ["use_memory($, AREA_WRITTEN, outbuf, outcount, datatype)"],
    "Reduce_local": [
        f"use_memory($, AREA_READ | AREA_LOCAL, inbuf, {ARRAY})",
        f"use_memory($, AREA_WRITTEN, inoutbuf, {ARRAY})",
    ],
    "R?(Put|Accumulate)": [f"use_origin($, AREA_READ, {ORIGIN}, target_rank)"],
    "R?Get": [f"use_origin($, AREA_WRITTEN, {ORIGIN}, target_rank)"],
    "R?Get_accumulate": [
        f"{IF_OPERAND}use_origin($, AREA_READ, {ORIGIN}, target_rank)",
        "use_origin($, AREA_WRITTEN, result_addr, result_count, result_datatype, target_rank)",
    ],
    "Fetch_and_op": [f"{IF_OPERAND}use_origin($, AREA_READ, origin_addr, 1, datatype, target_rank)"],
    "Compare_and_swap": [
        "use_origin($, AREA_READ, origin_addr, 1, datatype, target_rank)",
        "use_origin($, AREA_READ, compare_addr, 1, datatype, target_rank)",
    ],
    "Fetch_and_op|Compare_and_swap": ["use_origin($, AREA_WRITTEN, result_addr, 1, datatype, target_rank)"],
    "File_I?write.*(?<!_end)": [f"use_memory($, AREA_READ, buf, {ARRAY})"],
    "File_I?read.*(?<!_end)": [f"use_memory($, AREA_WRITTEN, buf, {ARRAY})"],
    "File_.*_begin": ["use.outlasts_call = true"],
    "M?Recv|Sendrecv|File_read.*(?<!_end)(?<!_begin)": ["status = use_status($, status, &(MPI_Status){0})"],
    # Other calls in which processes may wait for each other, or learn of each other's progress.
    "Comm_(create(_group|_from_group)?|I?dup.*|split.*|accept|connect|disconnect|join|spawn.*|set_info)"
    "|Intercomm_.*|Cart_(create|sub)|(Dist_)?Graph_create.*|(Session_)?Finalize|(Publish|Lookup)_name"
    "|Win_(allocate.*|create(_dynamic)?|free|fence|(un)?lock.*|flush.*|sync|post|start|complete|wait|test)"
    "|R(put|accumulate|get|get_accumulate)|.*(Buffer_(detach|I?flush)|(detach|flush)_buffer)"
    "|File_(I?read.*|I?write.*|open|close|delete|sync|preallocate|seek_shared|set_(size|view|atomicity|info)"
    "|get_(size|position_shared))": ["use_meets_others($)"],
    # Calls whose effects another thread can see, by a query or in a callback.
    ".*_(set_attr|delete_attr|set_errhandler|free)|Attr_(put|delete)|Grequest_.*|T_event_(register|set).*"
    "|Init(_thread)?|Finalize": ["use_changes_object($)"],
    ".*_get_attr|Attr_get|Initialized|Finalized": ["use_reads_object($)"],
}

# These follow a call that has succeeded.
FINDINGS: Rules = {
    "Im?probe": ["if (*flag) use_probe($, source, tag, comm)"],
    "Parrived": ["if (*flag) pending_arrived(request, partition)"],
    "Wait(all)?": ["watch_end_all(&watch)"],
    "Test(all)?|Request_get_status(_all)?": ["if (*flag) watch_end_all(&watch)"],
    "(Wait|Test|Request_get_status_)any": ["watch_end_some(&watch, 1, indx)"],
    "(Wait|Test|Request_get_status_)some": ["watch_end_some(&watch, *outcount, array_of_indices)"],
    "Win_(fence|lock.*|sync|wait|test)": ["use_window_stores(win)"],
}

WATCHED = {
    "Wait|Test|Request_free": "1, request",
    "Request_get_status": "1, &request",
    "(Wait|Test|Request_get_status_)(all|any)": "count, array_of_requests",
    "(Wait|Test|Request_get_status_)some": "incount, array_of_requests",
}


def matches(pattern: str, function: Function) -> bool:
    return bool(re.fullmatch(pattern, function.name.removesuffix("_c"), re.IGNORECASE))


def steps_of(rules: Rules, function: Function) -> list[str]:
    return [step for pattern, steps in rules.items() if matches(pattern, function) for step in steps]


def body(function: Function) -> Iterator[str]:
    name, parameters = function.name, function.parameters
    makes_request = any(each.type == "Request" and each.stars and "inout" not in each.notes for each in parameters)
    persistent = makes_request and matches(".*_init", function)
    watched = next((requests for pattern, requests in WATCHED.items() if matches(pattern, function)), None)
    description, findings = steps_of(DESCRIPTIONS, function), steps_of(FINDINGS, function)

    yield "Use use"
    yield f"use_open($, PMPI_{name}, __builtin_return_address(0))"
    yield from description
    if description and not persistent:
        yield "use_start($)"
    if watched:
        yield f"const Watch watch = watch_open({watched})"
    yield f"{c_type(function.result)} outcome = PMPI_{name}({', '.join(each.name for each in parameters)})"
    yield from (f"if (outcome == MPI_SUCCESS) {step}" for step in findings)
    if watched:
        yield f"watch_close(&watch, {str(name != 'Request_free').lower()})"
    if makes_request:
        yield f"pending_add($, outcome, request, {str(persistent).lower()})"
    elif description or findings:
        yield "use_end($, outcome)"
    yield "use_close($)"
    yield "return outcome"


def source() -> Iterator[str]:
    functions = [each for each in read_functions() if not each.variadic]
    yield from (f'#include "src/checkers/{name}.h"' for name in HEADERS)
    for function in functions:
        declared = ", ".join(each.declaration() for each in function.parameters) or "void"
        yield f"\nstatic COLD {c_type(function.result)} checked_{function.name}({declared})\n{{"
        yield from (f"    {step.replace('$', '&use')};" for step in body(function))
        yield "}"
    yield "\nstatic Diversion diversions[] = {"
    yield from (f"    {{PMPI_{each.name}, checked_{each.name}}}," for each in functions)
    yield "};\n\n__attribute__((constructor)) static void divert_if_checked(void)\n{"
    yield "    if (checker != CHECKER_NONE)\n        divert_calls(diversions, COUNT_OF(diversions));\n}"


if __name__ == "__main__":
    write_files(Path(sys.argv[1]), NOTICE, {"checked.c": source()})
