"""Compares definitions and calls in random Python programs with the `ast` module's."""

import ast
import random

from evals.symbols.ast_comparison import iter_calls, iter_definitions

NAMES = ["get", "get_all", "Item", "_", "größe", "match"]


def generate_block(rng, depth):
    def pick_name():
        return rng.choice(NAMES)

    for _ in range(rng.randint(1, 6 - depth)):
        if depth < 3 and rng.random() < 0.5:
            header = rng.choice(
                [
                    f"def {pick_name()}(x={pick_name()}())",
                    f"async def {pick_name()}(\n    x,\n)",
                    f"class {pick_name()}({pick_name()})",
                    "if x",
                ]
            )
            decorator = f"@{pick_name()}(1)\n" if header != "if x" and rng.random() < 0.3 else ""
            yield from f"\n{decorator}{header}:".split("\n")
            yield from ("    " + line for line in generate_block(rng, depth + 1))
        else:
            statement = rng.choice(
                [
                    f"{pick_name()}({pick_name()})",
                    f"x = {pick_name()}.{pick_name()} (1)  # {pick_name()}()",
                    f"(x\n  .{pick_name()}()\n  .{pick_name()})",
                    f"f'{pick_name()}() {{{pick_name()}()}}'",
                    f'"""\n\ndef {pick_name()}(): {pick_name()}()\n"""',
                    f'x = \'"""\', {pick_name()}()',
                    f"x = 1  # ''' {pick_name()}(",
                    f"y = lambda: [{pick_name()}(z) for z in x]",
                ]
            )
            yield from statement.split("\n")


def test_definitions_and_calls_agree_with_ast(open_session):
    rng = random.Random(5)
    files = {f"m{index:02}.py": "\n".join(generate_block(rng, 0)) + "\n" for index in range(80)}
    trees = {path: ast.parse(source) for path, source in files.items()}
    expected_definitions = {(path, *entry) for path, tree in trees.items() for entry in iter_definitions(tree)}
    session = open_session(files)

    def get_definitions(call):
        rows = f"[(row.file, row.qualified_name, row.line_number) for row in {call} if row.name not in ('x', 'y')]"
        return set(map(tuple, session.evaluate_json(rows)))

    assert len(expected_definitions) > 200
    assert get_definitions("outline('.', 9)") == expected_definitions
    for name in NAMES:
        expected = {entry for entry in expected_definitions if entry[1].rpartition(".")[2] == name}
        assert get_definitions(f"find_definition({name!r})") == expected
        expected_calls = {
            (path, line) for path, tree in trees.items() for callee, line in iter_calls(tree) if callee == name
        }
        rows = session.evaluate_json(f"[(row.file, row.line_number) for row in find_references({name!r}, kind='call')]")
        assert set(map(tuple, rows)) == expected_calls
