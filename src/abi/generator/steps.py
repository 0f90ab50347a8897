"""The body of a function that converts its arguments and calls another, as both generated bindings have."""

from dataclasses import dataclass, field


@dataclass
class Steps:
    """The statements round one call, and its arguments."""

    before: list[str] = field(default_factory=list)
    allocated: dict[str, str] = field(default_factory=dict)  # arrays from array_take, and their room on the stack
    filling: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)

    def statements(self, result: str, function: str, refusal: str) -> list[str]:
        """Leaves the result in `outcome`. Without memory for an array, returns `refusal` and makes no call."""
        release = [f"array_give_back({array}, {near});" for array, near in self.allocated.items()]
        lines = [*self.before]
        if self.allocated:
            missing = " || ".join(f"!{array}" for array in self.allocated)
            lines.append(f"if (UNLIKELY({missing})) {{ {' '.join(release)} return {refusal}; }}")
        call = f"const {result} outcome = {function}({', '.join(self.arguments)});"
        return [*lines, *self.filling, call, *self.after, *release]
