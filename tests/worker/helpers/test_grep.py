import gzip

import pytest


def test_rows_are_dicts_with_attributes_in_a_real_list(open_session):
    session = open_session({"b.py": "  x = 1\n", "a.py": "y\nx = 2\n"})
    session.run("rows = grep('x =')")
    assert session.evaluate_json("rows") == [
        {"file": "a.py", "line_number": 2, "line": "x = 2", "is_test": False, "enclosing": ""},
        {"file": "b.py", "line_number": 1, "line": "x = 1", "is_test": False, "enclosing": ""},
    ]
    assert session.evaluate_json("[rows[0].path, rows[0]['text'], rows[0].get('path')]") == ["a.py", "x = 2", "a.py"]
    assert session.evaluate_json("sorted(rows[::-1]) == rows and len(rows + rows) == 4 and isinstance(rows, list)")
    assert "file, line_number, line" in session.run_failing("rows[0]['row']")
    assert "result[0]['file']" in session.run_failing("rows['file']")


def test_a_pattern_that_does_not_compile_is_searched_literally_with_a_notice(open_session):
    reply = open_session({"a.py": "get_token(user)\n"}).run("grep('get_token(')")
    assert "a.py:1" in reply and "literally" in reply


def test_syntax_of_other_regex_dialects_gets_a_hint_when_nothing_matches(open_session):
    session = open_session({"a.py": "a\nf(x)\n"})
    assert "write a|b" in session.run(r"grep(r'a\|b')")
    assert "literal=True" in session.run("grep('f(x)')")
    assert r"\d" in session.run_failing("grep('[[:digit:]]')")


def test_a_pattern_with_a_newline_matches_across_lines(open_session):
    session = open_session({"a.py": "class A:\n    @property\n    def x(self): ...\n", "b.py": "@property\n"})
    assert session.evaluate_json(r"[[r.file, r.line_number, r.end_line] for r in grep(r'@property\n\s+def')]") == [
        ["a.py", 2, 3]
    ]
    assert session.grep_locations(r"r'@property\s+def'") == []
    assert session.grep_locations(r"r'@property\s+def', multiline=True") == ["a.py:2"]


def test_other_encodings_read_and_search_as_text(open_session):
    words_by_encoding = dict.fromkeys(("utf-16", "utf-16-be", "utf-32", "utf-8-sig", "latin-1"), "café")
    words_by_encoding |= {"shift_jis": "日本語のコメント", "cp1251": "проверка связи"}
    prefix = "first = 1\n" + "filler = 2\n" * 3000
    files = {f"{encoding}.txt": f"{prefix}# {word}\n".encode(encoding) for encoding, word in words_by_encoding.items()}
    session = open_session(files, max_output_chars=100_000)
    for _ in range(2):
        for word in set(words_by_encoding.values()):
            expected = [f"{encoding}.txt:3002" for encoding, other in words_by_encoding.items() if other == word]
            assert sorted(session.grep_locations(repr(word))) == sorted(expected)
        assert sorted(session.grep_locations("'^first'")) == sorted(f"{path}:1" for path in files)
        session.wait_for_index()
    for encoding, word in words_by_encoding.items():
        assert session.evaluate_json(f"read_file('{encoding}.txt')") == f"{prefix}# {word}\n"


def test_only_real_line_ends_end_a_line(open_session):
    session = open_session({"a": "a\n\f\nX\n", "b": "a\r\n\u2028\r\nX\r\n", "c": "a\r\x0b\rX"})
    assert session.grep_locations("'^X$'") == ["a:3", "b:3", "c:3"]
    assert session.evaluate_json("[read_file(name, 3, 3) for name in 'abc']") == ["X\n", "X\n", "X"]


def test_a_match_in_a_huge_line_shows_a_short_window_and_keeps_other_matches(open_session):
    session = open_session({"big.js": "a" * 2_500_000 + "NEEDLE" + "b" * 2_500_000, "small.js": "NEEDLE\n"})
    reply = session.run("rows = grep('NEEDLE'); rows")
    assert "aNEEDLEb" in reply and "small.js:1" in reply and len(reply) < 400
    assert session.evaluate_json("len(rows[0].line)") == 5_000_006


def test_binary_file_is_reported_only_for_an_empty_result_and_one_nul_is_not_binary(open_session):
    session = open_session(
        {"a.xyz": b"\0\1\2\0\0\0NEEDLE\xff" * 20, "a.ts": "let x = 1;\n" * 500 + "let NEEDLE = '\0';\n"}
    )
    for _ in range(2):
        assert session.run("grep('NEEDLE')").startswith("1 match in 1 file\na.ts:501")
        assert "Skipped 1 binary" in session.run("grep('ABSENT')")
        session.wait_for_index()
    assert "binary" in session.run_failing("read_file('a.xyz')")


def test_gzipped_text_is_searched_and_a_corrupt_or_oversized_archive_is_named(open_session):
    files = {"a.log.gz": gzip.compress(b"one\nNEEDLE\n"), "cut.gz": gzip.compress(b"NEEDLE\n" * 99)[:20]}
    session = open_session(files | {"bomb.gz": gzip.compress(b"\n" * 160_000_000)})
    reply = session.run("grep('NEEDLE')")
    assert "a.log.gz:2 NEEDLE" in reply and "cut.gz is a damaged" in reply and "bomb.gz expands" in reply


