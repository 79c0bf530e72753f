"""Builds a ParseResult in one pass over a syntax tree, by calling the language's handler for each node.

A handler records the definitions, imports and references in its node and returns the node's value as an expression.
A node with no handler has its children visited and the value UNKNOWN.
"""

import contextlib
import itertools
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import msgspec

from rlm_tools.languages import expressions as expr
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, Expression, ExpressionId
from rlm_tools.languages.local_variables import LocalVariables
from rlm_tools.languages.names import MAX_NAME_CHARS, get_last_part, join_name, split_name
from rlm_tools.languages.packed_list import pack_list
from rlm_tools.languages.parse_result import (
    CALLABLE_KINDS,
    EXTENSION_KINDS,
    TYPE_KINDS,
    Definition,
    DefinitionKind,
    Import,
    ParseResult,
    Reference,
    ReferenceKind,
    ReferenceTable,
)
from rlm_tools.languages.signatures import format_signature
from rlm_tools.languages.syntax import Node, ParseText, apply_masks, get_span

if TYPE_CHECKING:
    from rlm_tools.languages.schema import Language

_MAX_RECEIVER_CHARS = 60
_MAX_DECORATOR_CHARS = 120
_MAX_UNION_OPTIONS = 8
_MAX_ERROR_LINES = 10
_MEMBER_KINDS = {DefinitionKind.FUNCTION: DefinitionKind.METHOD, DefinitionKind.VARIABLE: DefinitionKind.FIELD}
_TOKEN = re.compile(
    r"""//.*|/\*(?s:.*?)\*/|"(?>[^"\\\n]|\\(?s:.))*+"|'(?:[^'\\\n]|\\.){1,4}'|\d\w*"""
    r"|(?P<accessor>\.|->|::)?\s*+(?P<word>[^\W\d]\w*+)(?P<call>!?\s*+\()?"
)


