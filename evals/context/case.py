"""One question: its answer according to the oracle, and what each approach runs."""

from collections.abc import Collection
from dataclasses import dataclass

from evals.context.facts import Fact

# A condition on an outline row `r`, in sandbox code.
IS_CLASS_OR_FUNCTION = "r.kind not in ('variable', 'constant', 'field', 'macro', 'declaration')"


@dataclass(kw_only=True)
class Case:
    question: str
    facts: list[Fact]
    code: str
    raw_commands: list[str]
    careful_commands: list[str]
    claims_expression: str = "[]"  # Evaluated after `code`. Every element must be in `valid_claims`.
    valid_claims: Collection = ()


def list_caller_facts(project, names, paths):
    """Return a fact for each function in `paths` that calls one of `names`. For a closure, either name is accepted."""
    facts = set()
    for name in names:
        for path, line_number in project.calls[name]:
            if path in paths and (functions := project.find_enclosing_functions(path, line_number)):
                inner_functions = tuple((path, function.name) for function in functions[1:])
                facts.add(Fact((path, functions[0].name), alternatives=inner_functions))
    return list(facts)


def print_by_file(rows_expression, key):
    """Return sandbox code that prints each file once, with the distinct values of `key` in its rows."""
    return (
        f"R = {rows_expression}\nfor f in {{r.file: 0 for r in R}}: print(f, *{{r.{key}: 0 for r in R if r.file == f}})"
    )


def list_call_locations(rows_expression):
    return f"[(r.file, line) for r in {rows_expression} for line in r.call_lines]"


def list_row_locations(rows_expression):
    return f"[(r.file, r.line_number) for r in {rows_expression}]"
