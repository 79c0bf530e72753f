"""Calls of the structure helpers, with their rows reduced to values that a test can compare."""


def find_reference_rows(session, name):
    """Return the references to `name` other than imports, in the format of `parse_reference_markers`."""
    rows = f"[row for row in find_references({name!r}) if row.kind != 'import']"
    return sorted(session.evaluate_json(f"[(row.file, row.line_number, row.get('via') or '') for row in {rows}]"))


def find_call_rows(session, name):
    """Return the calls of `name`, in the format of `parse_call_markers`."""
    rows = f"find_references({name!r}, kind='call')"
    return sorted(session.evaluate_json(f"[(row.file, row.line_number, row.certain) for row in {rows}]"))


def find_locations(session, call):
    """Return the rows of a helper call as sorted `base name:line number` strings."""
    rows = session.evaluate_json(f"[(row.file, row.line_number) for row in {call}]")
    return sorted(f"{path.rpartition('/')[2]}:{line_number}" for path, line_number in rows)


def find_subclass_names(session, base):
    return sorted(session.evaluate_json(f"[row.name for row in find_subclasses({base!r})]"))


def get_outline(session, path):
    """Return `kind qualified_name` for the definitions in `path`, at any depth."""
    return session.evaluate_json(f"[f'{{row.kind}} {{row.qualified_name}}' for row in outline({path!r}, depth=9)]")
