"""Adapts the code that a model sent, so that common mistakes in its form do not cost a retry."""

import ast
import re
import textwrap
from collections.abc import Container

RESOLVE_CALLEE = "__callee__"
CHECK_INTERRUPT = "__check_stop__"
_MARKDOWN_FENCE = re.compile(r"\s*(```+|~~~+)[\w-]*[ \t]*\r?\n(.*?)\s*\1\s*", re.DOTALL)


def unwrap_code(code: str) -> str:
    """Remove a Markdown fence, and indentation that all lines share."""
    if fence_match := _MARKDOWN_FENCE.fullmatch(code):
        code = fence_match[2]
    return textwrap.dedent(code) if code.lstrip("\r\n").startswith((" ", "\t")) else code


def rewrite_module(module: ast.Module, helper_names: Container[str]) -> set[str]:
    """Modify `module` in place, and return the names that it uses.

    Calling a variable that shadows a helper and is not callable calls the helper, and no `except` clause can
    suppress a timeout.
    """
    used_names = set()
    for node in list(ast.walk(module)):
        if isinstance(node, ast.Name):
            used_names.add(node.id)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in helper_names:
            node.func = create_call(RESOLVE_CALLEE, node.func, node.func, ast.Constant(node.func.id))
        elif isinstance(node, ast.ExceptHandler):
            node.body.insert(0, ast.copy_location(ast.Expr(create_call(CHECK_INTERRUPT, node)), node))
    return used_names


def create_call(function_name: str, location_node: ast.AST, *arguments: ast.expr) -> ast.Call:
    call = ast.Call(ast.Name(function_name, ast.Load()), list(arguments), [])
    for node in (call, call.func, *arguments):
        ast.copy_location(node, location_node)
    return call
