"""The local variables in scope during extraction, with the values that can reach the current statement."""

from dataclasses import dataclass, field

from rlm_tools.languages.expressions import ExpressionId

_MAX_ASSIGNMENTS = 8


@dataclass(slots=True)
class Branch:
    """A block that may or may not run."""

    is_open: bool = True


@dataclass(slots=True)
class LocalVariable:
    has_declared_type: bool
    assignments: list[tuple[Branch, ExpressionId]] = field(default_factory=list)

    def assign(self, branch: Branch, value: ExpressionId) -> None:
        if not self.has_declared_type or not self.assignments:
            self.assignments.append((branch, value))

    def get_values(self) -> list[ExpressionId] | None:
        """Return the last unconditional assignment and the conditional ones after it, or None if they are too many."""
        values = []
        for branch, value in reversed(self.assignments):
            values.append(value)
            if branch.is_open:
                break
            if len(values) > _MAX_ASSIGNMENTS:
                return None
        return values


class LocalVariables:
    def __init__(self) -> None:
        self._blocks: list[set[str]] = []
        self._variables: dict[str, list[LocalVariable | None]] = {}
        self._branches = [Branch()]

    def open_block(self) -> None:
        self._blocks.append(set())

    def close_block(self) -> None:
        for name in self._blocks.pop():
            self._variables[name].pop()

    def open_branch(self) -> None:
        self._branches.append(Branch())

    def close_branch(self) -> None:
        self._branches.pop().is_open = False

    def find_variable(self, name: str) -> LocalVariable | None:
        variables = self._variables.get(name)
        return variables[-1] if variables else None

    def is_declared_in_block(self, name: str) -> bool:
        return name in self._blocks[-1]

    def declare(self, name: str, value: ExpressionId, *, has_declared_type: bool) -> None:
        variable = LocalVariable(has_declared_type)
        variable.assign(self._branches[-1], value)
        self._bind(name, variable)

    def declare_nonlocal(self, name: str) -> None:
        """Make `name` refer to a definition or an import in this block, even if an outer block has such a variable."""
        self._bind(name, None)

    def assign(self, name: str, value: ExpressionId) -> None:
        """Record an assignment to `name`, if it is a local variable."""
        if variable := self.find_variable(name):
            variable.assign(self._branches[-1], value)

    def _bind(self, name: str, variable: LocalVariable | None) -> None:
        variables = self._variables.setdefault(name, [])
        if name in self._blocks[-1]:
            variables.pop()
        self._blocks[-1].add(name)
        variables.append(variable)
