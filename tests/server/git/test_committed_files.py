from rlm_tools.ipc.messages.git import GitFindFilesRequest, GitReadFilesRequest
from tests.support.git_history import commit_files, send_git_request


def test_files_are_read_and_searched_at_a_commit(open_session, root):
    files = {"app/a.py": "needle = 1\n", "app/b/b.py": "needles = 2\n", "app/.env": "needle=1\n", "c.py": "needle\n"}
    commit_files(root, "First", files | {"app/data.bin": b"needle\0"})
    commit_files(root, "Second", {"app/a.py": "", "app/b/b.py": "needle\n"})
    session = open_session(path=root / "app")
    assert (send_git_request(session, GitFindFilesRequest("", "HEAD^", "needle"))).paths == ["a.py"]
    assert (send_git_request(session, GitFindFilesRequest("b", "HEAD", "needle"))).paths == ["b/b.py"]
    assert (send_git_request(session, GitFindFilesRequest("", "HEAD", "--absent"))).paths == []
    paths = ["a.py", "b/b.py", "b", ".env", "absent.py", "../c.py"]
    response = send_git_request(session, GitReadFilesRequest("", "HEAD^", paths))
    assert [(file.path, file.size, file.omission_reason) for file in response.files] == [
        (".env", 0, "withheld"),
        ("a.py", 11, None),
        ("b/b.py", 12, None),
    ]
    assert response.contents == b"needle = 1\nneedles = 2\n"
