"""Splits the code of one execution into the parts that are run and reported separately."""

import __future__

import ast
import itertools
from collections.abc import Container
from dataclasses import dataclass
from types import CodeType


@dataclass(frozen=True)
class CodeSegment:
    code: CodeType
    """Compiled as an expression if its value is shown, and otherwise as statements, which evaluate to None."""
    helper_name: str | None = None
    """Set if the segment is only a call of this reading helper, or of a variable with its name."""


def find_helper_statements(module: ast.Module, helper_names: Container[str]) -> dict[ast.stmt, str]:
    """Return the top-level statements that are only a call of one of `helper_names`, each with that name."""
    helper_statements: dict[ast.stmt, str] = {}
    for statement in module.body:
        match statement:
            case ast.Expr(value=ast.Call(func=ast.Name(id=name))) if name in helper_names:
                helper_statements[statement] = name
    return helper_statements


def compile_segments(module: ast.Module, file_name: str, helper_statements: dict[ast.stmt, str]) -> list[CodeSegment]:
    """Each of `helper_statements`, and a final expression, is a segment. So is each run of other statements."""

    def is_shown(statement: ast.stmt) -> bool:
        return statement in helper_statements or (statement is module.body[-1] and isinstance(statement, ast.Expr))

    segments = []
    future_flags = 0
    for are_shown, statements in itertools.groupby(module.body, is_shown):
        if not are_shown:
            code = compile(ast.Module(list(statements), []), file_name, "exec", future_flags)
            future_flags |= code.co_flags & __future__.annotations.compiler_flag
            segments.append(CodeSegment(code))
            continue
        for statement in statements:
            assert isinstance(statement, ast.Expr)
            code = compile(ast.Expression(statement.value), file_name, "eval")
            segments.append(CodeSegment(code, helper_statements.get(statement)))
    return segments
