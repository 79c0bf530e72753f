import datetime
import importlib.metadata
import json
import os
import subprocess
import sys
import time
import zlib
from pathlib import Path

import pytest

from rlm_tools import config
from rlm_tools.errors import AccessDeniedError
from rlm_tools.ipc.messages.watcher import SecretLinks
from rlm_tools.server.documents import conversion_queue, text_cache
from rlm_tools.workspace.root import Root
from tests.support.documents import (
    create_annotated_pdf,
    create_docx,
    create_pdf,
    create_pptx,
    create_xlsx,
    edit_archive,
)
from tests.support.harness import commit_all, find_child_processes, wait_until, write_files


def write_cacheable_files(root, files):
    """A file is cached only if its mtime is older than the file system's timestamp resolution."""
    write_files(root, files)
    time.sleep(0.05)


def list_cache_entries():
    return list(config.load_settings().cache_dir.glob("roots/*-documents/*"))


def test_all_formats_are_searchable_and_citable_without_writing_to_root(open_session, root):
    files = {
        "deal/Contract.PDF": create_pdf("Preamble", "The penalty for late delivery is 5%."),
        "deal/memo.docx": create_docx("Memo", "We dispute the penalty in Köln."),
        "plan.pptx": create_pptx("Roadmap", "Launch in spring", notes="Avoid the penalty"),
        "sums.xlsx": create_xlsx(Costs=[["item", "sum"], ["penalty", 1200]]),
        "notes.txt": "no penalty here\n",
    }
    write_cacheable_files(root, files)
    session = open_session()
    expected_rows = {
        "deal/Contract.PDF": [4, "The penalty for late delivery is 5%."],
        "deal/memo.docx": [3, "We dispute the penalty in Köln."],
        "notes.txt": [1, "no penalty here"],
        "plan.pptx": [6, "Avoid the penalty"],
        "sums.xlsx": [3, "row 2 | penalty | 1200"],
    }
    for _ in ("before the index", "with it"):
        assert (
            session.evaluate_json("{row.file: [row.line_number, row.line] for row in grep('penalty')}") == expected_rows
        )
        assert session.evaluate_json("sorted(row.file for row in search('penalty'))") == sorted(files)
        session.wait_for_index()
    assert session.evaluate_json("[cite(row).text for row in grep('penalty')]") == [
        line for _, line in expected_rows.values()
    ]
    assert session.evaluate_json("search('late deliveries')[0].file") == "deal/Contract.PDF"
    assert session.run("read_file('deal/Contract.PDF', 1, 3)") == "<!-- Page 1 -->\nPreamble\n<!-- Page 2 -->"
    assert session.grep_locations(r"r'Roadmap\nLaunch'") == ["plan.pptx:2"]
    assert {path.relative_to(root).as_posix() for path in root.rglob("*.*")} == set(files)
    if sys.platform == "linux":
        assert "Seccomp:\t2" in Path(f"/proc/{find_child_processes('converter')[0].pid}/status").read_text()
    session.end()
    assert find_child_processes("converter") == []


def test_form_fields_appearances_and_number_formats_are_read_in_the_confined_converter(open_session):
    field = "/Subtype /Widget /FT /Tx /T (rent) /V (1200) /AP << /N 6 0 R >>"
    files = {"a.pdf": create_annotated_pdf(field, appearance="1,200"), "b.xlsx": create_xlsx(A=[[datetime.time(9)]])}
    session = open_session(files)
    assert session.grep_locations("'1,?200| 9:00'") == ["a.pdf:3", "a.pdf:4", "b.xlsx:2"]


def test_a_document_can_be_the_root(open_session, root):
    write_files(root, {"a.pdf": create_pdf("Only this"), "b.pdf": create_pdf("Not this")})
    session = open_session(path=root / "a.pdf")
    assert session.evaluate_json("ctx") == "<!-- Page 1 -->\nOnly this\n"
    assert session.grep_locations("'this'") == ["a.pdf:2"]
    assert "Not this" not in session.run_failing("read_file('b.pdf')")


