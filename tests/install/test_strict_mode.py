import json
import subprocess

import pytest

from rlm_tools.install.hook import get_denial_reason

STRICT = ("--client", "claude-code", "--strict")


@pytest.fixture
def project(home):
    for name in ("project/big.py", "project/big.png", "elsewhere.log"):
        home.write_file(name, "x = 1\n" * 10_000)
    for name in ["small.py", "few/a.py", *(f"many files/{n}.py" for n in range(101))]:
        home.write_file(f"project/{name}", "x = 1\n")
    return home.project


@pytest.mark.parametrize(
    "command",
    [
        "grep -rn TODO .",
        "grep -R TODO",
        "grep -rn -A 3 --include '*.py' 'a|b' 'many files' 2>/dev/null | head -50",
        "grep -r -e small.py",
        "rg -t py TODO",
        "rg TODO *",
        "git grep -n TODO",
        "cd few && rg TODO ..",
        "echo start\nrg TODO",
        "cat big.py",
        "cat small.py b*.py",
    ],
)
def test_a_broad_search_or_a_whole_large_file_is_redirected(project, command):
    assert "rlm_execute" in get_denial_reason("Bash", {"command": command}, project, project)


@pytest.mark.parametrize(
    "command",
    [
        "grep -n TODO big.py",
        "grep -rn TODO few",
        "rg -C 2 . small.py",
        "cd few; rg TODO",
        "rg --version",
        "rg -q TODO",
        "ls | rg TODO",
        "pytest | grep -r FAILED",
        "grep -rl old . | xargs sed -i s/old/new/",
        "sed -i s/a/b/ small.py && grep -r b .",
        "grep -r TODO . > todo.txt",
        "git commit -m 'grep -r x .'",
        "cat <<EOF\ngrep -r x .\nEOF",
        "cat big.py | head",
        "cat small.py",
        "cat ../elsewhere.log",
        "grep -r TODO $OTHER",
    ],
)
def test_narrow_reads_and_commands_with_side_effects_are_allowed(project, command):
    assert get_denial_reason("Bash", {"command": command}, project, project) is None


@pytest.mark.parametrize(
    ("tool", "arguments", "redirected"),
    [
        ("Read", {"file_path": "big.py"}, True),
        ("Read", {"file_path": "big.py", "offset": 500, "limit": 40}, False),
        ("Read", {"file_path": "small.py"}, False),
        ("Read", {"file_path": "big.png"}, False),
        ("Read", {"file_path": "missing.py"}, False),
        ("Edit", {"file_path": "big.py"}, False),
        ("Grep", {"pattern": "x"}, True),
        ("Grep", {"pattern": "x", "path": "big.py"}, False),
    ],
)
def test_the_built_in_tools_follow_the_same_rules(project, tool, arguments, redirected):
    assert bool(get_denial_reason(tool, arguments, project, project)) == redirected


def test_nothing_is_redirected_where_the_server_would_refuse_the_root(home):
    assert get_denial_reason("Grep", {"pattern": "x"}, home.path, home.path) is None


def test_the_recorded_hook_denies_with_a_reason_and_never_blocks_when_it_fails(home, project):
    home.run_setup(*STRICT)
    settings = json.loads((home.path / ".claude/settings.json").read_text())
    assert settings["permissions"] == {"allow": ["mcp__rlm-tools"]}
    assert "PowerShell" in settings["hooks"]["PreToolUse"][0]["matcher"].split("|")
    hook = settings["hooks"]["PreToolUse"][0]["hooks"][0]

    def run_hook(stdin):
        return subprocess.run([hook["command"], *hook["args"]], input=stdin, capture_output=True, check=True)

    def create_bash_event(command):
        return json.dumps({"tool_name": "Bash", "tool_input": {"command": command}, "cwd": str(project)}).encode()

    decision = json.loads(run_hook(create_bash_event("rg x")).stdout)["hookSpecificOutput"]
    assert decision["permissionDecision"] == "deny"
    assert repr(str(project)) in decision["permissionDecisionReason"]
    for invalid_event in (b"", b"\xff", b"[]", create_bash_event("rg 'open"), create_bash_event(None)):
        assert run_hook(invalid_event).stdout == b""


def test_outdated_hook_path_is_updated_and_sibling_hook_is_preserved(home):
    group = {"matcher": "Read", "hooks": [{"command": "mine"}, {"command": "/old/rlm-tools-hook"}]}
    path = home.write_file(".claude/settings.json", json.dumps({"hooks": {"PreToolUse": [group]}}))
    home.run_setup(*STRICT)
    assert "/old/" not in path.read_text() and path.read_text().count("rlm-tools-hook") == 1
    home.run_setup("--uninstall")
    group["hooks"].pop()
    assert json.loads(path.read_text()) == {"hooks": {"PreToolUse": [group]}}


@pytest.mark.parametrize(
    ("command", "is_redirected"),
    [
        ("Get-ChildItem -Recurse -Include *.py, *.md | Select-String TODO | Select-Object -First 9", True),
        (r"gci -Path '.\many files' -r -File | sls -Pattern TODO", True),
        ("dir *.py -Recurse | sls TODO", True),
        (r"Set-Location few; rg.exe TODO ..\ 2>$null", True),
        ("findstr /s /n TODO *.py", True),
        (r"Get-Content -Raw -Path .\big.py", True),
        ("TYPE small.py, big.py", True),
        ("Get-ChildItem -Recurse", False),
        ("Get-ChildItem few -Recurse | Select-String TODO", False),
        ("Select-String TODO big.py", False),
        (r"findstr /s TODO few\*.py", False),
        ("cat big.py -TotalCount 20", False),
        ("Get-Content big.py | Select-Object -First 5", False),
        ("Get-ChildItem -Recurse | Select-String TODO | Remove-Item", False),
        ("Get-Content big.py > copy.py", False),
    ],
)
def test_powershell_commands_follow_the_same_rules(project, command, is_redirected):
    assert bool(get_denial_reason("PowerShell", {"command": command}, project, project)) == is_redirected