def test_an_empty_result_says_what_was_searched_and_how_to_include_ignored_files(open_session):
    session = open_session({"a.py": "x\n", "node_modules/p/index.js": "NEEDLE\n"})
    reply = session.run("grep('NEEDLE')")
    assert "No matches in 1 file" in reply and "node_modules/" in reply and "ignored=True" in reply
    assert (
        session.grep_locations("'NEEDLE', ignored=True")
        == session.grep_locations("'NEEDLE', 'node_modules'")
        == ["node_modules/p/index.js:1"]
    )


def test_path_glob_and_exclude_narrow_the_search(open_session):
    session = open_session(dict.fromkeys(["src/a.py", "src/b.js", "src/tests/c.py", "d.py"], "x\n"))
    assert session.grep_locations("'x', 'src', glob='*.py'") == ["src/a.py:1", "src/tests/c.py:1"]
    assert session.grep_locations("'x', ['d.py', 'src/*.js']") == ["d.py:1", "src/b.js:1"]
    assert session.grep_locations("'x', include='.py', exclude='tests'") == ["d.py:1", "src/a.py:1"]
    assert (
        session.grep_locations("'x', 'src', glob='tests/*'")
        == session.grep_locations("'x', glob='src/tests/**'")
        == ["src/tests/c.py:1"]
    )
    assert session.grep_locations("'x', glob=['*.js,*.py', '!src/**']") == ["d.py:1"]
    assert "No file matches" in session.run_failing("grep('x', '*.rb')")


def test_options_accept_their_aliases(open_session):
    session = open_session({"a": "one\nTwo\nthree\ntwo\n"})
    for options in ("ignore_case=True", "flags=re.I", "case_sensitive=False"):
        assert session.grep_locations(f"'two', {options}") == ["a:2", "a:4"]
    assert session.grep_locations("re.compile('two', re.I)") == ["a:2", "a:4"]
    assert session.evaluate_json("[[r.before, r.after] for r in grep('one|three', context_lines=1)]") == [
        [[], ["Two"]],
        [["Two"], ["two"]],
    ]
    assert session.grep_locations("'b', text='a\\nb'") == ["<text>:2"]
    assert "more matches" in session.run("rows = grep('e', max_results=1)") and session.evaluate_json("len(rows)") == 1
    assert "ignore_case=" in session.run_failing("grep('x', ignorecase=True)")


def test_summary_is_short_ranked_and_continued_to_the_last_row(open_session):
    files = {f"{directory}/m{n}.py": "hit\n" * 5 for directory in ("docs", "tests", "zsrc") for n in range(60)}
    session = open_session(files)
    pages = [session.run("grep('hit')")]
    assert pages[0].startswith("900 matches in 180 files\nzsrc/") and len(pages[0]) <= 6000
    while "more() continues" in pages[-1]:
        pages.append(session.run("more()"))
    assert sum(page.count(" hit") for page in pages) == 900


def test_grep_read_returns_files_or_numbered_excerpts_and_reports_max_files(open_session):
    session = open_session({"a": "1\n2\nx\n4\n5\n6\n7\nx\n", "b": "x\n"})
    assert session.evaluate_json("grep_read('x')['files']") == {"a": "1\n2\nx\n4\n5\n6\n7\nx\n", "b": "x\n"}
    assert session.evaluate_json("grep_read('x', context_lines=1).files['a']") == "2: 2\n3: x\n4: 4\n…\n7: 7\n8: x\n"
    assert "only 1 were read" in session.evaluate_json("grep_read('x', max_files=1).summary")
    assert session.evaluate_json("grep_summary('X', ignore_case=True) == repr(grep('x'))")


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_large_file_read_on_all_cores_gives_the_lines_of_reading_it_in_order(
    open_session, root, monkeypatch, line_end
):
    monkeypatch.setenv("RLM_CACHE_DIR", __file__)  # Not a directory, so there is no index.
    lines = [b"line %d of plain filler text" % number for number in range(1, 400_001)]
    lines[99_999] = "needle: déjà vu, très élégant, à côté".encode("cp1252")
    lines[299_999] = "needle: Ошибка соединения с сервером".encode("cp1251")  # Alone, it would be guessed as Cyrillic.
    lines[0], lines[-1] = b"needle first", b"needle last"
    session = open_session({"app.log": line_end.join(lines)}, path=root / "app.log")
    expected = [[number, line.decode("cp1252")] for number, line in enumerate(lines, 1) if b"needle" in line]
    assert session.evaluate_json("[[row.line_number, row.line] for row in grep('needle')]") == expected
    assert session.evaluate_json("read_file(start=-2)") == "line 399999 of plain filler text\nneedle last"


SHOP_FILES = {
    "shop/cart.py": "RATE = tax\nclass Cart:\n    def total(self, tax):\n        a = tax\n        return a * tax\n",
    "tests/test_cart.py": "def test_total():\n    tax = 1\n",
}


