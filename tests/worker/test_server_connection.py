"""A response that the worker prefetched."""

import threading

from tests.support.harness import write_files


def test_unused_prefetched_response_reaches_no_other_request(open_session):
    session = open_session({"a.txt": "needle\n"})
    assert session.run("if False: grep('needle')\nusage()['execute_calls'] > 0") == "True"
    assert "ZeroDivisionError" in session.run_failing("1 / 0; grep('needle')")
    assert "SyntaxError" in session.run_failing("grep('needle'")
    assert session.grep_locations("'needle'") == ["a.txt:1"]


def test_first_search_late_in_a_call_sees_a_file_written_during_that_call(open_session, root):
    session = open_session({"a.txt": "needle\n"})
    session.wait_for_index()
    writer = threading.Timer(0.3, write_files, (root, {"b.txt": "needle\n", "done": ""}))
    writer.start()
    code = "import time\nwhile not os.path.exists('done'): time.sleep(0.01)\ntime.sleep(0.06)\nlen(grep('needle'))"
    assert session.run(code) == "2"
    writer.join()
