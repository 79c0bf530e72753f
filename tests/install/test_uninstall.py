import json
from pathlib import Path

import pytest

from rlm_tools.install.install_path import get_server_command

CURSOR = ("--client", "cursor")
COMMAND = str(get_server_command())


def format_config(entry):
    return json.dumps({"mcpServers": {"other": {}, "rlm-tools": entry}}, indent=2)


@pytest.mark.parametrize("command", ["uvx", "/opt/other/rlm-tools", COMMAND])
def test_entry_that_setup_never_wrote_is_preserved_and_mentioned(home, command):
    home.write_file(".cursor/mcp.json", format_config({"command": command, "args": [], "env": {"TOKEN": "secret"}}))
    home.write_file(".codex/config.toml", f"[mcp_servers.rlm-tools]\ncommand = '{command}'\nenv = {{ A = 'secret' }}\n")
    original_files = home.read_files()
    result = home.run_setup("--uninstall")
    assert (result.returncode, home.read_files()) == (0, original_files)
    assert result.stderr.count("which setup did not write") == 2 and "secret" not in result.stderr


def test_modified_entry_is_restored_after_repeated_setup_and_client_rewrite(home, tmp_path):
    entry = {"command": "uvx", "args": ["--from", "x", "rlm-tools"], "env": {"TOKEN": "secret"}}
    path = home.write_file(".cursor/mcp.json", format_config(entry))
    home.run_setup(*CURSOR)
    home.run_setup(*CURSOR)
    assert "secret" not in (tmp_path / "state/setup.json").read_text()
    config = json.loads(path.read_text())
    config["mcpServers"]["rlm-tools"]["timeout"] = 9
    path.write_text(json.dumps(config))
    assert "restored the original entry" in home.run_setup("--uninstall").stderr
    assert json.loads(path.read_text()) == json.loads(format_config(entry | {"timeout": 9}))
    assert "which setup did not write" in home.run_setup("--uninstall").stderr


def test_entry_replaced_by_the_user_after_setup_is_preserved(home):
    home.run_setup(*CURSOR)
    path = home.write_file(".cursor/mcp.json", text := format_config({"command": "docker", "args": ["run"]}))
    home.run_setup("--uninstall")
    assert path.read_text() == text


def test_added_entry_with_user_settings_is_backed_up_before_removal(home, tmp_path):
    home.run_setup(*CURSOR)
    entry = {"command": COMMAND, "env": {"TOKEN": "secret"}}
    path = home.write_file(".cursor/mcp.json", format_config(entry))
    result = home.run_setup("--uninstall")
    (backup_path,) = (tmp_path / "state/backups").iterdir()
    assert str(backup_path) in result.stderr and "rlm-tools" not in path.read_text()
    assert json.loads(backup_path.read_text()) == {"mcpServers": {"rlm-tools": entry}}


@pytest.mark.parametrize("reruns_setup", [False, True])
def test_files_written_by_version_1_0_0_are_uninstalled(home, tmp_path, reruns_setup):
    """The fixture has the files before and after `--all --skill --strict --write-policy CLAUDE.md` of 1.0.0."""
    fixture = json.loads(Path(__file__).with_name("setup_1.0.0.json").read_text(encoding="utf-8"))
    for name, text in fixture["before"].items():
        home.write_file(name, text)
    original_files = home.read_files()
    old_bin_directory = (tmp_path / "old/bin").as_posix()
    for name, text in fixture["after"].items():
        home.write_file(name, text.replace("{BIN}", old_bin_directory))
    manifest = {str(home.path / name): entry for name, entry in fixture["manifest"].items()}
    (tmp_path / "state").mkdir()
    (tmp_path / "state/setup.json").write_text(json.dumps(manifest))
    if reruns_setup:
        assert home.run_setup("--all", "--skill", "--strict").returncode == 0
        assert "PowerShell" in (home.path / ".claude/settings.json").read_text()
    result = home.run_setup("--uninstall")
    assert (result.returncode, home.read_files()) == (0, original_files), result.stderr
    assert not (tmp_path / "state/backups").exists()


def test_every_outcome_ends_with_the_next_step(home):
    for arguments, expected in [
        ((), "paste the entry"),
        ((*CURSOR, "--dry-run"), "without --dry-run"),
        (CURSOR, "restart your client"),
        (CURSOR, " doctor"),
        ((*CURSOR, "--strict"), "rerun rlm-tools-setup"),
        (("--print-json",), "paste this"),
        (("--uninstall",), "uv tool uninstall"),
        (("--uninstall",), "nothing to remove"),
    ]:
        last_line = home.run_setup(*arguments).stderr.splitlines()[-1]
        assert last_line.startswith("Next: ") and expected in last_line