def test_text_argument_follows_the_line_rule_of_files_and_works_in_grep_read(open_session):
    texts = ["a\rb\nx\n", "a\rb\rx", "a\r\nb\r\nx"]
    session = open_session({str(index): text for index, text in enumerate(texts)})
    assert session.grep_locations("'x'") == ["0:2", "1:3", "2:3"]
    assert session.evaluate_json(f"[grep('x', text=text)[0].line_number for text in {texts}]") == [2, 3, 3]
    assert session.evaluate_json("grep_read('a', text='a b').files") == {"<text>": "a b"}
    assert session.evaluate_json(r"grep_read('c', text='a\nb\nc', context_lines=1).files") == {"<text>": "2: b\n3: c\n"}


def test_tests_keyword_filters_each_searching_helper(open_session):
    session = open_session(SHOP_FILES)
    for call in ("grep('tax', {})", "search('tax', {})", "sum(grep_read('tax', {}).matches.values(), [])"):
        for argument, expected in {"": [False, True], "tests=False": [False], "tests='only'": [True]}.items():
            assert session.evaluate_json(f"sorted({{row.is_test for row in {call.format(argument)}}})") == expected
    assert "'only'" in session.run_failing("grep('tax', tests='some')")


def test_enclosing_is_computed_when_read_or_printed(open_session):
    session = open_session(SHOP_FILES)
    session.run("rows = grep('tax', 'shop'); files = [row.file for row in rows if not row.is_test]; str(rows[0])")
    assert session.evaluate_json("[list(dict.keys(row)) for row in rows]") == [["file", "line_number", "line"]] * 4
    for expression in ("row['enclosing']", "row.get('enclosing')", "row.enclosing", "dict(row)['enclosing']"):
        assert session.evaluate_json(f"[{expression} for row in grep('a = tax')]") == ["Cart.total"]
    assert session.run("rows").split("\n") == [
        "4 matches in 1 file",
        "shop/cart.py",
        " 1 RATE = tax",
        " 3 [Cart] def total(self, tax):",
        " 4 [Cart.total] a = tax",
        "  5 return a * tax",
    ]
    assert session.evaluate_json("rows == grep('tax', 'shop') == json.loads(json.dumps(rows))")
    assert session.evaluate_json("rows[0] == {'file': 'shop/cart.py', 'line_number': 1, 'line': 'RATE = tax'}")
    assert session.run("print([row for row in rows if 'a = ' in row.line])") == "[shop/cart.py:4 a = tax]"
    assert session.run("list(rows[2:])") == "shop/cart.py:4 a = tax\nshop/cart.py:5 return a * tax"


def test_enclosing_stays_lazy_in_a_saved_session_and_is_empty_for_a_changed_file(open_session, root):
    session = open_session(SHOP_FILES)
    session.run("rows = grep('a = tax|tax = 1'); save_session('saved'); del rows; load_session('saved')")
    assert session.evaluate_json("[list(dict.keys(row)) for row in rows]") == [["file", "line_number", "line"]] * 2
    (root / "tests/test_cart.py").write_text("def other():\n    pass\n" + SHOP_FILES["tests/test_cart.py"])
    assert session.run("[row.enclosing for row in rows]") == (
        "['Cart.total', '']\n[Changed since the search, so enclosing is empty: tests/test_cart.py.]"
    )


def test_overlapping_context_lines_print_once(open_session):
    session = open_session({"a.txt": "one\nx\nx\nfour\nfive\n"})
    assert session.run("grep('x', context=2)") == "2 matches in 1 file\na.txt\n 1- one\n 2 x\n 3 x\n 4- four\n 5- five"


def test_serializing_a_large_result_does_not_compute_enclosing(open_session):
    session = open_session({"a.py": "def f():\n" + "    g()\n" * 201}, max_output_chars=100_000)
    session.run("rows = grep('g'); save_session('saved'); load_session('saved')")
    assert session.evaluate_json("[rows[0].enclosing, rows[1].get('enclosing'), len(rows[0])]") == ["f", "f", 4]
    assert {tuple(row) for row in session.evaluate_json("rows")} == {("file", "line_number", "line", "is_test")}
    assert session.evaluate_json("sum('enclosing' in dict.keys(row) for row in rows)") == 2


def test_literals_that_ignore_case_match_only_the_lines_that_re_matches(open_session):
    session = open_session({"a.txt": "KIOSK\nkiOSK\n", "b.txt": "only \u017f\nkio\u017fk\n"})
    assert session.grep_locations("'(?i)kiosk', 'b.txt'") == ["b.txt:2"]
    assert session.grep_locations("'ki(?i:osk)', 'a.txt'") == ["a.txt:2"]


def test_version_number_in_an_enclosing_heading_prints_whole(open_session):
    session = open_session({"CHANGELOG.md": "# Log\n## 1.17.0\nfirst item\n### Fixed\nsecond item\n"})
    assert session.run("grep('item')").endswith(" 3 [1.17.0] first item\n 5 [1.17.0.Fixed] second item")
