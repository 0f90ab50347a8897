"""Reads the description of MPI's interface in src/abi/interface."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).resolve().parent.parent / "interface"
PARAMETER = re.compile(r"(const )?(\w+)(?:\|(\w+))? (\**)(\w+)((?:\[\d*\])*)(?: @(.+))?")
FUNCTION = re.compile(r"(\w+)(\[_c\])?\((.*)\)(?: -> (\w+))?")


def c_type(name: str) -> str:
    """MPI's own types are the ones that start with a capital."""
    return f"MPI_{name}" if name[0].isupper() else name


@dataclass(frozen=True)
class Constant:
    name: str
    value: str
    mpich: str | None
    type: str


@dataclass(frozen=True)
class Family:
    kind: str
    name: str
    title: str
    constants: list[Constant]


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    const: bool
    stars: str
    brackets: str
    notes: tuple[str, ...]

    def note(self, key: str) -> str | None:
        """The value of the note @key=value."""
        return next((note.removeprefix(f"{key}=") for note in self.notes if note.startswith(f"{key}=")), None)

    def declaration(self, base: str | None = None) -> str:
        qualifier = "const " if self.const else ""
        return f"{qualifier}{base or c_type(self.type)} {self.stars}{self.name}{self.brackets}"


@dataclass(frozen=True)
class Function:
    name: str
    result: str
    parameters: list[Parameter]
    variadic: bool


@dataclass(frozen=True)
class Chapter:
    kind: str
    name: str
    title: str
    functions: list[Function]


def sections(file: str) -> Iterator[tuple[list[str], str, list[str]]]:
    """Yields the words of each heading, its title, and the lines indented under it."""
    text = re.sub(r"(?m)^ *#.*\n", "", (FOLDER / file).read_text())
    for block in text.strip().split("\n\n"):
        heading, *lines = block.split("\n")
        words, title = heading.split(": ", 1)
        yield words.split(), title, [line.strip() for line in lines]


def read_families() -> list[Family]:
    families = []
    for (kind, name, *given), title, lines in sections("constants.txt"):
        constants = []
        for line in lines:
            constant, value, mpich, *own = line.split()
            constants.append(Constant(constant, value, None if mpich == "-" else mpich, [*own, *given, name][0]))
        families.append(Family(kind, name, title, constants))
    return families


def parse_parameter(text: str, large: bool) -> Parameter:
    match = PARAMETER.fullmatch(text)
    if not match:
        raise ValueError(f"cannot read the parameter '{text}'")
    const, base, large_base, stars, name, brackets, notes = match.groups()
    chosen = large_base if large and large_base else base
    return Parameter(name, chosen, bool(const), stars, brackets, tuple(notes.split(" @")) if notes else ())


def parse_functions(line: str) -> Iterator[Function]:
    """Yields the function on a line, and then its large-count form if it has one."""
    match = FUNCTION.fullmatch(line)
    if not match:
        raise ValueError(f"cannot read the function '{line}'")
    name, has_large, listed, result = match.groups()
    texts = [text for text in listed.split(", ") if text not in ("", "...")]
    for suffix in ("", "_c") if has_large else ("",):
        parameters = [parse_parameter(text, bool(suffix)) for text in texts]
        yield Function(name + suffix, result or "int", parameters, listed.endswith("..."))


def read_chapters(file: str = "functions.txt") -> list[Chapter]:
    return [
        Chapter(kind, name, title, [function for line in lines for function in parse_functions(line)])
        for (kind, name), title, lines in sections(file)
    ]


def read_functions() -> list[Function]:
    return [function for chapter in read_chapters() if chapter.kind == "functions" for function in chapter.functions]


def write_files(folder: Path, notice: str, files: dict[str, Iterator[str]]) -> None:
    for name, lines in files.items():
        (folder / name).write_text("\n".join([notice, *lines, ""]))
