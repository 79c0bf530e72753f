"""The helper calls to time, each with the shell command that a user would run instead."""

import shlex
import subprocess
from pathlib import PurePosixPath
from typing import NamedTuple

from evals.benchmarks.subjects import select_subjects, try_evaluate


class HelperCall(NamedTuple):
    code: str
    peer_command: str = ""  # Empty if no common tool answers the same question.


_GENERAL_CALLS = (
    HelperCall("tree()", "find . -maxdepth 3"),
    HelperCall("grep('return')", "rg -n return"),
    HelperCall("search('where is a value checked for errors')", "rg -ci 'value|check|error'"),
    HelperCall("outline()"),
    HelperCall("find_unused()"),
)


async def list_calls(target, session):
    if target.root.is_file():
        return _list_log_calls(shlex.quote(target.root.name))
    subjects = await select_subjects(target, session)
    if not subjects:
        print(f"{target.root} defines no function, so only the calls that need none are timed.\n")
        return [*_GENERAL_CALLS]
    name = subjects.rare["name"]
    callers = await try_evaluate(
        session,
        f"[row.qualified_name for row in sorted(find_callers({name!r}, depth=3), key=lambda row: row.depth)"
        " if row.certain and row.qualified_name.replace('.', '').isidentifier()][-1:]",
    )
    calls = [*_GENERAL_CALLS, *_list_text_calls(subjects.rare), *_list_structure_calls(subjects)]
    calls += [HelperCall(f"find_call_path({caller!r}, {name!r})") for caller in callers or ()]
    calls.append(HelperCall(f"find_call_path({subjects.common['name']!r}, {name!r})"))
    git_check = subprocess.run(["git", "rev-parse", "--verify", "HEAD~1"], cwd=target.root, capture_output=True)
    if git_check.returncode == 0:
        calls += _list_history_calls(subjects.rare)
    return calls


def _list_log_calls(quoted_path):
    return [
        HelperCall("grep('payment declined')", f"rg -n 'payment declined' {quoted_path}"),
        HelperCall(r"grep(r'ERROR.* \d+0$')", rf"rg -n 'ERROR.* \d+0$' {quoted_path}"),
        HelperCall("read_file(start=2_000_000, limit=5)", f"sed -n '2000000,2000004p;2000005q' {quoted_path}"),
        HelperCall("read_file(start=-5)", f"tail -n 5 {quoted_path}"),
    ]


def _list_text_calls(function):
    name = function["name"]
    path = function["file"]
    glob = "*" + PurePosixPath(path).suffix
    return [
        HelperCall(f"read_file({path!r})", f"cat {shlex.quote(path)}"),
        HelperCall(f"read_file({path!r}, 1, 20)", f"sed -n 1,20p {shlex.quote(path)}"),
        HelperCall(f"read_files([{path!r}])", f"cat {shlex.quote(path)}"),
        HelperCall(f"show({path + ':1-20'!r})", f"sed -n 1,20p {shlex.quote(path)}"),
        HelperCall(f"glob_files({glob!r})", f"rg --files -g '{glob}'"),
        HelperCall(f"grep({name!r})", f"rg -n {name}"),
        HelperCall(f"grep({name!r}, context=3)", f"rg -n -C3 {name}"),
        HelperCall(rf"grep(r'{name}\(.*\n.*return')", rf"rg -nU '{name}\(.*\n.*return'"),
        HelperCall(f"grep_read({name!r})", f"rg -l0 {name} | head -zn 10 | xargs -0 cat"),
    ]


def _list_structure_calls(subjects):
    path = PurePosixPath(subjects.rare["file"])
    directory = str(path.parent)
    pattern = f"{subjects.rare['name']}($$$)"
    language = path.suffix.removeprefix(".")
    calls = [
        HelperCall(f"outline({str(path)!r})", f"ctags -x {shlex.quote(str(path))}"),
        HelperCall(f"outline({directory!r})", f"ctags -xR {shlex.quote(directory)}"),
        HelperCall(f"imports({str(path)!r})", f"rg -n 'import|include|require' {shlex.quote(str(path))}"),
        HelperCall(f"importers({str(path)!r})", f"rg -nw {shlex.quote(path.stem)}"),
        HelperCall(f"find_pattern({pattern!r}, {language!r})", f"ast-grep run -l {language} -p '{pattern}' ."),
        HelperCall(f"find_unused({directory!r})"),
    ]
    if subjects.base_class_name:
        calls.append(HelperCall(f"find_subclasses({subjects.base_class_name!r})", f"rg -nw {subjects.base_class_name}"))
    for name in (subjects.rare["name"], subjects.common["name"]):
        helpers = "find_definition read_symbol show find_references find_overrides find_callers find_callees"
        calls += [HelperCall(f"{helper}({name!r})", f"rg -nw {name}") for helper in helpers.split()]
        calls += [HelperCall(f"{helper}({name!r}, depth=3)") for helper in ("find_callers", "find_callees")]
    return calls


def _list_history_calls(function):
    path = function["file"]
    quoted_path = shlex.quote(path)
    line_range = f"{function['line_number']},{function['end_line']}"
    return [
        HelperCall("git_log()", "git log -10"),
        HelperCall(f"git_log({path!r})", f"git log -10 --follow -- {quoted_path}"),
        HelperCall(
            f"git_log(symbol={function['name']!r}, path={path!r})", f"git log -10 -L {line_range}:{quoted_path}"
        ),
        HelperCall(f"git_blame({path!r})", f"git blame -- {quoted_path}"),
        HelperCall("git_diff()", "git diff HEAD; git ls-files --others --exclude-standard"),
        HelperCall("git_diff('HEAD~1..HEAD')", "git diff HEAD~1..HEAD"),
        HelperCall("git_changed_symbols('HEAD~1..HEAD')", "git diff HEAD~1..HEAD"),
        HelperCall("git_show()", "git show"),
        HelperCall(f"git_show('HEAD', {path!r})", f"git show HEAD:./{quoted_path}"),
    ]