def test_text_is_cached_across_servers_and_is_never_stale(open_session, root):
    write_cacheable_files(root, {"a.pdf": create_pdf("first"), "b.pdf": create_pdf("other")})
    session = open_session()
    assert session.grep_locations("'first'") == ["a.pdf:2"]
    session.end()
    session = open_session(new_server=True)
    session.run("cite(grep('first')[0])")
    assert find_child_processes("converter") == []
    original_status = (root / "a.pdf").stat()
    write_files(root, {"a.pdf": create_pdf("later")})
    os.utime(root / "a.pdf", ns=(original_status.st_atime_ns, original_status.st_mtime_ns))
    assert session.evaluate_json("[len(grep('first')), read_file('a.pdf', 2), evidence()[0].changed]") == [
        0,
        "later\n",
        True,
    ]
    for entry in list_cache_entries():
        entry.write_bytes(entry.read_bytes()[:-3])
    assert open_session().grep_locations("'later|other'") == ["a.pdf:2", "b.pdf:2"]


def test_text_cached_by_version_1_0_0_is_not_served(open_session, root):
    write_cacheable_files(root, {"a.pdf": create_pdf("current")})
    assert open_session().grep_locations("'current'") == ["a.pdf:2"]
    (entry,) = list_cache_entries()
    header = json.dumps(["a.pdf", f"1.0.0 {importlib.metadata.version('pypdfium2')}"]).encode()
    entry.write_bytes(header + b"\n" + zlib.compress(b"\noutdated\n"))
    assert open_session(new_server=True).run("read_file('a.pdf', 2)") == "current"


def test_documents_are_read_without_a_cache_directory(open_session, root, monkeypatch):
    monkeypatch.setenv("RLM_CACHE_DIR", str(root / "cache"))
    assert open_session({"a.pdf": create_pdf("needle")}).grep_locations("'needle'") == ["a.pdf:2"]
    assert os.listdir(root) == ["a.pdf"]


def test_git_revision_is_converted_from_its_own_bytes(open_session, root):
    write_files(root, {"a.pdf": create_pdf("old terms")})
    commit_all(root)
    session = open_session({"a.pdf": create_pdf("new terms")})
    assert session.evaluate_json("[text.split()[-2] for text in (git_show('HEAD:a.pdf'), read_file('a.pdf'))]") == [
        "old",
        "new",
    ]


def test_a_secret_document_is_never_converted_or_cached(open_session, root, monkeypatch, tmp_path):
    write_cacheable_files(
        root,
        {"pay.pdf": create_pdf("HUSH"), ".cursorignore": "pay.pdf\n", "key.pdf": "-----BEGIN PRIVATE KEY-----\nHUSH"},
    )
    write_files(tmp_path, {"outside.pdf": create_pdf("HUSH")})
    (root / "link.pdf").symlink_to(tmp_path / "outside.pdf")
    (root / "alias.pdf").symlink_to("pay.pdf")
    session = open_session()
    assert session.grep_locations("'HUSH'") == [] and session.evaluate_json("search('hush')") == []
    assert all("withheld" in session.run_failing(f"read_file('{name}.pdf')") for name in ("pay", "alias", "key"))
    assert find_child_processes("converter") == list_cache_entries() == []
    cache = text_cache.DocumentTextCache(Root(str(root)), config.load_settings(), lambda: SecretLinks([], {}, []))
    for path in ("pay.pdf", "alias.pdf", "link.pdf", "../outside.pdf"):
        with pytest.raises(AccessDeniedError):
            cache.read_document(path)
    monkeypatch.setenv("RLM_ALLOW_SECRETS", "1")
    assert "HUSH" in open_session(new_server=True).run("read_file('pay.pdf')")
    assert list_cache_entries() == []


def test_cached_text_is_deleted_when_document_becomes_secret(open_session, root):
    write_cacheable_files(root, {"a.pdf": create_pdf("HUSH"), "b.pdf": create_pdf("open")})
    session = open_session()
    assert session.grep_locations("'HUSH'") == ["a.pdf:2"] and len(list_cache_entries()) == 2
    assert "outside the root" in session.run_failing(f"open({str(list_cache_entries()[0])!r}, 'rb')")
    write_files(root, {".aiexclude": "a.pdf\n"})
    assert session.grep_locations("'HUSH'") == open_session().grep_locations("'HUSH'") == []
    assert len(list_cache_entries()) == 1


