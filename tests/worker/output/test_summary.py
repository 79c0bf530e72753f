import functools
import json
import random
import re

import pytest

from rlm_tools.worker.output import pager, summary
from rlm_tools.worker.output.results import Row, format_value


@pytest.fixture(autouse=True)
def empty_queue():
    pager.begin_execution(15_000)
    while pager.get_next_page() != "Nothing more.":
        pass


def create_rows(file, count, text="value = compute(argument)", **keys):
    return [Row(file=file, line_number=number, line=text, **keys) for number in range(1, count + 1)]


def format_rows(rows):
    return summary.format_rows(rows, "match", lambda row: f"{row.line_number} {row.line}")


@functools.cache
def expand_braces(expression):
    match = re.search(r"\{([^{}]*)\}", expression)
    if not match:
        return {expression}
    prefix, suffix = expression[: match.start()], expression[match.end() :]
    return set().union(*(expand_braces(prefix + item + suffix) for item in match[1].split(",")))


def read_remaining_pages():
    return list(iter(pager.get_next_page, "Nothing more."))


def test_source_rows_print_completely_and_test_rows_are_counted():
    text = format_rows(create_rows("a/tests/x.py", 300) + create_rows("src/a.py", 100) + create_rows("src/b.py", 90))
    assert text.startswith("490 matches in 3 files\nsrc/a.py\n 1 value")
    assert text.count("value") == 190
    assert text.endswith("[not shown: 300 in tests (a/tests/x.py). more() continues]")


def test_certain_rows_precede_possible_rows():
    rows = create_rows("a.py", 2, "possible", certain=False) + create_rows("b.py", 1, "certain", certain=True)
    assert format_rows(rows) == "3 matches in 2 files\nb.py:1 certain\na.py\n 1 possible\n 2 possible"
    text = format_rows(create_rows("a.py", 5000, certain=False) + rows[2:])
    assert text == "5001 matches in 2 files\nb.py:1 certain\n[5000 not shown (a.py). more() continues]"


@pytest.mark.parametrize("seed", range(40))
def test_every_row_prints_exactly_once_and_the_footer_counts_the_hidden_rows(seed):
    rng = random.Random(seed)
    rows = []
    for file_index in range(rng.choice([1, 3, 30, 300])):
        file = f"{rng.choice(['src', 'src/deep', 'tests', 'docs', 'vendor'])}/file{file_index}.py"
        rows += create_rows(file, rng.choice([1, 1, 2, 9, 60]))
    for index, row in enumerate(rows):
        row["line"] = f"<{index}>" + "x" * rng.randrange(80)
        if seed % 2:
            row["certain"] = rng.random() < 0.3
    if seed % 3 == 0:
        rng.shuffle(rows)
    first_page = format_rows(rows)
    pages = [first_page, *read_remaining_pages()]
    assert sorted(map(int, re.findall(r"<(\d+)>", "".join(pages)))) == list(range(len(rows)))
    assert max(map(len, pages)) <= pager.COMPLETE_CHARS + 250
    footer = first_page.partition("\n[")[2].partition("(")[0]
    assert sum(map(int, re.findall(r"\d+", footer))) == len(rows) - first_page.count("<")


def test_more_continues_each_result_of_the_last_execution_that_offered_it_in_order():
    pager.format_first_page(["outdated"] * 1000)
    pager.begin_execution(15_000)
    first_pages = [pager.format_first_page([f"{name}{number}" for number in range(900)]) for name in "aab"]
    pager.begin_execution(15_000)
    printed_lines = re.findall(r"(?m)^\w+$", "\n".join(read_remaining_pages()))
    first_page_size = first_pages[0].count("\n")
    assert printed_lines == [f"{name}{number}" for name in "ab" for number in range(first_page_size, 900)]


def test_line_longer_than_a_page_is_split_without_loss():
    pages = [pager.format_first_page(["header", "§" * 20_000]), *read_remaining_pages()]
    assert len(pages[0]) <= pager.SUMMARY_CHARS
    assert "".join(pages).count("§") == 20_000


def test_similar_log_lines_are_grouped_with_counts_and_first_and_last_line():
    rng = random.Random(1)
    lines = [f"10:{number % 60:02} timeout id={rng.randbytes(6).hex()} after {number}ms" for number in range(1, 901)]
    lines[499] = "10:20 disk full"
    text = format_rows([Row(file="app.log", line_number=number, line=line) for number, line in enumerate(lines, 1)])
    assert f"\n899× 1 {lines[0]}\n … 900 {lines[-1]}\n1× 500 10:20 disk full\n" in text
    assert "".join(read_remaining_pages()).count("timeout") == 899


def test_folded_paths_expand_to_the_original_paths():
    rng = random.Random(2)
    names = ["a", "a.b", "core", "core-x", "tests"]
    paths = {"/".join(rng.choices(names, k=rng.randint(1, 4))) + rng.choice([".py", ".go", "_"]) for _ in range(50)}
    header, *lines = summary.format_paths([*paths, "odd/{x,y}.py"]).split("\n")
    lines.remove("odd/{x,y}.py")
    assert header == f"{len(paths) + 1} files"
    assert sorted(path for line in lines for path in expand_braces(line)) == sorted(paths)


def test_derived_key_behaves_like_a_stored_key():
    stored = {"file": "tests/a.py", "line_number": 3, "line": "x = 1"}
    row = Row(stored)
    expected = stored | {"is_test": True}
    assert dict(row) == {**row} == json.loads(json.dumps(row)) == row.copy() == expected
    assert (row["is_test"], row.get("is_test"), row.is_test, "is_test" in row, len(row)) == (True, True, True, True, 4)
    assert [repr(row.keys()), repr(row.items())] == [repr(expected.keys()), repr(expected.items())]
    assert row == stored and row == expected and row != stored | {"is_test": False}


def test_row_prints_as_location_and_text_with_the_keys_that_code_added():
    rows = create_rows("a.py", 2, "x = 1")
    rows[1]["label"] = "bug"
    assert format_value(rows) == "a.py:1 x = 1\na.py:2 x = 1 label='bug'"
