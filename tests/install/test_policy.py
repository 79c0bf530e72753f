import pytest

from rlm_tools.install.policy import END_MARKER, POLICY, START_MARKER

WRITE_POLICY = ("--write-policy", "CLAUDE.md")


def test_the_policy_is_at_most_900_characters():
    assert len(POLICY) <= 900


def test_rerun_replaces_policy_block(home):
    path = home.write_file("project/CLAUDE.md", f"above\n{START_MARKER}\nold advice\n{END_MARKER}\nbelow\n")
    home.run_setup(*WRITE_POLICY)
    assert path.read_text() == f"above\n{POLICY}\nbelow\n"


def test_line_ends_and_symlink_are_preserved(home):
    target = home.write_file("project/AGENTS.md", "# Rules\r\n")
    (home.project / "CLAUDE.md").symlink_to("AGENTS.md")
    home.run_setup(*WRITE_POLICY)
    assert (home.project / "CLAUDE.md").is_symlink()
    assert target.read_bytes() == f"# Rules\n\n{POLICY}\n".replace("\n", "\r\n").encode()


@pytest.mark.parametrize(
    "markers",
    [[START_MARKER], [END_MARKER], [END_MARKER, START_MARKER], [START_MARKER, END_MARKER, START_MARKER, END_MARKER]],
)
@pytest.mark.parametrize("extra", [(), ("--uninstall",)])
def test_unbalanced_markers_are_rejected(home, markers, extra):
    text = "mine\n" + "".join(f"{marker}\nmine too\n" for marker in markers)
    path = home.write_file("project/CLAUDE.md", text)
    result = home.run_setup(*WRITE_POLICY, *extra)
    assert (result.returncode, path.read_text()) == (1, text)
    assert "line 2" in result.stderr


@pytest.mark.parametrize(
    "text",
    [
        f"```md\n{START_MARKER}\nexample\n{END_MARKER}\n```\n",
        f"````\n```\n{START_MARKER}\n```\n````\n",
        f"- ~~~\n  {END_MARKER}\n  ~~~\n",
        f"    {START_MARKER}\n",
        f"We use `{START_MARKER}` and ```this``` here.\n",
    ],
)
def test_markers_inside_code_are_ignored(home, text):
    path = home.write_file("project/CLAUDE.md", text)
    home.run_setup(*WRITE_POLICY)
    assert path.read_text() == f"{text}\n{POLICY}\n"
    home.run_setup("--uninstall")
    assert path.read_text() == text


def test_a_file_that_ends_in_an_open_fence_is_refused(home):
    path = home.write_file("project/CLAUDE.md", "```\ncode\n")
    assert "Close the fence" in home.run_setup(*WRITE_POLICY).stderr
    assert path.read_text() == "```\ncode\n"


@pytest.mark.parametrize(("name", "line"), [("CLAUDE.md", "@AGENTS.md"), (".claude/CLAUDE.md", "@../AGENTS.md")])
def test_new_claude_md_imports_existing_agents_md(home, name, line):
    home.write_file("project/AGENTS.md", "Use tabs.\n")
    before = home.read_files()
    home.run_setup("--write-policy", name)
    assert (home.project / name).read_text() == f"{line}\n\n{POLICY}\n"
    home.run_setup("--write-policy", name, "--uninstall")
    assert home.read_files() == before


def test_uninstall_keeps_text_added_after_the_block(home):
    home.run_setup(*WRITE_POLICY)
    path = home.write_file("project/CLAUDE.md", f"above\n\n{POLICY}\nbelow\n")
    home.run_setup("--uninstall")
    assert path.read_text() == "above\nbelow\n"


def test_directory_as_policy_file_is_rejected(home):
    (home.project / "CLAUDE.md").mkdir()
    result = home.run_setup(*WRITE_POLICY)
    assert result.returncode == 1 and "not a regular file" in result.stderr