def test_reply_names_reason_for_each_unread_document(open_session):
    valid_docx = create_docx("needle")
    unreadable = {
        "scan.pdf": (create_pdf(None), "no text, as in a scan"),
        "locked.pdf": (create_pdf("needle", owner_password="o", user_password="u"), "encrypted"),
        "locked.xlsx": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(504), "encrypted, or"),
        "cut.pdf": (create_pdf("needle")[:300], "corrupt"),
        "cut.docx": (valid_docx[:2000], "corrupt"),
        "bomb.docx": (edit_archive(valid_docx, additions={"padding.xml": b" " * (50 << 20)}), "expands more"),
    }
    readable = {
        "mixed.pdf": create_pdf("needle", None),
        "no-copying.pdf": create_pdf("needle", owner_password="o"),
        "t.pdf": "needle",
    }
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
    session = open_session({name: data for name, (data, _) in unreadable.items()} | readable | {"lfs.pptx": pointer})
    assert session.grep_locations("'needle'") == ["mixed.pdf:2", "no-copying.pdf:2", "t.pdf:1"]
    for name, (_, reason) in unreadable.items():
        assert f"{name} was not read: {reason}" in session.run_failing(f"read_file({name!r})")
    for code in ("rows = grep('needle')", "rows = search('needle')"):
        notices = session.run(code).split("\n")
        assert all(
            any(name in notice and reason in notice for notice in notices) for name, (_, reason) in unreadable.items()
        )
        assert "[Searched in part (page 2: only images, and there is no OCR): mixed.pdf.]" in notices
    assert "read in part (page 2" in session.run("read_file('mixed.pdf')")
    assert "not fetched" in session.run("read_file('lfs.pptx')")


def test_missing_extra_is_reported_once_in_code_repository(open_session, monkeypatch):
    monkeypatch.setitem(text_cache._LIBRARIES_BY_EXTENSION, "pdf", ("a-library-that-is-not-installed",))
    session = open_session({"docs/a.pdf": create_pdf("needle")} | {f"{number}.py": "x\n" for number in range(120)})
    assert "without its docs extra): docs/a.pdf" in session.run("grep('needle')")
    assert session.run("grep('needle')") == "No matches in 120 files. Skipped 1 binary."
    assert "docs extra" in session.run("grep('needle', 'docs')") and "docs extra" in session.run_failing(
        "read_file('docs/a.pdf')"
    )


def test_documents_are_prefetched_at_session_start(open_session, root):
    write_cacheable_files(root, {"a.pdf": create_pdf("needle")})
    session = open_session()
    assert "documents" not in session.started
    wait_until(lambda: session.run("1") and list_cache_entries())


def test_conversion_continues_after_wait_timeout(open_session, root, monkeypatch):
    monkeypatch.setattr(conversion_queue, "WAIT_TIMEOUT_SECONDS", 0)
    session = open_session()
    write_cacheable_files(root, {"a.pdf": create_pdf("needle"), "b.txt": "needle\n"})
    assert session.run("len(grep('needle'))") == "1\n[Not searched (still being converted; ask again): a.pdf.]"
    wait_until(lambda: session.run("len(grep('needle'))") == "2")


def test_converter_timeout_or_crash_fails_only_one_document(open_session, root, monkeypatch):
    session = open_session()
    write_cacheable_files(root, {name: create_pdf("needle") for name in ("a.pdf", "b.pdf", "c.pdf")})
    with monkeypatch.context() as patch:
        patch.setattr(conversion_queue, "CONVERSION_TIMEOUT_SECONDS", 0)
        assert "or 0 s in total" in session.run_failing("read_file('a.pdf')")
    wait_until(lambda: session.run("1") and not find_child_processes("converter"))
    assert list_cache_entries() == []
    assert "needle" in session.run("read_file('b.pdf')")
    (converter,) = find_child_processes("converter")
    converter.kill()
    wait_until(lambda: session.run("1") and not converter.is_running())
    assert "needle" in session.run("read_file('c.pdf')")


def test_the_server_loads_no_converter():
    code = "import sys, rlm_tools.server.mcp_server\n"
    code += "print(*{'markitdown', 'pypdfium2', 'openpyxl', 'numpy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""
