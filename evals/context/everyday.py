"""Everyday questions about structure. Each generator yields a case for the 1st, 5th and 25th of its candidates."""

import posixpath
import re
import shlex

from evals.context.case import (
    IS_CLASS_OR_FUNCTION,
    Case,
    list_call_locations,
    list_caller_facts,
    list_row_locations,
    print_by_file,
)
from evals.context.facts import Fact
from evals.context.project import TEST_PATH_PATTERN, is_compound, rank_by_count, sample_ranks
from evals.context.shell import build_alternation, print_files

# A blank line, or one that only closes a block.
_CLOSING_LINE = re.compile(r"[\s)\]};,]*|\s*end\s*")
# Stricter than TEST_PATH_PATTERN, which also matches library code such as django/test/client.py.
_TEST_FILE = re.compile(r"^test/|(?:^|/)(?:tests|spec|__tests__|src/test)/|(?:^|/)test_|[._]test\.|Tests?\.")


def find_definition(project, shell):
    for name in sample_ranks(project.rank_functions()):
        yield Case(
            question=f"Where is {name} defined?",
            facts=[Fact((definition.file, definition.start_line)) for definition in project.definitions[name]],
            code=f"find_definition({name!r}, {shell.glob!r})",
            raw_commands=[shell.grep_word(name)],
            careful_commands=[shell.find_definition(name)],
        )


def read_source(project, shell):
    for name in sample_ranks(project.rank_functions()):
        [function] = project.definitions[name]
        lines = project.get_lines(function.file)[function.start_line - 1 : function.end_line]
        yield Case(
            question=f"What is the source of {name}, with its comments?",
            facts=[Fact(("source of", name), [line.strip() for line in lines if not _CLOSING_LINE.fullmatch(line)])],
            code=f"show({name!r}, comments=True)",
            raw_commands=[shell.grep_word(name), print_files([function.file])],
            careful_commands=[
                shell.find_definition(name),
                f"sed -n {function.start_line},{function.end_line}p {shlex.quote(function.file)}",
            ],
        )


def _create_caller_case(project, shell, question, names_by_depth, rows_expression):
    raw_commands = []
    for names in names_by_depth:
        calling_paths = {path for name in names for path, _ in project.calls[name]}
        raw_commands += [shell.grep_word(build_alternation(names)), print_files(calling_paths)]
    # A function that passes the name on as a value is a possible caller, so its own callers are valid too.
    valid_claims = set()
    for _ in names_by_depth:
        scopes = [project.find_enclosing_functions(*location) for location in valid_claims]
        for name in {*names_by_depth[0], *(function.name for functions in scopes for function in functions)}:
            valid_claims |= project.mentions[name]
    return Case(
        question=question,
        facts=list_caller_facts(project, names_by_depth[-1], project.files),
        code=print_by_file(rows_expression, "name"),
        raw_commands=raw_commands,
        careful_commands=[shell.find_callers(names) for names in names_by_depth],
        claims_expression=list_call_locations("R"),
        valid_claims=valid_claims,
    )


def find_callers(project, shell):
    for name in sample_ranks([name for name in project.rank_functions() if project.find_callers(name)]):
        rows_expression = f"find_callers({name!r}, {shell.glob!r})"
        yield _create_caller_case(project, shell, f"Which functions call {name}?", [[name]], rows_expression)


def find_indirect_callers(project, shell):
    def is_traceable_by_name(name):
        """The oracle resolves no names, so each caller must be a top-level function with a unique compound name."""
        scopes = [project.find_enclosing_functions(*location) for location in project.calls[name]]
        return (
            all(len(functions) == 1 and len(project.definitions[functions[0].name]) == 1 for functions in scopes)
            and all(is_compound(functions[0].name) for functions in scopes)
            and project.mentions[name] == project.uses[name]
            and any(project.find_callers(functions[0].name) for functions in scopes)
        )

    for name in sample_ranks(list(filter(is_traceable_by_name, project.rank_functions()))):
        question = f"Which functions call the callers of {name}?"
        names_by_depth = [[name], {caller.name for caller in project.find_callers(name)}]
        rows_expression = f"find_callers({name!r}, {shell.glob!r}, 2)"
        yield _create_caller_case(project, shell, question, names_by_depth, rows_expression)


