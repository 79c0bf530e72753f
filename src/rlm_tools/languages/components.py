"""The component that a Vue, Svelte or Astro file defines. It is named after the file and is its default export."""

import dataclasses
import posixpath
import re
from collections.abc import Callable, Iterable

from rlm_tools.languages import expressions as expr
from rlm_tools.languages.embedded_javascript import create_host_language
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.markup import Fragment
from rlm_tools.languages.names import to_pascal_case
from rlm_tools.languages.parse_result import DEFAULT_EXPORT, DefinitionKind, Import
from rlm_tools.languages.schema import Language


def get_component_name(path: str) -> str:
    """Return `CartRow` for cart-row.vue or CartRow/index.vue. A route such as `+page` or `[id]` keeps its spelling."""
    directory, file_name = posixpath.split(path)
    stem = re.split(r"(?<=[\w\]])\.", file_name)[0]
    if stem.lower() == "index" and directory:
        stem = posixpath.basename(directory)
    return (to_pascal_case(stem) if stem[:1].isalpha() else stem).replace(".", "")


def create_component_language(
    visit_file: Callable[[Extractor, str], None], find_code: Callable[[str], Iterable[Fragment | None]]
) -> Language:
    def extract_text(extractor: Extractor, text: str, offset: int) -> ExpressionId:
        name = get_component_name(extractor.path)
        end_line = extractor.get_line_at(max(len(text.rstrip()) - 1, 0))
        index = extractor.define_at(name, DefinitionKind.COMPONENT, 1, end_line, f"<{name}>")
        visit_file(extractor, text)
        _export_component(extractor, index)
        return UNKNOWN

    language = create_host_language(extract_text, find_code)
    return dataclasses.replace(language, definition_prefilter="")


def find_default_export(extractor: Extractor) -> Import | None:
    return next((statement for statement in extractor.imports if statement.alias == DEFAULT_EXPORT), None)


def _export_component(extractor: Extractor, index: int) -> None:
    """Export the component in place of its options. A class or a re-exported component remains the export."""
    component = extractor.definitions[index]
    component.is_entry_point = True
    for definition in extractor.definitions:
        if definition.parent == FILE_SCOPE and definition.owner == UNKNOWN:
            definition.is_file_local = not definition.is_entry_point
    statement = find_default_export(extractor)
    if not statement:
        statement = Import(1, "", alias=DEFAULT_EXPORT, is_export=True, is_listed=False)
        extractor.imports.append(statement)
    class_names = {definition.name for definition in extractor.definitions if definition.kind == DefinitionKind.CLASS}
    if not statement.module and statement.name not in class_names:
        statement.name = component.name
        statement.value = extractor.intern(expr.Defined(index))
