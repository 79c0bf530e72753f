"""`git_log(symbol=)`, `git_changed_symbols` and `ref=`."""

import pytest

from tests.support.git_history import collect_output, commit_files
from tests.support.harness import git, write_files

FIRST = """\
import os
class Cart:
    def add(self, item):
        self.last = item
        return 1
    def clear(self):
        return 0
def legacy():
    return "old"
"""
SECOND = FIRST.replace("return 1", "return 2")
THIRD = """\
import sys
def added(): pass
class Cart:
    def clear(self):
        return 0

    def add(self, item):
        self.last = item
        return 3
"""
TEST_SOURCE = """\
from shop.cart import Cart, legacy
def test_add(): Cart().add(1)
def test_clear(): Cart().clear()
def test_legacy(): legacy()
"""


@pytest.fixture
def session(open_session, root):
    commit_files(root, "Create", {"shop/cart.py": FIRST, "gone.py": "def gone(): pass\n", "test_cart.py": TEST_SOURCE})
    commit_files(root, "Return two", {"shop/cart.py": SECOND, "secrets/private.py": "def plan(): return 'hunter2'\n"})
    git(root, "rm", "-q", "gone.py")
    commit_files(root, "Return three", {"shop/cart.py": THIRD, "notes.txt": "x\n", ".cursorignore": "secrets/\n"})
    return open_session()


def get_changes(session, arguments):
    return session.evaluate_json(f"[(row.qualified_name, row.change) for row in git_changed_symbols({arguments})]")


def test_symbol_log_agrees_with_git(session, root):
    expected = git(root, "log", "--format=%s", "-s", "-L3,5:shop/cart.py", "HEAD^").split("\n")[:-1]
    assert expected == ["Return two", "Create"]
    assert session.evaluate_json("[row.subject for row in git_log(symbol='Cart.add', ref='HEAD^')]") == expected
    expected = git(root, "log", "--format=%s", "-s", "-L2,2:shop/cart.py").split("\n")[:-1]
    write_files(root, {"shop/cart.py": "\n\n\n" + THIRD})
    for arguments in ("symbol='added'", "'added'", "symbol='added', ref='main'", "'shop/cart.py:added'"):
        assert session.evaluate_json(f"[row.subject for row in git_log({arguments})]") == expected
    rows = session.evaluate_json("git_log(symbol='Cart.add', pickaxe='return 2', ref='HEAD^')")
    assert [row["subject"] for row in rows] == ["Return two"]
    assert "Did you mean added?" in session.run_failing("git_log(symbol='addedd')")


def test_changed_symbols_ignore_moves_and_lead_to_tests(session, root):
    changes = get_changes(session, "'HEAD^..HEAD'")
    assert changes == [["gone", "removed"], ["added", "added"], ["Cart.add", "modified"], ["legacy", "removed"]]
    reply = session.run("git_changed_symbols('HEAD^')")
    assert "outside definitions in shop/cart.py" in reply and "notes.txt" in reply
    callers = "find_callers(git_changed_symbols('HEAD^'), depth=4, tests='only')"
    assert sorted(session.evaluate_json(f"[row.qualified_name for row in {callers}]")) == ["test_add", "test_legacy"]
    assert get_changes(session, "") == []
    write_files(root, {"shop/cart.py": THIRD.replace("Cart:", "Cart(dict):"), "test_new.py": "def test_new(): pass\n"})
    assert get_changes(session, "") == [["Cart", "modified"], ["test_new", "added"]]
    assert get_changes(session, "tests=False") == get_changes(session, "path='shop'") == [["Cart", "modified"]]


def test_structure_helpers_answer_at_a_commit_and_withhold_secrets(session):
    assert session.run("show('Cart.add', ref='HEAD~2')").endswith(
        "3 def add(self, item):\n4  self.last = item\n5  return 1"
    )
    assert session.run("show('gone.py:1-1', ref='HEAD^')") == "gone.py\n1 def gone(): pass"
    assert session.run("read_symbol('legacy', ref='HEAD^')") == 'shop/cart.py:8-9\ndef legacy():\n    return "old"'
    assert session.evaluate_json("[row.file for row in find_definition('gone', ref='HEAD^')]") == ["gone.py"]
    assert session.run("find_definition('added', ref='HEAD^')") == "No definitions at HEAD^."
    names = session.evaluate_json("[row.name for row in outline('.', 1, ref='HEAD^', tests=False)]")
    assert names == ["gone", "Cart", "legacy"]
    calls = [
        "show('secrets/private.py', ref='HEAD')",
        "show('plan', ref='HEAD')",
        "outline('secrets', ref='HEAD')",
        "git_changed_symbols('HEAD~2')",
        "git_log(symbol='secrets/private.py:1', ref='HEAD')",
    ]
    output = collect_output(session, calls)
    assert "hunter2" not in output and "def plan" not in output
