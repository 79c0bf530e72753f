"""The ranking and output of `search`, through a real session."""

import gzip
import os
import shutil
from pathlib import Path

import pytest

import rlm_tools
from tests.support.documents import create_docx, create_pdf
from tests.support.harness import commit_all, write_files

SESSIONS_SOURCE = '''\
import time


class SessionStore:
    def load(self, key):
        return self.rows[key]

    def clear_expired(self):
        """Remove the sessions whose time has passed."""
        self.rows = {key: row for key, row in self.rows.items() if row.until > time.time()}
'''
SHOP_FILES = {
    "shop/sessions.py": SESSIONS_SOURCE,
    "shop/views.py": "def show(request):\n" + "    SessionStore().load(SessionStore.key(request))\n" * 9,
    "shop/billing/totals.py": "def add_up(lines):\n    return sum(line.price for line in lines)\n",
    "shop/reports/totals.py": "def add_up(lines):\n    return sum(line.price for line in lines)\n",
    "about.py": "PACKAGES = ['numpy', 'scipy', 'pandas', 'cython', 'joblib', 'matplotlib']\n",
    "shop/radix.go": "package shop\n\nfunc (t *RadixTree) insertChild(path string) {\n}\n",
    "tests/test_sessions.py": "def test_expired_sessions_are_cleared():\n    SessionStore().clear_expired()\n",
    "docs/sessions.md": "# Sessions\n\n## Expiry\n\nExpired sessions are cleared daily.\n",
    "src/cart/basket.ts": "export function emptyBasket(): void {\n}\n",
    "lib/cart/basket.js": "function emptyBasket() {\n}\nexports.emptyBasket = emptyBasket;\n",
}


def search_files(session, *arguments, **keywords):
    return list(dict.fromkeys(session.evaluate_json(f"[row.file for row in search(*{arguments!r}, **{keywords!r})]")))


def get_best_hit(session, query):
    return session.evaluate_json(f"[search({query!r})[0][key] for key in ('file', 'name', 'line_number', 'end_line')]")


def test_plain_words_return_the_definition_with_an_excerpt(open_session):
    session = open_session(SHOP_FILES)
    assert get_best_hit(session, "clearing expired sessions") == [
        "shop/sessions.py",
        "SessionStore.clear_expired",
        8,
        10,
    ]
    assert get_best_hit(session, "inserting children into the radix tree") == [
        "shop/radix.go",
        "RadixTree.insertChild",
        3,
        4,
    ]
    heading, path, definition, excerpt = session.run("search('clear expired zeppelins', k=1)").split("\n")
    assert heading == "Best 1; none has: zeppelins"
    assert path == "shop/sessions.py"
    assert definition.startswith(" 8-10 SessionStore.clear_expired (")
    assert excerpt == "  8: def clear_expired(self):"
    scores = session.evaluate_json("[row.score for row in search('sessions', top_k=3)]")
    assert len(scores) == 3
    assert scores == sorted(scores, reverse=True)


def test_source_ranks_first_unless_the_query_or_path_requests_another_category(open_session):
    session = open_session(SHOP_FILES)
    assert search_files(session, "expired sessions")[0] == "shop/sessions.py"
    assert search_files(session, "how are expired rows cleared between tests")[0] == "shop/sessions.py"
    assert search_files(session, "tests for expired sessions")[0] == "tests/test_sessions.py"
    assert search_files(session, "documentation on expired sessions")[0] == "docs/sessions.md"
    assert search_files(session, "expired sessions", "tests") == ["tests/test_sessions.py"]
    assert search_files(session, "expired sessions", glob="*.md") == ["docs/sessions.md"]
    assert search_files(session, "empty basket") == ["src/cart/basket.ts", "lib/cart/basket.js"]


def test_report_ranks_the_files_of_its_frames_and_ignores_boilerplate(open_session):
    session = open_session(SHOP_FILES)
    for directory, frame in (("billing", "/srv/shop/billing/totals.py"), ("reports", r"C:\app\shop\reports\totals.py")):
        report = (
            f'Traceback (most recent call last):\r\n  File "{frame}", line 2, in add_up\r\nTypeError: bad operand\r\n'
            "<!-- Please paste the versions of numpy and scipy -->\r\n### Versions\r\n"
            "numpy: 1.26.0\r\nscipy==1.11\r\npandas: None\r\ncython 3.0.1\r\n"
        )
        paths = search_files(session, report)
        assert paths[0] == f"shop/{directory}/totals.py"
        assert "about.py" not in paths


