"""MPI's functions as Fortran sees them, for the generators of its modules and of their entry points."""

from dataclasses import dataclass
from enum import Enum, auto

from interface import Function, Parameter, read_chapters, read_families

FAMILIES = [family for family in read_families() if not any(each.name.startswith("T_") for each in family.constants[:1])]
HANDLES = {family.name: family for family in FAMILIES if family.kind == "handle" and family.constants}
CALLBACKS = {each.name: each for each in read_chapters()[0].functions if not each.name.startswith("T_")}

# MPI 2.0 deprecated these, so they have their interfaces of the mpi module in mpi_f08 too.
DEPRECATED = {"Attr_delete", "Attr_get", "Attr_put", "Keyval_create", "Keyval_free", "Copy_function", "Delete_function"}
STATUS_CONVERSIONS = {"Status_f2f08", "Status_f082f"}


class Kind(Enum):
    NUMBER = auto()
    LOGICAL = auto()
    HANDLE = auto()
    STATUS = auto()
    STRING = auto()
    CHOICE = auto()  # a buffer of any type
    POINTER = auto()  # a returned address
    PROCEDURE = auto()


@dataclass(frozen=True)
class Argument:
    parameter: Parameter

    @property
    def name(self) -> str:
        return "index" if self.parameter.name == "indx" else self.parameter.name

    @property
    def type(self) -> str:
        return self.parameter.note("integer") or ("int" if self.kind is Kind.LOGICAL else self.parameter.type)

    def has(self, note: str) -> bool:
        return note in self.parameter.notes

    @property
    def kind(self) -> Kind:
        base = self.parameter.type
        if self.has("logical"):
            return Kind.LOGICAL
        if self.has("pointer") or self.has("buffer_address"):
            return Kind.POINTER
        if base == "void" and not self.parameter.note("integer"):
            return Kind.CHOICE
        if base in ("Status", "F08_status", "Fint"):
            return Kind.STATUS
        if base in CALLBACKS:
            return Kind.PROCEDURE
        return Kind.HANDLE if base in HANDLES else Kind.STRING if base == "char" else Kind.NUMBER

    @property
    def is_weights(self) -> bool:
        return self.name.endswith("weights")

    @property
    def is_array(self) -> bool:
        if self.kind is Kind.STRING:
            return len(self.parameter.stars) + bool(self.parameter.brackets) > 1
        return bool(self.parameter.brackets or self.parameter.note("length")) or self.is_weights


@dataclass(frozen=True)
class Procedure:
    function: Function
    chapter: str

    @property
    def name(self) -> str:
        return self.function.name

    @property
    def is_large(self) -> bool:
        return self.name.endswith("_c")

    @property
    def base(self) -> str:
        return self.name.removesuffix("_c")

    def is_left_out(self, parameter: Parameter) -> bool:
        """Fortran does not pass the command line."""
        return parameter.name in ("argc", "argv") and any(each.name == "argc" for each in self.function.parameters)

    @property
    def arguments(self) -> list[Argument]:
        return [Argument(each) for each in self.function.parameters if not self.is_left_out(each)]

    def of_kind(self, kind: Kind) -> list[Argument]:
        return [each for each in self.arguments if each.kind is kind]

    @property
    def has_ierror(self) -> bool:
        return self.function.result == "int" and not self.function.variadic

    @property
    def returns(self) -> str | None:
        return None if self.function.result in ("int", "void") else self.function.result

    @property
    def takes_descriptors(self) -> bool:
        """In mpi_f08."""
        return bool(self.of_kind(Kind.CHOICE))

    @property
    def binds_c(self) -> bool:
        """Without BIND(C), gfortran passes a temporary for a section such as particles%x, which suits only a blocking
        call. With it, gfortran 12 cannot pass a vector subscript, which only a blocking call may get."""
        return self.takes_descriptors and self.is_asynchronous

    @property
    def has_f08_form(self) -> bool:
        """A deprecated one that takes a communicator also takes TYPE(MPI_Comm), as it does on MPICH."""
        return self.name not in DEPRECATED or bool(self.of_kind(Kind.HANDLE))

    @property
    def specific(self) -> str:
        """The standard's name for it in mpi_f08, without MPI_."""
        return self.name + ("_f08ts" if self.takes_descriptors else "_f08")

    def reads(self, argument: Argument) -> bool:
        return not self.writes(argument) or argument.has("inout")

    def writes(self, argument: Argument) -> bool:
        parameter = argument.parameter
        if parameter.const or argument.kind is Kind.PROCEDURE or self.name == "Cancel" or argument.name == "ranges":
            return False
        if argument.kind is Kind.STRING:
            return not argument.is_array
        if parameter.type == "void" and argument.kind in (Kind.NUMBER, Kind.LOGICAL):
            return "get" in self.name.split("_")
        return bool(parameter.stars or parameter.brackets)

    @property
    def is_asynchronous(self) -> bool:
        """Whether its buffers stay in use after it returns."""
        requests = any(each.type == "Request" for each in self.arguments)
        lasting = any(each.has("storage") or each.has("location") for each in self.arguments)
        return requests or lasting or self.chapter == "rma" or self.base.endswith("_begin")


def distinct_in_fortran(large: Procedure, small: Procedure) -> bool:
    """MPI_ADDRESS_KIND is MPI_COUNT_KIND, so some large forms cannot share a generic name with the small ones."""
    large_types, small_types = ([each.type.replace("Aint", "Count") for each in one.arguments] for one in (large, small))
    return large_types != small_types


def read_procedures() -> list[Procedure]:
    found: dict[str, Procedure] = {}
    for chapter in [*read_chapters()[1:], *read_chapters("fortran.txt")]:
        for function in chapter.functions:
            procedure = Procedure(function, chapter.name)
            if function.name.startswith("T_") or function.name.endswith(("_toint", "_fromint")):
                continue
            if chapter.kind == "conversions" and function.name not in STATUS_CONVERSIONS:
                continue
            if not procedure.is_large or distinct_in_fortran(procedure, found[procedure.base]):
                found[function.name] = procedure
    return list(found.values())
