"""Write the oracle of a C++ project: uv run --no-project --with libclang cpp.py DIRECTORY 'GLOB' FLAG... > ORACLE_FILE

GLOB selects the translation units, and the flags are the compiler's, relative to DIRECTORY. The wheel has no built-in
headers, so pass those of an installed compiler: -isystem "$(clang -print-resource-dir)/include".
Constructors, destructors and operators are left out. Code that the flags disable is reported as unresolved calls.
"""

import ctypes
import functools
import json
import os
import re
import sys
from pathlib import Path

from clang.cindex import Cursor, CursorKind, Diagnostic, Index, conf

_FUNCTION_KINDS = {CursorKind.CXX_METHOD, CursorKind.FUNCTION_DECL, CursorKind.FUNCTION_TEMPLATE}
_NAME_KINDS = {CursorKind.MEMBER_REF_EXPR, CursorKind.DECL_REF_EXPR, CursorKind.OVERLOADED_DECL_REF}
_CLASS_KINDS = {CursorKind.CLASS_DECL, CursorKind.STRUCT_DECL, CursorKind.CLASS_TEMPLATE}


@functools.cache
def get_relative_path(path):
    """Return None for a file outside the current directory."""
    relative_path = os.path.relpath(os.path.realpath(path))
    return None if relative_path.startswith("..") else relative_path


def get_path(cursor):
    file = cursor.location.file
    return get_relative_path(file.name) if file else None


def get_function_id(cursor):
    """Overloads, and the instantiations of a template, share their qualified name."""
    parts = []
    while cursor is not None and cursor.kind != CursorKind.TRANSLATION_UNIT:
        is_anonymous_namespace = cursor.kind == CursorKind.NAMESPACE and not cursor.spelling
        parts.append(str(get_path(cursor)) if is_anonymous_namespace else cursor.spelling)
        cursor = cursor.semantic_parent
    return "::".join(reversed(parts))


def iter_overridden_ids(method):
    cursors = ctypes.POINTER(Cursor)()
    count = ctypes.c_uint()
    conf.lib.clang_getOverriddenCursors(method, ctypes.byref(cursors), ctypes.byref(count))
    for overridden in cursors[: count.value]:
        overridden._tu = method._tu
        yield get_function_id(overridden)
        yield from iter_overridden_ids(overridden)


def iter_records(cursor, path):
    for node in cursor.walk_preorder():
        if node.kind not in _FUNCTION_KINDS | _NAME_KINDS or get_path(node) != path or not node.spelling.isidentifier():
            continue
        location = {"file": path, "line": node.location.line}
        if node.kind in _NAME_KINDS:
            target = node.referenced
            if target is not None and target.kind in _FUNCTION_KINDS:
                yield {"call": node.spelling, **location, "targets": [get_function_id(target)]}
        elif node.semantic_parent.kind in _CLASS_KINDS:
            related = sorted(set(iter_overridden_ids(node)))
            yield {"method": get_function_id(node), "name": node.spelling, **location, "related": related}


def select_calls(records):
    """Drop the uses that are not calls, and add an unresolved call for each one that the compiler did not resolve."""
    resolved = {(record["call"], record["file"], record["line"]) for record in records if "call" in record}
    declared = {(record["name"], record["file"], record["line"]) for record in records if "method" in record}
    written = set()
    for path in {record["file"] for record in records}:
        for line_number, line in enumerate(Path(path).read_text(errors="replace").split("\n"), 1):
            written.update((name, path, line_number) for name in re.findall(r"(\w+)(?=\s*(?:<.*>)?\()", line))
    for record in records:
        if "method" in record or (record["call"], record["file"], record["line"]) in written:
            yield record
    for name, path, line_number in sorted(written - resolved - declared):
        yield {"call": name, "file": path, "line": line_number, "targets": []}


def main(directory, glob, *flags):
    os.chdir(directory)
    conf.lib.clang_getOverriddenCursors.argtypes = [Cursor, ctypes.c_void_p, ctypes.c_void_p]
    records = []
    visited_paths = set()
    for source in sorted(Path().glob(glob)):
        unit = Index.create().parse(str(source), flags)
        if errors := [item for item in unit.diagnostics if item.severity >= Diagnostic.Error]:
            print(f"Skipped {source}: {errors[0].spelling}", file=sys.stderr)
            continue
        declarations = [(cursor, get_path(cursor)) for cursor in unit.cursor.get_children()]
        for cursor, path in declarations:
            if path and path not in visited_paths:
                records += iter_records(cursor, path)
        visited_paths.update(path for _, path in declarations)
    for record in select_calls(records):
        print(json.dumps(record))


if __name__ == "__main__":
    main(*sys.argv[1:])
