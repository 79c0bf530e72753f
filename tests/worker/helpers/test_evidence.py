import os

from tests.support import documents

FILES = {"a.txt": "one\r\ntwo\r\nthree\r\n", ".env": "KEY=hidden\n"}


def test_cite_accepts_each_location_form_and_deduplicates(open_session):
    session = open_session(FILES)
    session.run("cite('a.txt', 2, 3, 'why'); cite('a.txt:2-3', note='why'); cite(grep('one')[0], 'first')")
    assert session.evaluate_json("evidence()") == [
        {"file": "a.txt", "line_number": 2, "end_line": 3, "note": "why", "text": "two\nthree", "changed": False},
        {"file": "a.txt", "line_number": 1, "end_line": 1, "note": "first", "text": "one", "changed": False},
    ]


def test_cite_refuses_missing_and_secret_lines(open_session):
    session = open_session(FILES)
    for arguments, expected_error in {
        "'a.txt', 3, 4": "only 3 lines",
        "'a.txt', 0": "at least 1",
        "'a.txt', 3, 2": "at least 3",
        "'a.txt'": "line numbers",
        "'b.txt', 1": "does not exist",
        "'.env', 1": "withheld",
    }.items():
        assert expected_error in session.run_failing(f"cite({arguments})")
    assert session.run("evidence()") == "Nothing is cited yet."


def test_evidence_marks_changed_lines(open_session, root):
    session = open_session(FILES)
    session.run("cite('a.txt', 1); cite('a.txt', 2)")
    (root / "a.txt").write_text("one\nTWO\n")
    assert session.run("evidence()") == "a.txt:1 one\na.txt:2 (CHANGED since cited) two"
    os.remove(root / "a.txt")
    assert session.evaluate_json("[row.changed for row in evidence()]") == [True, True]


def test_document_citation_names_page_slide_or_sheet(open_session):
    files = {
        "a.pdf": documents.create_pdf("Nothing here", "The fee is due"),
        "b.pptx": documents.create_pptx("Plan", "A fee"),
    }
    session = open_session(files | {"c.xlsx": documents.create_xlsx(Costs=[["fee", 3]])})
    assert session.evaluate_json("[cite(row).place for row in grep('fee')]") == ["page 2", "slide 1", "sheet Costs"]