DEFINITIONS = {
    "a.py": ("RateGate", "class RateGate(Base):\n    pass\n"),
    "a.rb": ("Net::Dialer", "module Net\n  class Dialer < Base\n  end\nend\n"),
    "a.php": ("App\\Mailer", "<?php\nfinal class Mailer\n{\n}\n"),
    "a.rs": ("JobQueue", "pub(crate) struct JobQueue<T> {\n}\n"),
    "a.go": ("ServeFile", "func (s *Server) ServeFile(name string) {\n}\n"),
    "a.c": ("pick_task", "static struct task *pick_task(struct queue *q)\n{\n}\n"),
    "a.h": ("task", "struct task {\n#define IDLE 1\n\tint state;\n};\n"),
    "b.h": ("grab", "static __alloc_size(1) void *grab(size_t size)\n{\n}\n"),
    "a.hpp": ("Cursor", "class DB_EXPORT Cursor {\n};\n"),
    "A.java": ("parseHeader", "class A {\n  public static int parseHeader(String text) {\n  }\n}\n"),
    "a.kt": ("Invoice", "data class Invoice(val id: Int)\n"),
    "a.ts": ("useCart", "export const useCart = () => 1;\n"),
}


def test_definition_ranks_above_its_uses_in_each_language(open_session):
    uses = "".join(f"    use({name}, {name});\n" for name, _ in DEFINITIONS.values()) * 5
    uses += "class Cursor;\nstruct holder {\n\tstruct task\t*current;\n\tstruct task\tidle;\n};\n"
    session = open_session(
        {f"uses{index}.cpp": uses for index in range(80)} | {path: text for path, (_, text) in DEFINITIONS.items()}
    )
    session.wait_for_index()
    assert {name: search_files(session, name)[0] for name, _ in DEFINITIONS.values()} == {
        name: path for path, (name, _) in DEFINITIONS.items()
    }
    assert get_best_hit(session, "struct task") == ["a.h", "task", 1, 4]


