"""Sizes in bytes, as people write them."""

import re
from argparse import ArgumentTypeError
from fractions import Fraction

from .workloads import KIB, MIB

WORD = 8
LARGEST = 256 * MIB
UNITS = {"": 1, "k": KIB, "m": MIB, "g": KIB * MIB}


def size_text(size: int) -> str:
    for unit, name in ((MIB, "MiB"), (KIB, "KiB")):
        if size % unit == 0:
            return f"{size // unit} {name}"
    return f"{size} B"


def one_size(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]{1,12})?)(?:([kmg])i?)?(?:b|bytes?)?", text, re.ASCII | re.IGNORECASE)
    if not found:
        raise ArgumentTypeError(f"'{text}' is not a size such as 64, 16K or 1MiB")
    size = Fraction(found[1]) * UNITS[(found[2] or "").lower()]
    if size % WORD or not WORD <= size <= LARGEST:
        raise ArgumentTypeError(f"'{text}' is not a multiple of {WORD} bytes from {WORD} B to {size_text(LARGEST)}")
    return int(size)


def size_range(text: str) -> list[int]:
    """FIRST..LAST or FIRST..LAST:FACTOR, with both ends."""
    found = re.fullmatch(r"(.+?)\.\.([^:]+)(?::([0-9]{1,9}))?", text)
    if not found or int(found[3] or 4) < 2:
        raise ArgumentTypeError(f"'{text}' is not a range such as 8..4M, or 8..4M:2 with a factor of 2 or more")
    sizes, last = [one_size(found[1])], one_size(found[2])
    if sizes[0] > last:
        raise ArgumentTypeError(f"the range '{text}' ends below its start")
    while sizes[-1] < last:
        sizes.append(min(sizes[-1] * int(found[3] or 4), last))
    return sizes


def size_list(text: str) -> list[int]:
    """Commas or spaces part the items, but a space may also stand before a unit or around the dots."""
    words = re.sub(r"\s+(?=[A-Za-z:]|\.\.)|(?:(?<=\.\.)|(?<=:))\s+", "", text).replace(",", " ").split() or [""]
    return sorted({size for word in words for size in (size_range(word) if ".." in word else [one_size(word)])})