def outline_file(project, shell):
    for path in sample_ranks([path for path in project.rank_files_by_size() if project.get_outline(path)]):
        yield Case(
            question=f"Which classes and functions does {path} define, and on which lines?",
            facts=[Fact((definition.name, definition.start_line)) for definition in project.get_outline(path)],
            code=f"for r in outline({path!r}, 4):\n if {IS_CLASS_OR_FUNCTION}: print(r.line_number, r.name)",
            raw_commands=[f"cat -n {shlex.quote(path)}"],
            careful_commands=[shell.list_definitions(f"-n {shlex.quote(path)}")],
        )


def find_tests(project, shell):
    test_paths = {
        name: {path for path, _ in project.uses[name] if _TEST_FILE.search(path)} for name in project.rank_functions()
    }
    for name in sample_ranks([name for name, paths in test_paths.items() if paths]):
        rows_expression = f"find_references({name!r}, {shell.glob!r}, tests='only')"
        yield Case(
            question=f"Which test files use {name}?",
            facts=[Fact((path,)) for path in test_paths[name]],
            code=f"print(*{{r.file for r in {rows_expression}}})",
            raw_commands=[f"{shell.grep_word(name)} | rg '^[^:]*({TEST_PATH_PATTERN})'"],
            careful_commands=[f"{shell.rg} -lw {name} | rg '{TEST_PATH_PATTERN}'"],
            claims_expression=list_row_locations(rows_expression),
            valid_claims=project.mentions[name],
        )


def find_subclasses(project, shell):
    class_names = [
        definition.name
        for path in project.source_paths
        for definition in project.get_outline(path)
        if not definition.is_function
    ]
    hierarchies = {name: levels for name in class_names if (levels := project.find_inheritance_levels(name))}
    subclasses = {name: set().union(*levels[1:]) for name, levels in hierarchies.items()}
    for name in sample_ranks(rank_by_count({name: len(names) for name, names in subclasses.items()})):
        yield Case(
            question=f"Which classes derive from {name}, transitively?",
            facts=[Fact((subclass,)) for subclass in subclasses[name]],
            code=f"print(*{{r.name for r in find_subclasses({name!r})}})",
            raw_commands=[shell.grep_word(build_alternation(level)) for level in hierarchies[name]],
            careful_commands=[shell.find_subclasses(level) for level in hierarchies[name]],
            claims_expression=f"[r.name for r in find_subclasses({name!r}) if r.kind != 'anonymous']",
            valid_claims=subclasses[name],
        )


def find_importers(project, shell):
    importers = project.find_importers()
    stems = {path: posixpath.splitext(posixpath.basename(path))[0] for path in project.source_paths}
    importer_counts = {path: len(importers[path]) for path, stem in stems.items() if stem not in ("__init__", "index")}
    for path in sample_ranks(rank_by_count(importer_counts)):
        yield Case(
            question=f"Which files import {path}?",
            facts=[Fact((importer,)) for importer in importers[path]],
            code=f"importers({path!r})",
            raw_commands=[shell.find_importers(stems[path]).replace(" -l ", " -n ")],
            careful_commands=[shell.find_importers(stems[path])],
            claims_expression=f"[r.file for r in importers({path!r}) if 'via' not in r]",
            valid_claims=importers[path],
        )


EVERYDAY_QUESTIONS = [
    find_definition,
    read_source,
    find_callers,
    find_indirect_callers,
    outline_file,
    find_tests,
    find_subclasses,
    find_importers,
]