class Extractor:
    def __init__(self, language: "Language", path: str, text: str, parse_text: ParseText) -> None:
        self.path = path
        self.text = text
        self.namespace = ""
        self.facade_name = ""
        self.definitions: list[Definition] = []
        self.imports: list[Import] = []
        self.locals = LocalVariables()
        self.scope = FILE_SCOPE
        self.return_values: list[ExpressionId] | None = None
        """The values that the current function returns, or None outside functions."""
        self.pending_decorators: list[Node] = []
        """Decorators for the next definition."""
        self.callback_site: tuple[Node, ExpressionId, int] | None = None
        """The argument that is being visited, its callee and its position."""
        self.expected_type: tuple[Node, ExpressionId] | None = None
        """The expression that is being visited, and an instance of the type that its context requires."""
        self._language = language
        self._handlers = language.handlers
        self._parse_text = parse_text
        self._offset = 0
        self._line_starts = [0, *itertools.accumulate(len(line) + 1 for line in text.split("\n"))]
        self._expression_ids: dict[Expression, ExpressionId] = {expr.Unknown(): UNKNOWN}
        self._expressions: list[Expression] = [expr.Unknown()]
        self._references: list[Reference] = []
        self._references_by_name: defaultdict[str, list[Reference]] = defaultdict(list)
        self._children: dict[tuple[int, str], int] = {}
        self._error_spans: set[tuple[int, int]] = set()

    def extract(self) -> ParseResult:
        self.locals.open_block()
        self.visit_text(self._language, self.text)
        return ParseResult(
            self.definitions,
            self.imports,
            self.namespace,
            sorted({self.get_line_at(start) for start, _ in self._error_spans})[:_MAX_ERROR_LINES],
            pack_list(self._expressions),
            ReferenceTable.from_groups(self._references_by_name),
            self.facade_name,
        )

    # Traversal

    def visit_text(self, language: "Language", text: str, offset: int = 0) -> ExpressionId:
        """Parse and visit `text`, which starts at `offset` in the file: the file itself, or code embedded in it."""
        outer_state = self._language, self._handlers, self._offset
        self._language, self._handlers, self._offset = language, language.handlers, offset
        try:
            if language.extract_text:
                return language.extract_text(self, text, offset)
            root = self._parse_text(apply_masks(language.masks, text), language.grammar)
            value = self.visit(root)
            if "ERROR" not in language.handlers:
                for error in root.find_all(kind="ERROR"):  # Handlers pass over those in unexpected positions.
                    self._visit_error(error)
            return value
        finally:
            self._language, self._handlers, self._offset = outer_state

    def visit(self, node: Node | None) -> ExpressionId:
        if node is None:
            return UNKNOWN
        kind = node.kind()
        if handler := self._handlers.get(kind):
            return handler(self, node)
        if kind == "ERROR":
            self._visit_error(node)
        else:
            for child in node.named_children():
                self.visit(child)
        return UNKNOWN

    def visit_children(self, node: Node | None, *skipped: Node | None) -> None:
        """Visit the named children of `node` other than `skipped`."""
        for child in node.named_children() if node else ():
            if child not in skipped:
                self.visit(child)

    def visit_type(self, node: Node | None) -> ExpressionId:
        """Visit a type annotation, and return an instance of that type."""
        return self.instantiate(self.visit(node))

    def visit_as(self, node: Node | None, kind: ReferenceKind) -> ExpressionId:
        """Visit a callee or a base type, and give the reference that names it the kind `kind`."""
        start = len(self._references)
        value = self.visit(node)
        self.mark_reference(value, kind, start)
        return value

    def visit_arguments(self, callee: ExpressionId, arguments: Sequence[Node]) -> ExpressionId:
        """Visit the arguments of a call, and return its result."""
        values = []
        for position, argument in enumerate(arguments):
            self.callback_site = argument, callee, position
            values.append(self.visit(argument))
        return self.intern(expr.Call(callee, tuple(values))) if callee != UNKNOWN else UNKNOWN

    def visit_tokens(self, text: str, offset: int) -> None:
        """Record the identifiers in C-like `text` that has no syntax tree, such as a macro body, as unresolved."""
        for token in _TOKEN.finditer(text):
            if token["word"]:
                kind = ReferenceKind.CALL if token["call"] else ReferenceKind.OTHER
                self.add_reference(token["word"], self.get_line_at(offset + token.start("word")), UNKNOWN, kind)

    def _visit_error(self, node: Node) -> None:
        if self.get_span(node) in self._error_spans:
            return
        self._error_spans.add(self.get_span(node))
        for child in node.named_children():
            if child.kind().endswith("identifier") and not child.named_children():
                # Its role is lost, so it must not be resolved as a free name.
                start, end = self.get_span(child)
                self.visit_tokens(self.text[start : end + 1], start)
            else:
                self.visit(child)

    # Positions

    def get_span(self, node: Node) -> tuple[int, int]:
        """Return the offsets of `node` in the file."""
        start, end = get_span(node)
        return start + self._offset, end + self._offset

    def get_line(self, node: Node) -> int:
        return bisect_right(self._line_starts, node.replace("").start_pos + self._offset)

    def get_line_at(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    # Expressions

    def intern(self, expression: Expression) -> ExpressionId:
        expression_id = self._expression_ids.get(expression)
        if expression_id is None:
            if isinstance(expression, expr.Name | expr.Member) and not expression.name:
                return UNKNOWN  # Error recovery inserts identifiers with no text.
            expression_id = self._expression_ids[expression] = ExpressionId(len(self._expressions))
            self._expressions.append(expression)
        return expression_id

    def get_expression(self, expression_id: ExpressionId) -> Expression:
        return self._expressions[expression_id]

    def instantiate(self, type_id: ExpressionId) -> ExpressionId:
        """Return an instance of `type_id`. An expression that already describes an instance is returned as it is."""
        if isinstance(
            self._expressions[type_id], expr.Name | expr.Member | expr.Generic | expr.Defined | expr.Imported
        ):
            return self.intern(expr.Instance(type_id))
        return type_id

    def unite(self, values: Iterable[ExpressionId]) -> ExpressionId:
        options = tuple(dict.fromkeys(values))
        if len(options) == 1:
            return options[0]
        return self.intern(expr.Union(options)) if 0 < len(options) <= _MAX_UNION_OPTIONS else UNKNOWN

    # References

    def add_reference(
        self,
        name: str,
        line_number: int,
        value: ExpressionId,
        kind: ReferenceKind = ReferenceKind.OTHER,
        receiver: str = "",
    ) -> ExpressionId:
        reference = Reference(line_number, kind, self.scope, value, receiver)
        self._references.append(reference)
        self._references_by_name[name].append(reference)
        return value

    def mark_reference(self, value: ExpressionId, kind: ReferenceKind, start: int = 0) -> None:
        """Give `kind` to the last reference from index `start` on that names `value`."""
        while isinstance(expression := self._expressions[value], expr.Generic | expr.Instance):
            value = expression.base if isinstance(expression, expr.Generic) else expression.type
        for index in range(len(self._references) - 1, start - 1, -1) if value != UNKNOWN else ():
            if self._references[index].expression == value:
                self._references[index].kind = kind
                return

    def reference_name(self, node: Node, name: str = "", *, argument_count: int | None = None) -> ExpressionId:
        """Record a use of an identifier. `name` overrides the text of `node`."""
        name = name or node.text()
        return self.add_reference(name, self.get_line(node), self.lookup_name(name, argument_count))

    def lookup_name(self, name: str, argument_count: int | None = None) -> ExpressionId:
        """Return the value of an identifier without recording a use."""
        if variable := self.locals.find_variable(name):
            return self.intern(expr.Local(self.unite(variable.get_values() or [UNKNOWN])))
        return self.intern(expr.Name(name, self.scope, argument_count))

    def reference_member(
        self,
        receiver: ExpressionId,
        receiver_node: Node | None,
        name_node: Node,
        name: str = "",
        *,
        argument_count: int | None = None,
    ) -> ExpressionId:
        """Record a use of a member of `receiver`, which has been visited. `name` overrides the text of `name_node`."""
        name = name or name_node.text()
        receiver_text = ""
        if receiver_node:
            start, end = self.get_span(receiver_node)
            receiver_text = " ".join(self.text[max(start, end - _MAX_RECEIVER_CHARS) : end].split())
        value = self.intern(expr.Member(receiver, name, argument_count))
        return self.add_reference(name, self.get_line(name_node), value, receiver=receiver_text)

    def attach_arguments(self, callee: ExpressionId, arguments: tuple[ExpressionId, ...]) -> ExpressionId:
        """Add `arguments` to the last reference to the member `callee`, and return its new expression."""
        member = self._expressions[callee]
        if not isinstance(member, expr.Member):
            return callee
        reference = next(use for use in reversed(self._references_by_name[member.name]) if use.expression == callee)
        reference.expression = self.intern(msgspec.structs.replace(member, arguments=arguments))
        return reference.expression

    def reference_label(self, owner: ExpressionId, name_node: Node) -> None:
        name = name_node.text()
        self.add_reference(name, self.get_line(name_node), self.intern(expr.Label(owner, name)))

    def add_import(
        self, node: Node | int, module: str, name: str = "", alias: str = "", *, is_export: bool = False
    ) -> Import:
        """Record an import. `node` is the statement, or its line number."""
        line_number = node if isinstance(node, int) else self.get_line(node)
        statement = Import(line_number, module, name, alias, self.scope, is_export, is_listed=bool(module))
        self.imports.append(statement)
        if alias not in ("", "*"):
            self.locals.declare_nonlocal(alias)
        return statement

    def reference_import(self, *name_nodes: Node | None) -> ExpressionId:
        """Record `name_nodes` as uses of what the last import binds."""
        value = self.intern(expr.Imported(len(self.imports) - 1))
        for node in filter(None, name_nodes):
            self.add_reference(node.text(), self.get_line(node), value, ReferenceKind.IMPORT)
        return value

    # Local variables

    @property
    def is_in_function(self) -> bool:
        return self.return_values is not None

    def declare_local(
        self, name: Node | str, value: ExpressionId = UNKNOWN, declared_type: ExpressionId = UNKNOWN
    ) -> None:
        """Declare a variable in the current block. With `declared_type`, assignments do not change its value."""
        text = name if isinstance(name, str) else name.text()
        has_declared_type = declared_type != UNKNOWN
        self.locals.declare(text, declared_type if has_declared_type else value, has_declared_type=has_declared_type)
        if not isinstance(name, str):
            self.reference_name(name, text)

    @contextlib.contextmanager
    def isolate_locals(self) -> Iterator[None]:
        """Hide the local variables so far from a body that does not capture them."""
        outer_locals = self.locals
        self.locals = LocalVariables()
        self.locals.open_block()
        yield
        self.locals = outer_locals

    def declare_type_parameter(self, definition: Definition | None, name: str, bound: ExpressionId = UNKNOWN) -> None:
        self.locals.declare(name, self.intern(expr.TypeParameter(name, bound)), has_declared_type=True)
        if definition and name not in definition.type_parameters:
            definition.type_parameters += (name,)

    def is_type_parameter(self, name: str) -> bool:
        variable = self.locals.find_variable(name)
        values = variable.get_values() if variable else None
        expression = self._expressions[values[0]] if values else None
        return isinstance(expression, expr.TypeParameter) and expression.name == name

    def get_callback_parameters(self, function_node: Node, parameter_count: int) -> list[ExpressionId]:
        """Return the values of a lambda's parameters, for those that declare no type. Call it before visiting on."""
        if not self.callback_site or self.callback_site[0] != function_node or self.callback_site[1] == UNKNOWN:
            return [UNKNOWN] * parameter_count
        _, callee, position = self.callback_site
        return [self.intern(expr.CallbackParameter(callee, position, index)) for index in range(parameter_count)]

    # Definitions

    def define(
        self,
        node: Node,
        name_node: Node,
        kind: DefinitionKind,
        *,
        name: str = "",
        parent: int | None = None,
        owner: ExpressionId = UNKNOWN,
        owner_name: str = "",
    ) -> int:
        """Record a definition that spans `node`, and return its index.

        `name` overrides the text of `name_node`, and `parent` the current scope. `owner` and `owner_name` give the
        type that a method or an extension block extends from outside the type's body.
        """
        start, end = self.get_span(node)
        name_start, name_end = self.get_span(name_node)
        body = node.field("body")
        signature = format_signature(self.text, start, self.get_span(body)[0] if body else end, name_start, name_end)
        index = self.define_at(
            name or name_node.text(),
            kind,
            self.get_line_at(name_start),
            self.get_line_at(max(end - 1, start)),
            signature,
            parent=parent,
            owner_name=owner_name,
        )
        definition = self.definitions[index]
        definition.owner = owner
        definition.start_line = min(definition.line_number, self.get_line_at(start))
        if self.pending_decorators:
            self.add_decorators(definition, self.pending_decorators)
            self.pending_decorators = []
        return index

    def define_at(
        self,
        name: str,
        kind: DefinitionKind,
        line_number: int,
        end_line: int,
        signature: str,
        *,
        parent: int | None = None,
        owner_name: str = "",
    ) -> int:
        """Like `define`, for a definition that has no node. A function or variable in a type becomes a member."""
        name = name[:MAX_NAME_CHARS]
        parent = self.scope if parent is None else parent
        parent_definition = self.definitions[parent] if parent != FILE_SCOPE else None
        if owner_name or (parent_definition and parent_definition.kind in TYPE_KINDS | EXTENSION_KINDS):
            kind = _MEMBER_KINDS.get(kind, kind)
        parent_name = parent_definition.qualified_name[-MAX_NAME_CHARS:] if parent_definition else ""
        qualified_name = join_name(parent_name, owner_name, name)
        self.definitions.append(
            Definition(name, qualified_name, kind, line_number, line_number, end_line, signature, parent)
        )
        self._children.setdefault((parent, name), len(self.definitions) - 1)
        if parent == self.scope and not owner_name and kind not in _MEMBER_KINDS.values():
            self.locals.declare_nonlocal(name)
        return len(self.definitions) - 1

    def find_definition(self, parent: int, name: str) -> Definition | None:
        """Return the first definition so far of `name` directly in `parent`."""
        index = self.find_definition_index(parent, name)
        return None if index is None else self.definitions[index]

    def find_definition_index(self, parent: int, name: str) -> int | None:
        return self._children.get((parent, name))

    def find_enclosing_type(self) -> int | None:
        scope = self.scope
        while scope != FILE_SCOPE and self.definitions[scope].kind not in TYPE_KINDS | EXTENSION_KINDS:
            scope = self.definitions[scope].parent
        return None if scope == FILE_SCOPE else scope

    def add_decorators(self, definition: Definition, nodes: Iterable[Node]) -> None:
        """Attach decorators, annotations or attributes to `definition`. This does not visit them."""
        for node in nodes:
            definition.start_line = min(definition.start_line, self.get_line(node))
            definition.decorators += (" ".join(node.text()[:_MAX_DECORATOR_CHARS].split()),)

    def add_base(self, definition: Definition, node: Node) -> ExpressionId:
        """Visit `node` as a base type of `definition`. In a mixin call such as `Draggable(Widget)`, all are bases."""
        value = self.visit_as(node, ReferenceKind.INHERIT)
        if isinstance(self._expressions[value], expr.Call):
            self.add_base_value(definition, value)
        else:
            self.add_base_value(definition, value, ".".join(split_name(node.text())))
        return value

    def add_mixin(self, definition: Definition, node: Node) -> ExpressionId:
        """Like `add_base`, for a type whose members hide those of the bases so far."""
        value = self.add_base(definition, node)
        definition.bases = definition.bases[-1:] + definition.bases[:-1]
        definition.base_names = definition.base_names[-1:] + definition.base_names[:-1]
        return value

    def add_base_value(self, definition: Definition, value: ExpressionId, name: str = "") -> None:
        expression = self._expressions[value]
        if isinstance(expression, expr.Call):
            for argument in expression.arguments:
                if isinstance(self._expressions[argument], expr.Name | expr.Member | expr.Call):
                    self.add_base_value(definition, argument)
            callee = self._expressions[expression.callee]
            name = callee.name if isinstance(callee, expr.Name | expr.Member) else ""
        elif isinstance(expression, expr.Name | expr.Member) and get_last_part(name) != expression.name:
            name = expression.name
        definition.bases += (value,)
        definition.base_names += (name,)

    @contextlib.contextmanager
    def enter_definition(self, index: int) -> Iterator[Definition]:
        """Make a definition the current scope, with a new block of local variables.

        A function whose `value` is still UNKNOWN at the end gets the union of the values that it returns.
        """
        definition = self.definitions[index]
        outer_state = self.scope, self.return_values
        is_function = definition.kind in CALLABLE_KINDS | {DefinitionKind.PROPERTY, DefinitionKind.TEST}
        self.scope, self.return_values = index, [] if is_function else None
        self.locals.open_block()
        self.locals.open_branch()
        yield definition
        self.locals.close_branch()
        self.locals.close_block()
        if self.return_values and definition.value == UNKNOWN:
            definition.value = self.unite(self.return_values)
        self.scope, self.return_values = outer_state

    @contextlib.contextmanager
    def enter_block(self) -> Iterator[None]:
        self.locals.open_block()
        yield
        self.locals.close_block()

    @contextlib.contextmanager
    def enter_lambda(self) -> Iterator[list[ExpressionId]]:
        """Open the body of an anonymous function, and yield the list of the values that it returns."""
        outer_return_values = self.return_values
        self.return_values = []
        self.locals.open_block()
        self.locals.open_branch()
        yield self.return_values
        self.locals.close_branch()
        self.locals.close_block()
        self.return_values = outer_return_values
