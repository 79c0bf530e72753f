import gzip


def test_languages_cover_everything_that_makes_up_the_project(open_session):
    counts = {"py": 6, "go": 5, "ts": 4, "sql": 3, "html": 2, "sh": 1, "unknownext": 7}
    session = open_session({f"{index}.{extension}": "" for extension in counts for index in range(counts[extension])})
    expected = {".unknownext": 7, "Python": 6, "Go": 5, "TypeScript": 4, "SQL": 3, "HTML": 2, "Shell": 1}
    assert session.started["languages"] == expected


def test_one_file_root_reports_its_size_and_line_count(open_session, root):
    data = gzip.compress(b"a\nb\nc")
    started = open_session({"a.log.gz": data}, path=root / "a.log.gz").started
    assert (started["bytes"], started["lines"]) == (len(data), 3)