def test_edits_new_files_and_deletions_apply_immediately(open_session, root):
    session = open_session({"a.py": "def walrus(): pass\n", "b.py": "def narwhal(): pass\n"})
    session.wait_for_index()
    assert search_files(session, "walrus") == ["a.py"]
    original_stat = (root / "a.py").stat()
    write_files(root, {"a.py": "def beluga(): pass\n", "new/c.py": "\n\ndef walrus(): pass\n"})
    os.utime(root / "a.py", ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
    (root / "b.py").unlink()
    assert search_files(session, "beluga") == ["a.py"]
    assert search_files(session, "walrus") == ["new/c.py"]
    assert session.run("search('narwhal')") == "No matches in 2 files."


def test_searches_the_same_files_as_grep_and_no_secrets(open_session, root):
    key = "-----BEGIN OPENSSH PRIVATE KEY-----\nwalrus\n" + "b3BlbnNzaC1rZXktdjE" * 4 + "\n"
    names = ("a.py", ".github/ci.yml", "out/made.py", ".env", ".env.example", "private/walrus.md")
    write_files(root, dict.fromkeys(names, "walrus = 1\n") | {".gitignore": "out/\n", ".cursorignore": "private/\n"})
    write_files(root, {"walrus_key": key, "walrus.bin": b"\0\0\0walrus\0" * 9, "../outside.txt": "walrus\n"})
    (root / "walrus.txt").symlink_to("../outside.txt")
    commit_all(root)
    session = open_session()
    allowed = [".env.example", ".github/ci.yml", "a.py"]
    assert (
        sorted(search_files(session, "walrus"))
        == allowed
        == session.evaluate_json("[row.file for row in grep('walrus')]")
    )
    session.wait_for_index()
    assert sorted(search_files(session, "walrus")) == allowed
    assert sorted(search_files(session, "walrus", ignored=True)) == [*allowed, "out/made.py"]
    assert search_files(session, "walrus", "out") == ["out/made.py"]
    assert session.run("search('walrus')").startswith("Best 3 (skipped 3 secret)")
    assert "Ignored: out/" in session.run("search('narwhal')")
    assert "Did you mean" in session.run_failing("search('walrus', '.githb')")


def test_prose_is_found_under_its_heading_in_any_script_and_format(open_session):
    session = open_session(
        {
            "guide.md": "# Guide\n\nWelcome.\n\n## Returns \n\nRefunds are paid within ten days.\n\n## Post\n\nFree.\n",
            "de.txt": "Die GRÖSSE des Pakets\n",
            "fr.txt": "Le cafe\u0301 est ferme\u0301\n",
            "ru.txt": "Срок Доставки заказа\n",
            "cv.txt": "Le résumé d'un Étudiant\n",
            "menu.txt": "creme brulee\n",
            "ja.txt": "注文の配送料金について\n",
            "old.log.gz": gzip.compress(b"boot\ndisk quota exceeded\n"),
            "deal.pdf": create_pdf("Preamble", "The penalty for late delivery is 5%."),
            "memo.docx": create_docx("Memo", "We dispute the invoice."),
        }
    )
    expected_files = {"größe": "de.txt", "café": "fr.txt", "срок доставки": "ru.txt", "配送料金": "ja.txt"}
    expected_files |= {"exceeding quotas": "old.log.gz", "penalties": "deal.pdf", "disputed invoices": "memo.docx"}
    expected_files |= {"cafe": "fr.txt", "resume": "cv.txt", "Crème": "menu.txt", "etudiant": "cv.txt"}
    for _ in range(2):  # The first iteration may run before the index is built.
        assert get_best_hit(session, "when is a refund paid") == ["guide.md", "Guide.Returns", 5, 8]
        assert {query: search_files(session, query)[0] for query in expected_files} == expected_files
        session.wait_for_index()


def test_encodings_and_line_endings_do_not_change_results(open_session):
    text = SESSIONS_SOURCE + "# café crème, déjà vu\n"
    encoded_texts = [text.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")]
    encoded_texts += [text.replace("\n", end).encode() for end in ("\r\n", "\r")]
    session = open_session({f"{index}.py": content for index, content in enumerate(encoded_texts)})
    rows = session.evaluate_json("[{**row, 'file': ''} for row in search('clear expired', k=6)]")
    assert rows == [rows[0]] * 6
    assert rows[0]["line_number"] == 8


@pytest.mark.parametrize("has_cache", [True, False])
def test_rare_word_is_found_among_substring_matches_and_late_in_a_large_file(
    open_session, monkeypatch, tmp_path, has_cache
):
    if not has_cache:
        (tmp_path / "file").touch()
        monkeypatch.setenv("RLM_CACHE_DIR", str(tmp_path / "file/cache"))
    line = "restart the chart of the cartographer, with feedback\n"
    substring_files = {f"n{index}.py": line * 1000 for index in range(100)}
    session = open_session(
        substring_files | {"z.py": "art = openDb()\n", "big.log": line * 40_000 + "a walrus appeared"}
    )
    session.wait_for_index()
    assert search_files(session, "art") == search_files(session, "db") == ["z.py"]
    assert session.evaluate_json("[row.excerpt for row in search('walrus')]") == ["40001: a walrus appeared"]


def test_empty_malformed_and_very_long_queries_return_rows_or_a_clear_error(open_session):
    session = open_session(SHOP_FILES)
    for query in ("", " \n", "?!", "\udcff"):
        assert "search needs words" in session.run_failing(f"search({query!r})")
    assert "query must be a string" in session.run_failing("search(['a'])")
    assert "k must be at least 1" in session.run_failing("search('a', k=0)")
    assert "at most 200 rows" in session.run("rows = search('sessions', k=10**9)")
    assert (
        search_files(session, "whose")[0]
        == search_files(session, "the")[0]
        == search_files(session, "clear_expired(")[0]
        == "shop/sessions.py"
    )
    reply = session.run("search('clear_expired fails\\n' + ' '.join(f'w{index}' for index in range(500_000)))[0].file")
    assert reply.startswith("shop/sessions.py\n[The query is long")
    for unit in ("z", "z.", "Zz", "<!--", "z_", "語", "at z ", "1 ", "a/", "error: z "):
        rows = session.evaluate_json(f"search({unit!r} * 50_000 + ' sessions', k=2)")
        assert "shop/sessions.py" in [row["file"] for row in rows]
    assert session.run("search('sessions', exclude='*')") == "No matches in 0 files."


def test_single_frame_returns_its_function_after_lines_shift(open_session):
    session = open_session(
        {"app/store.py": "import app.store_errors\n\n\ndef other():\n    pass\n\n\ndef get():\n    fail()\n"}
    )
    for line, excerpt in ((9, "9: fail()"), (40, "8: def get():")):
        frame = f'File "/srv/app/store.py", line {line}, in get'
        [row] = session.evaluate_json(f"search({frame!r}, k=1)")
        assert (row["file"], row["name"], row["excerpt"]) == ("app/store.py", "get", excerpt)


EXPORT_SOURCE = """\
class Exporter:
    def write_invoice(self, invoice):
        return _pad(invoice.total)

    def close(self):
        self.stream = None


def _pad(value):
    return str(value)[:4]


def _check(value):
    raise ValueError("the ledger is not balanced for %s" % value)


def _trim(value):
    return str(value)[:4]
"""


def test_report_returns_named_functions_their_callees_and_the_source_of_a_message(open_session):
    session = open_session(SHOP_FILES | {"shop/export.py": EXPORT_SOURCE})
    filler = "\nThis started last week and it happens every time that we try, whatever we do about it afterwards."
    report = "Large amounts are cut off\n`Exporter().write_invoice(x)` prints 1234 for 123456." + filler
    names = session.evaluate_json(f"[row.name for row in search({report!r})]")
    assert names[0] == "Exporter.write_invoice"
    assert names.index("_pad") < min(names.index("_trim"), names.index("_check"))
    assert session.run(f"search({report!r})").count("shop/export.py") == 1
    report = "Crash at night\nValueError: the ledger is not balanced for 2024" + filler
    assert get_best_hit(session, report) == ["shop/export.py", "_check", 13, 14]


def test_rows_agree_with_outline_and_unparsed_code_is_ranked_by_passages(open_session):
    documented = "package a\n\n// Evicts the oldest entry.\nfunc trim() {\n}\n\nvar text = `\nfunc walrus() {\n`\n"
    unparsed = "defmodule Bank do\n" + "  def noop, do: nil\n\n" * 30 + "  def overdraft_fee do\n    5\n  end\nend\n"
    session = open_session(SHOP_FILES | {"a.go": documented, "bank.jl": unparsed})
    assert get_best_hit(session, "evict oldest entry") == ["a.go", "trim", 4, 5]
    assert get_best_hit(session, "walrus") == ["a.go", "text", 7, 9]
    assert get_best_hit(session, "overdraft fee") == ["bank.jl", "", 62, 65]
    rows = session.evaluate_json("search('session store totals basket', k=50)")
    for row in (row for row in rows if row["name"]):
        outline = session.evaluate_json(f"outline({row['file']!r})")
        definitions = [(entry["qualified_name"], entry["line_number"], entry["end_line"]) for entry in outline]
        assert (row["name"], row["line_number"], row["end_line"]) in definitions


def test_unindexed_search_completes_if_the_package_is_installed_inside_the_root(open_session, root, monkeypatch):
    shutil.copytree(Path(rlm_tools.__file__).parent, root / ".venv/rlm_tools", copy_function=shutil.copyfile)
    monkeypatch.setenv("PYTHONPATH", str(root / ".venv"))
    monkeypatch.setenv("RLM_CACHE_DIR", str(root / "a.py/cache"))
    logs = {f"{index}.log": "request served\n" * 200_000 for index in range(3)}  # Enough for the fork pool.
    session = open_session(logs | {".gitignore": ".venv\n", "a.py": "def walrus(): pass\n"})
    assert search_files(session, "walrus") == ["a.py"]
