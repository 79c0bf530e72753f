"""Compares the structure helpers with Python's `ast`: python -m evals.symbols.ast_comparison DIRECTORY

Definitions are compared in every file, and call sites for a seeded sample of the project's own names.
"""

import argparse
import ast
import asyncio
import collections
import random
import warnings
from pathlib import Path

from evals import driver

DEFINITION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
DEFINITION_KINDS = ("class", "function", "method")


def iter_definitions(node, prefix=""):
    """Yield the qualified name and the line of each function and class."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, DEFINITION_NODES):
            yield prefix + child.name, child.lineno
            yield from iter_definitions(child, f"{prefix}{child.name}.")
        else:
            yield from iter_definitions(child, prefix)


def iter_calls(tree):
    """Yield the name and the line of each call. An import alias also yields the imported name."""
    nodes = list(ast.walk(tree))
    aliases = [alias for node in nodes if isinstance(node, ast.ImportFrom) for alias in node.names if alias.asname]
    for function in (node.func for node in nodes if isinstance(node, ast.Call)):
        if isinstance(function, ast.Attribute):
            yield function.attr, function.end_lineno
        elif isinstance(function, ast.Name):
            imported_names = (alias.name for alias in aliases if alias.asname == function.id)
            yield from ((name, function.lineno) for name in {function.id, *imported_names})


def print_agreement(label, actual, expected):
    shared_count = len(actual & expected)
    print(
        f"{label}: ast {len(expected)}, rlm-tools {len(actual)};",
        f"recall {shared_count / len(expected):.3%}, precision {shared_count / len(actual):.3%}",
    )
    for side, difference in (("ast", expected - actual), ("rlm-tools", actual - expected)):
        for entry in sorted(difference)[:5]:
            print(f"  only {side}: {entry}")


def select_definitions(rows, paths):
    return {
        (row["file"], row["qualified_name"], row["line_number"])
        for row in rows
        if row["file"] in paths and row["kind"] in DEFINITION_KINDS
    }


async def main(arguments):
    warnings.simplefilter("ignore")
    async with driver.start_server() as client:
        session = await driver.start_session(client, arguments.directory, max_output_chars=1_000_000)
        paths = set()
        outlined = set()
        expected_definitions = set()
        calls_by_name = collections.defaultdict(set)
        for path in await session.evaluate_json("glob_files('*.py')"):
            try:
                tree = ast.parse(Path(arguments.directory, path).read_bytes())
            except (SyntaxError, ValueError):
                continue
            paths.add(path)
            expected_definitions |= {(path, *entry) for entry in iter_definitions(tree)}
            outlined |= select_definitions(await session.evaluate_json(f"outline({path!r}, depth=99)"), paths)
            for name, line_number in iter_calls(tree):
                calls_by_name[name].add((name, path, line_number))
        print_agreement(f"Definitions in {len(paths)} files", outlined, expected_definitions)

        called_names = sorted({name.rpartition(".")[2] for _, name, _ in expected_definitions} & calls_by_name.keys())
        names = set(sorted(called_names, key=lambda name: -len(calls_by_name[name]))[:5])
        names.update(random.Random(1).sample(called_names, min(arguments.names, len(called_names))))
        calls = set()
        definitions = set()
        for name in sorted(names):
            rows = await session.evaluate_json(
                f"[(row.file, row.line_number) for row in find_references({name!r}, kind='call')]"
            )
            calls |= {(name, path, line_number) for path, line_number in rows if path in paths}
            definitions |= select_definitions(await session.evaluate_json(f"find_definition({name!r})"), paths)
        print_agreement(f"Calls of {len(names)} names", calls, set().union(*(calls_by_name[name] for name in names)))
        sampled_definitions = {entry for entry in expected_definitions if entry[1].rpartition(".")[2] in names}
        print_agreement("find_definition of those names", definitions, sampled_definitions)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory")
    parser.add_argument("--names", type=int, default=300, help="how many names to sample, besides the 5 most called")
    asyncio.run(main(parser.parse_args()))
