"""Bash and POSIX shell. Functions and variables are global unless a function declares them local."""

import re

from rlm_tools.languages import expressions as expr
from rlm_tools.languages import handlers
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.module_paths import locate_by_suffix, locate_relative_file
from rlm_tools.languages.parse_result import DefinitionKind, ReferenceKind
from rlm_tools.languages.schema import Language, ModuleLocation, ProjectFiles
from rlm_tools.languages.syntax import Mask, Node, find_children, get_text

_COMMAND_NAME = re.compile(r"[\w:.+@-]+")
_COMMAND_RUNNERS = frozenset({"trap", "time", "eval", "run", "coproc"})
"""Their first argument is a command. `run` is that of Bats."""
_DIRECTORY_PREFIX = re.compile(r"^(?:.*[)}`]|.*\$\w+|~)?/*", re.DOTALL)


def _visit_function(extractor: Extractor, node: Node) -> ExpressionId:
    if name_node := node.field("name"):
        with extractor.enter_definition(extractor.define(node, name_node, DefinitionKind.FUNCTION, parent=FILE_SCOPE)):
            extractor.visit_children(node, name_node)
    return UNKNOWN


def _visit_command(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    name = get_text(name_node)
    argument = node.field("argument")
    if name in ("source", ".") and argument:
        extractor.add_import(node, re.sub(r"[\"']", "", argument.text()), "*", "*")
    elif name_node:
        _reference_command(extractor, name_node, name)
        if name in _COMMAND_RUNNERS and argument:
            _reference_command(extractor, argument, re.split(r"[ ;]", argument.text().strip("\"'"))[0])
    for child in node.named_children():
        if child.kind() == "variable_assignment":  # It applies to this command only, so it defines nothing.
            extractor.visit_children(child)
        else:
            extractor.visit(child)
    return UNKNOWN


def _reference_command(extractor: Extractor, node: Node, name: str) -> None:
    if _COMMAND_NAME.fullmatch(name):
        function = extractor.intern(expr.Name(name, FILE_SCOPE))  # A local variable does not hide a function.
        extractor.add_reference(name, extractor.get_line(node), function, ReferenceKind.CALL)


def _visit_declaration(extractor: Extractor, node: Node) -> ExpressionId:
    keyword = node.children()[0].text()
    is_global = keyword in ("export", "readonly") or any("g" in flag.text() for flag in find_children(node, "word"))
    if extractor.is_in_function and not is_global:
        for child in find_children(node, "variable_name", "variable_assignment"):
            extractor.declare_local(get_text(child.field("name") or child))
    extractor.visit_children(node)
    return UNKNOWN


def _visit_assignment(extractor: Extractor, node: Node) -> ExpressionId:
    """The first assignment to a global variable defines it. In a function, only an uppercase name counts as one."""
    name_node = node.field("name")
    name = get_text(name_node)
    is_global = not extractor.locals.find_variable(name) and (name.isupper() or not extractor.is_in_function)
    if name_node and name.isidentifier() and is_global and not extractor.find_definition(FILE_SCOPE, name):
        extractor.define(node, name_node, DefinitionKind.VARIABLE, parent=FILE_SCOPE)
        extractor.visit_children(node, name_node)
    else:
        extractor.visit_children(node)
    return UNKNOWN


def _locate_module(files: ProjectFiles, importing_path: str, module: str) -> ModuleLocation:
    """Match the literal end of the path, because its start is usually an expansion such as `$(dirname $0)`."""
    literal_path = _DIRECTORY_PREFIX.sub("", module)
    location = locate_relative_file(files, importing_path, literal_path)
    if location.paths or module.startswith(("/", "~")):
        return location
    return locate_by_suffix(files, importing_path, re.sub(r"^(?:\.\.?/)+", "", literal_path))


SHELL = Language(
    grammar="bash",
    masks=(Mask(r"(?m)^[ \t]*(@test[ \t].*[ \t])\{[ \t]*$"),),  # The title of a Bats test.
    handlers={
        "function_definition": _visit_function,
        "command": _visit_command,
        "declaration_command": _visit_declaration,
        "variable_assignment": _visit_assignment,
        "variable_name": handlers.visit_identifier,
    },
    definition_prefilter=r"function\s+\S*NAME|NAME\S*\s*\(|NAME\+?=",
    metavariable_prefix="_",
    has_global_scripts=True,
    resolves_all_names=False,
    locate_module=_locate_module,
)
