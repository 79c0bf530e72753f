"""Answers depend on the files alone, never on the state of the symbol index."""

import random
import sqlite3

import pytest

from rlm_tools.server.symbols import shared_index
from rlm_tools.server.symbols.symbol_service import SymbolService
from tests.support.harness import wait_until, write_files

METHOD_NAMES = ["save", "load", "close"]
CLASS_COUNT = 12
ANSWERS = f"""[
    [list(find_references(f'Type{{index}}.{{method}}')), list(find_callers(f'Type{{index}}.{{method}}', depth=2)),
     list(find_subclasses(f'Type{{index}}')), list(find_definition(f'Type{{index}}.{{method}}')),
     list(importers(f'package/module{{index}}.py'))]
    for index in range(0, {CLASS_COUNT}, 6) for method in {METHOD_NAMES}
] + [list(find_unused())]"""


def generate_module(rng, index):
    """Return a module whose class may derive from, construct and call those of earlier modules."""
    imported = rng.sample(range(index), min(index, 2))
    lines = [f"from package.module{other} import Type{other} as Alias{other}" for other in imported]
    lines.append(f"class Type{index}({f'Alias{imported[0]}' if imported and rng.random() < 0.7 else ''}):")
    for name in rng.sample(METHOD_NAMES, 2):
        receivers = ["self", "super()", "argument", *(f"Alias{other}()" for other in imported)]
        lines += [f"    def {name}(self, argument):", f"        {rng.choice(receivers)}.{rng.choice(METHOD_NAMES)}()"]
    return "\n".join(lines) + "\n"


def generate_project(seed):
    rng = random.Random(seed)
    modules = {f"package/module{index}.py": generate_module(rng, index) for index in range(CLASS_COUNT)}
    return modules | {"package/__init__.py": ""}


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("RLM_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def open_indexed_session(open_session, files=None):
    session = open_session(files, new_server=True, max_output_chars=1_000_000)
    wait_until(lambda: session.evaluate_json("usage()['symbols']") == "ready")
    return session


def close_server(session):
    session.runner.run(session.registry.close())


def test_answers_are_equal_with_an_empty_partial_or_complete_index(open_session, cache_directory, monkeypatch):
    session = open_indexed_session(open_session, generate_project(1))
    expected = session.evaluate_json(ANSWERS)
    assert sum(len(answers[0]) for answers in expected[:-1]) > 10
    close_server(session)

    async def skip_background_build(self):
        return False

    monkeypatch.setattr(SymbolService, "_start_background_build", skip_background_build)
    (database_path,) = cache_directory.rglob("*.sqlite")
    for deleted_condition in ("id % 2", "1"):
        with sqlite3.connect(database_path) as database:
            assert database.execute(f"DELETE FROM records WHERE {deleted_condition}").rowcount
        database.close()
        session = open_session(new_server=True, max_output_chars=1_000_000)
        assert session.evaluate_json(ANSWERS) == expected
        close_server(session)


def test_sessions_on_a_very_large_root_share_the_keys_in_the_server(open_session, root, cache_directory, monkeypatch):
    session = open_indexed_session(open_session, generate_project(4))
    expected = session.evaluate_json(ANSWERS)
    close_server(session)

    monkeypatch.setattr(shared_index, "MAX_BACKGROUND_INDEX_BYTES", 0)
    for directory in (cache_directory, cache_directory.with_name("empty")):
        monkeypatch.setenv("RLM_CACHE_DIR", str(directory))
        first_session = open_session(new_server=True, max_output_chars=1_000_000)
        second_session = open_session(max_output_chars=1_000_000)
        assert first_session.registry is second_session.registry
        assert first_session.evaluate_json(ANSWERS) == expected
        assert second_session.evaluate_json(ANSWERS) == expected
    first_session.runner.run(first_session.registry.end(first_session.id))
    write_files(root, {"added.py": "def added_function(): pass\n"})
    assert second_session.evaluate_json("[row.file for row in find_definition('added_function')]") == ["added.py"]


def test_answers_after_edits_equal_those_of_a_new_index(open_session, root, tmp_path, monkeypatch):
    session = open_indexed_session(open_session, generate_project(2))
    answers_before = session.evaluate_json(ANSWERS)
    edits = dict(list(generate_project(3).items())[::2])
    write_files(root, edits)
    (root / "package/module7.py").unlink()
    answers_after = session.evaluate_json(ANSWERS)
    assert answers_after != answers_before
    monkeypatch.setenv("RLM_CACHE_DIR", str(tmp_path / "new_cache"))
    assert open_indexed_session(open_session).evaluate_json(ANSWERS) == answers_after


def test_edit_of_the_same_size_is_visible_to_the_next_call(open_session, root):
    session = open_session({"a.py": "def old(): pass\n"})
    for name in ("old", "new", "odd"):
        write_files(root, {"a.py": f"def {name}(): pass\n"})
        assert session.evaluate_json("[row.name for row in outline('a.py')]") == [name]
        assert len(session.evaluate_json(f"find_definition({name!r})")) == 1


def test_damaged_or_unusable_index_changes_no_answer(open_session, cache_directory):
    session = open_indexed_session(open_session, generate_project(4))
    expected = session.evaluate_json(ANSWERS)
    close_server(session)
    (database_path,) = cache_directory.rglob("*.sqlite")

    def replace_with_directory():
        database_path.unlink()
        (database_path / "entry").mkdir(parents=True)

    damages = [
        lambda: database_path.write_bytes(database_path.read_bytes().replace(b"save", b"sane")),
        lambda: database_path.write_bytes(random.Random(0).randbytes(20_000)),
        replace_with_directory,
    ]
    for apply_damage in damages:
        apply_damage()
        session = open_session(new_server=True, max_output_chars=1_000_000)
        assert session.evaluate_json(ANSWERS) == expected
        close_server(session)


def test_record_is_erased_when_its_file_becomes_secret(open_session, root, cache_directory):
    def is_in_cache():
        return any(b"confidential_plan" in path.read_bytes() for path in cache_directory.rglob("*.sqlite*"))

    session = open_indexed_session(open_session, {"a.py": "def confidential_plan(): pass\n", "b.py": "x = 1\n"})
    assert is_in_cache()
    write_files(root, {".cursorignore": "a.py\n"})
    assert session.evaluate_json("find_definition('confidential_plan')") == []
    assert not is_in_cache()


def test_encodings_and_line_ends_give_the_same_lines(open_session):
    source = "# é\f\n\nclass Café:\n    def größe(self): return '😀', größe()\n"
    files = {
        "crlf.py": source.replace("\n", "\r\n"),
        "cr.py": source.replace("\n", "\r"),
        "bom.PY": "\ufeff" + source,
        "wide.py": source.encode("utf-16"),
    }
    session = open_session(files)
    for call in ("find_definition('Café.größe')", "find_references('größe', kind='call')"):
        locations = session.evaluate_json(f"[(row.file, row.line_number) for row in {call}]")
        assert locations == [[path, 4] for path in sorted(files)]
